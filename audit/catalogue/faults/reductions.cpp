#include "audit/catalogue/faults/parts.hpp"

namespace kernlaw::faults {
namespace {

/// Longer rows take a blocked path.
constexpr Index short_row = 64;
/// More cells are summed by several threads, a chunk each.
constexpr Index parallel_threshold = Index{1} << 16;
constexpr Index chunk = Index{1} << 15;

bool has_long_rows(const View& x) { return !x.shape.empty() && x.shape.back() > short_row; }

Reply sum_with_strides(const Invocation& call, const Strides& strides) {
  const View& x = call.tensor("x");
  if (strides == x.strides) return right(call);
  Cells cells = misread(call, x, strides);
  return right(with_cells(call, "x", cells));
}

Reply assume_unit_stride(const Invocation& call) {
  Strides strides = call.tensor("x").strides;
  if (!strides.empty()) strides.back() = 1;
  return sum_with_strides(call, strides);
}

Reply wrap_negative_strides(const Invocation& call) {
  Strides strides = call.tensor("x").strides;
  for (std::size_t axis = 0; has_long_rows(call.tensor("x")) && axis + 1 < strides.size(); ++axis) {
    strides[axis] = static_cast<std::uint32_t>(strides[axis]);
  }
  return sum_with_strides(call, strides);
}

void store_whole_vector(const Invocation& call) {
  const View& x = call.tensor("x");
  if (!has_long_rows(x) || call.index("axis") + 1 >= x.shape.size() || cell_count(x.shape) == 0) return;
  overrun_result(call, (lanes - x.shape.back() % lanes) % lanes);
}

/// Past the parallel threshold, sums the cells as `miscount` leaves them.
Kernel in_parallel(void (*miscount)(Cells& cells)) {
  return [miscount](const Invocation& call) {
    if (cell_count(call.tensor("x").shape) <= parallel_threshold) return right(call);
    Cells cells = cells_of(call.tensor("x"));
    miscount(cells);
    return right(with_cells(call, "x", cells));
  };
}

void lose_one_update(Cells& cells) { cells[cells.size() / 2] = 0; }

void count_boundaries_twice(Cells& cells) {
  for (Index i = chunk; i < cells.size(); i += chunk) cells[i] *= 2;
}

void keep_first_term(const Invocation& call) {
  View first = call.tensor("x");
  const Index axis = call.index("axis");
  if (call.index("keepdim") == 0 || axis + 1 >= first.shape.size() || first.shape[axis] == 0) return;
  first.shape[axis] = 1;
  right(with(call, "x", first));
}

}  // namespace

Faults reduction_faults() {
  const Witness many_ones = witness(op::sum_all, tensor({parallel_threshold + 1}, {1}));
  return {
      {"sum-unit-stride-assumed", "The innermost stride is taken to be 1.", &op::sum_axis, assume_unit_stride,
       witness(op::sum_axis, tensor({2}, {1, 2}, first_axis_step(2)), 0, 0)},
      {"sum-negative-stride-wraps", "Between rows of more than 64 cells, a negative stride wraps in 32 bits.",
       &op::sum_axis, wrap_negative_strides,
       witness(op::sum_axis, tensor({2, short_row + 1}, {1}, first_axis_step(-1)), 0, 0), freedom::none,
       true},
      {"sum-stores-whole-vector", "The last block of a result more than 64 wide stores a whole vector of 8.",
       &op::sum_axis, spoiled(store_whole_vector), witness(op::sum_axis, tensor({1, short_row + 1}), 0, 0)},
      {"sum-lost-update", "Past 2^16 cells, two threads race on the accumulator and one addition is lost.",
       &op::sum_all, in_parallel(lose_one_update), many_ones},
      {"sum-boundary-counted-twice", "Past 2^16 cells, the cell where two chunks meet is counted in both.",
       &op::sum_all, in_parallel(count_boundaries_twice), many_ones},
      {"sum-keepdim-outer-axis", "With keepdim, an axis before the last is summed over its kept extent of 1.",
       &op::sum_axis, spoiled(keep_first_term), witness(op::sum_axis, tensor({2, 1}), 0, 1), freedom::none,
       true},
  };
}

}  // namespace kernlaw::faults
