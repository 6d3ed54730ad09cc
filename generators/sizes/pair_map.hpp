// Which pairs of classes a covering is to meet, and which it has met.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw::gen {

/// Something on which a kernel may dispatch: an axis, a flag or the layout.
struct Factor {
  std::string name;
  /// At most 64. The first layout is the contiguous one.
  std::vector<std::string> classes;
  bool is_layout = false;

  bool operator==(const Factor&) const = default;
};

/// A case's class in each factor.
using Levels = std::vector<std::uint8_t>;
/// An axis that has just some short extent.
inline constexpr std::uint8_t no_level = UINT8_MAX;

class PairSet {
 public:
  PairSet() = default;
  explicit PairSet(const std::vector<Factor>& factors);

  /// Bit b is set if class a of factor i has met class b of factor j. i < j.
  std::uint64_t row(std::size_t i, std::size_t a, std::size_t j) const { return rows[place_of(i, a, j)]; }
  /// In either order.
  bool has(std::size_t i, std::size_t a, std::size_t j, std::size_t b) const {
    return i < j ? (row(i, a, j) >> b & 1U) != 0 : has(j, b, i, a);
  }
  void add(std::size_t i, std::size_t a, std::size_t j, std::size_t b) {
    rows[place_of(i, a, j)] |= std::uint64_t{1} << b;
  }
  /// The pairs that a case meets. A kernel has its fast paths for contiguous tensors, so a case in another
  /// layout meets only the pairs of that layout.
  void add(const Levels& levels);
  void remove(const PairSet& other);
  PairSet& operator+=(const PairSet& other);
  Index count() const;

  /// By j, i and a.
  std::vector<std::uint64_t> rows;

 private:
  std::size_t place_of(std::size_t i, std::size_t a, std::size_t j) const {
    return starts_[j] + before_[i] + a;
  }

  /// For each factor: the classes of those before it, and its first row as a j.
  std::vector<std::size_t> before_;
  std::vector<std::size_t> starts_;
  std::optional<std::size_t> layout_;
};

struct PairMap {
  PairMap() = default;
  explicit PairMap(std::vector<Factor> all) : factors(std::move(all)), due(factors), met(factors) {}

  std::vector<Factor> factors;
  /// Those within the subject's limits and the budget of a full run.
  PairSet due;
  PairSet met;

  /// Of one law, in several runs.
  PairMap& operator+=(const PairMap& other);
};

}  // namespace kernlaw::gen
