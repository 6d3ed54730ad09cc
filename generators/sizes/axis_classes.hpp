// The classes of extent that kernels tell apart.
#pragma once

#include "core/limits.hpp"

namespace kernlaw::gen {

struct AxisClass {
  enum class Sort : std::uint8_t { few, decoding, usual, aligned, odd, model, width };

  std::string name;
  Sort sort = Sort::few;
  /// Rising, and never empty.
  std::vector<Index> extents;
};

/// Those that have an extent in the range, with just those extents, by their least.
/// With `has_widths`, each of the commonest widths of models is a class of its own too.
std::vector<AxisClass> axis_classes(const ExtentRange& range, bool has_widths);

}  // namespace kernlaw::gen
