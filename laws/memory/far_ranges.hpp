// What must be live for a tensor with a far stride.
#pragma once

#include "core/layout.hpp"

namespace kernlaw {

/// A tensor's own cells, counted from the one whose coordinates are all 0.
struct FarRange {
  std::int64_t first = 0;
  std::int64_t end = 0;
};

/// Each slice of the tensor, and each place where an offset into it lands if the offset wraps in 32 bits: in
/// cells or in bytes, signed or not. All have guards on either side. They are in no order, and may overlap.
std::vector<FarRange> far_ranges(const Shape& shape, const Placement& placed, Element dtype);

}  // namespace kernlaw
