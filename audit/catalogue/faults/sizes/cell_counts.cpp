// Paths that a kernel takes only at some sizes: windows of cell counts, grids, high ranks and real widths.
#include <fmt/format.h>

#include "audit/catalogue/faults/around.hpp"

namespace kernlaw::faults {
namespace {

Index output_cells(const Invocation& call) { return cell_count(first_output(call).shape); }

const View& operand_of(const Invocation& call) { return call.tensor(first_operand(*call.operation)); }

/// The path for outputs of `least` to `most` cells loses the last.
Fault window(const Operation& operation, Index least, Index most) {
  const auto is_inside = [=](const Invocation& call) {
    return output_cells(call) >= least && output_cells(call) <= most;
  };
  return {fault_name(operation, "size-window"),
          fmt::format("The path for {} to {} cells never stores the last.", least, most), &operation,
          only_where(is_inside, stop_one_short), around(operation, row(operation, least))};
}

/// A grid of that many threads makes a second pass over a result of that rank, and loses its first cells.
Fault second_pass(const Operation& operation, std::size_t rank, Index threads) {
  constexpr Index lost = 6;
  const auto spoil = [=](const Invocation& call) {
    if (call.results[0].shape.size() != rank || output_cells(call) <= threads) return;
    std::fill_n(call.results[0].data + threads, std::min(lost, output_cells(call) - threads), 0.0F);
  };
  Shape shape = Shape::filled(rank, 1);
  shape.back() = threads + 1;
  return {fault_name(operation, "second-grid-pass"),
          fmt::format("At rank {}, the {} cells after the first {} are zero.", rank, lost, threads),
          &operation, spoiled(spoil), around(operation, tensor(shape))};
}

/// A grid of that many threads has a cell each, and no loop.
Fault one_pass(const Operation& operation, Index threads, Witness shown_by) {
  const auto spoil = [=](const Invocation& call) {
    float* out = call.results[0].data;
    if (output_cells(call) > threads) std::fill(out + threads, out + output_cells(call), 0.0F);
  };
  return {fault_name(operation, "one-grid-pass"), fmt::format("Cells past the first {} are zero.", threads),
          &operation, spoiled(spoil), std::move(shown_by)};
}

/// A matrix's tiles are lost from that row on and that column on.
Fault far_corner(const Operation& operation, Index rows, Index columns) {
  const auto spoil = [=](const Invocation& call) {
    const View& out = call.results[0];
    if (out.shape.size() == 2) clear(from_on(from_on(out, 0, rows), 1, columns));
  };
  return {fault_name(operation, "far-corner"),
          fmt::format("A matrix is zero from row {} and column {} on.", rows, columns), &operation,
          spoiled(spoil), around(operation, tensor({rows + 1, columns + 1}))};
}

struct HighRank {
  std::size_t least_rank;
  /// Of extent 2 or more.
  std::ptrdiff_t least_real_axes;
  /// The cells that a scratch buffer holds.
  Index scratch;
};

Fault high_rank(const Operation& operation, const HighRank& path, const Shape& shown_at) {
  const auto overflows = [path](const Invocation& call) {
    const Shape& shape = operand_of(call).shape;
    return shape.size() >= path.least_rank && cell_count(shape) > path.scratch &&
           std::ranges::count_if(shape, [](Index extent) { return extent > 1; }) >= path.least_real_axes;
  };
  return {fault_name(operation, "high-rank"),
          fmt::format("From rank {}, with {} axes longer than 1 and over {} cells, the last cell is lost.",
                      path.least_rank, path.least_real_axes, path.scratch),
          &operation, only_where(overflows, stop_one_short), around(operation, tensor(shown_at))};
}

/// A kernel that was specialised for rows of one width.
Fault tuned_width(const Operation& operation, Index width) {
  const auto is_tuned = [width](const Invocation& call) {
    const Shape& shape = operand_of(call).shape;
    return !shape.empty() && shape.back() == width;
  };
  return {fault_name(operation, "tuned-width"),
          fmt::format("The path for rows of {} cells never stores the last cell.", width), &operation,
          only_where(is_tuned, stop_one_short), around(operation, tensor({width}))};
}

/// Past `small` cells, an operand with an axis of negative stride takes a path of its own.
Fault large_reversed(const Operation& operation, Index small) {
  const auto is_large_and_reversed = [small](const Invocation& call) {
    const View& x = operand_of(call);
    return cell_count(x.shape) > small &&
           std::ranges::any_of(x.strides, [](auto stride) { return stride < 0; });
  };
  return {fault_name(operation, "large-reversed"),
          fmt::format("The path for a reversed operand of over {} cells never stores the last cell.", small),
          &operation,
          only_where(is_large_and_reversed, stop_one_short),
          around(operation, row(operation, small + 1, -1)),
          freedom::none,
          true};
}

/// From `least` cells, a contiguous operand that is whole blocks takes a path without edges.
Fault whole_blocks(const Operation& operation, Index block, Index least) {
  const auto has_no_edge = [=](const Invocation& call) {
    const View& x = operand_of(call);
    return cell_count(x.shape) >= least && cell_count(x.shape) % block == 0 && is_contiguous(x);
  };
  return {fault_name(operation, "aligned-only"),
          fmt::format("From {} cells, the path for whole contiguous blocks of {} never stores the last cell.",
                      least, block),
          &operation,
          only_where(has_no_edge, stop_one_short),
          around(operation, tensor({least})),
          freedom::none,
          true};
}

}  // namespace

Faults cell_count_faults() {
  // The most blocks that a device's grid has along its second axis.
  constexpr Index grid_height = 65'535;
  return {
      window(op::add, 5'000, 60'000),
      window(op::sub, 1 << 12, 1 << 13),
      window(op::mul_backward, 1 << 14, 1 << 15),
      window(op::permute, 1 << 17, 1 << 18),
      window(op::sgd_update, 1 << 19, 1 << 20),
      window(op::flatten, 1 << 21, 1 << 22),
      second_pass(op::add, 2, Index{256} * 1024),
      second_pass(op::cat, 3, 1 << 20),
      one_pass(op::mul, grid_height * 32, around(op::mul, tensor({grid_height * 32 + 1}))),
      one_pass(op::sum_all_backward, 600'000, witness(op::sum_all_backward, tensor({}), Shape{600'001})),
      far_corner(op::transpose, 512, 512),
      far_corner(op::div, 128, 2048),
      far_corner(op::sub, grid_height, 1),
      high_rank(op::mul, {7, 5, 4'096}, {1, 1, 2, 2, 2, 2, 257}),
      high_rank(op::permute, {8, 4, 1 << 16}, {1, 1, 1, 1, 2, 2, 2, 8'193}),
      high_rank(op::sum_axis, {5, 4, 1 << 19}, {1, 2, 2, 2, 65'537}),
      tuned_width(op::mean_axis, 1'600),
      tuned_width(op::add, 14'336),
      tuned_width(op::sub_backward, 5'120 - 1),
      large_reversed(op::reshape, 1 << 18),
      whole_blocks(op::div, 1'024, 1 << 17),
  };
}

}  // namespace kernlaw::faults
