// Mapped memory for a call's buffer.
#pragma once

#include <span>

#include "kernlaw/call.hpp"

namespace kernlaw {

/// Mapped after a buffer, so that a write far past the guards harms nothing. Untouched pages cost no memory.
inline constexpr Index spare_cells = Index{1} << 20;

/// The cells to map for a buffer of `cells`, such that few later calls need a new mapping.
constexpr Index with_slack(Index cells) { return cells + cells / 2 + 2 * spare_cells; }

class Pages {
 public:
  Pages() = default;
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { unmap(); }

  /// Maps that many cells of a file, or of private memory if `file` is -1. False, and none, if it cannot.
  bool map(Index cells, int file = -1);
  std::span<float> cells() const { return cells_; }

 private:
  void unmap();

  std::span<float> cells_;
};

}  // namespace kernlaw
