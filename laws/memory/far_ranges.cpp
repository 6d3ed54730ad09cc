#include "laws/memory/far_ranges.hpp"

namespace kernlaw {
namespace {

constexpr std::int64_t far_guards = 1024;

/// Adds the slice, moved by each multiple of `period` that brings some cell of it into [least, least +
/// period).
void add_wrapped(FarRange slice, std::int64_t least, std::int64_t period, std::vector<FarRange>& ranges) {
  // The period is a power of two, so the mask rounds down whatever the sign.
  for (std::int64_t lost = (slice.first - least) & -period; lost < slice.end - least; lost += period) {
    if (lost != 0) ranges.push_back({slice.first - lost, slice.end - lost});
  }
}

}  // namespace

std::vector<FarRange> far_ranges(const Shape& shape, const Placement& placed, Element dtype) {
  constexpr std::int64_t wrap = std::int64_t{1} << 32;
  const auto [grid, span] = slices_of(shape, placed.strides);
  std::vector<FarRange> ranges;
  Shape at = Shape::filled(shape.size(), 0);
  do {
    std::int64_t lowest = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const bool is_reversed_within = grid[axis] == 1 && placed.strides[axis] < 0;
      lowest +=
          placed.strides[axis] * static_cast<std::int64_t>(is_reversed_within ? shape[axis] - 1 : at[axis]);
    }
    const FarRange slice{lowest, lowest + static_cast<std::int64_t>(span)};
    ranges.push_back(slice);
    for (const std::int64_t period : {wrap, wrap / static_cast<std::int64_t>(dtype_of(dtype).bytes)}) {
      add_wrapped(slice, 0, period, ranges);
      add_wrapped(slice, -period / 2, period, ranges);
    }
  } while (advance(at, grid));
  for (FarRange& range : ranges) range = {range.first - far_guards, range.end + far_guards};
  return ranges;
}

}  // namespace kernlaw
