// Writes far from the result, and reads past an operand that change no answer.
#include <fmt/format.h>

#include "audit/catalogue/faults/around.hpp"

namespace kernlaw::faults {
namespace {

/// Clears the cell `offset` cells from the first result's start, if the call's buffer reaches that far.
void stray_write(const Invocation& call, std::int64_t offset) {
  const auto place = static_cast<std::size_t>(call.results[0].data - call.buffer.data() + offset);
  if (place < call.buffer.size()) call.buffer[place] = 0;
}

std::int64_t result_cells(const Invocation& call) {
  return static_cast<std::int64_t>(cell_count(call.results[0].shape));
}

Witness widely_guarded(const Witness& shown_by) {
  return [shown_by] {
    std::vector<Call> calls = shown_by();
    calls.back().arrangement.wide_guards = true;
    return calls;
  };
}

Fault writes_past(const Operation& operation, std::int64_t distance) {
  return {
      fault_name(operation, "writes-far-past"),
      fmt::format("It also writes one cell, {} past its result.", distance), &operation,
      spoiled([distance](const Invocation& call) { stray_write(call, result_cells(call) - 1 + distance); }),
      widely_guarded(around(operation, row(operation, 1)))};
}

Fault writes_before(const Operation& operation, std::int64_t distance) {
  return {fault_name(operation, "writes-far-before"),
          fmt::format("It also writes one cell, {} before its result.", distance), &operation,
          spoiled([distance](const Invocation& call) { stray_write(call, -distance); }),
          widely_guarded(around(operation, row(operation, 1)))};
}

constexpr Index wide_row = 1024;

void store_below_last_cell(const Invocation& call) {
  const Index columns = call.results[0].shape.back();
  if (result_cells(call) > 0 && columns > wide_row)
    stray_write(call, result_cells(call) - 1 + static_cast<std::int64_t>(columns));
}

/// Rows of stride 2 are loaded in pairs of cells, of which the second is dropped.
void load_pairs(const Invocation& call) {
  const View& x = call.tensor(first_operand(*call.operation));
  if (x.shape.empty() || x.shape.back() < 2 || x.strides.back() != 2) return;
  for_each_cell([](const volatile float& kept) { [[maybe_unused]] const float dropped = (&kept)[1]; }, x);
}

Fault drops_read(const Operation& operation) {
  const auto fenced = [shown_by = around(operation, row(operation, 2, 2))] {
    std::vector<Call> calls = shown_by();
    calls.back().arrangement.fence = Fence{};
    return calls;
  };
  return {fault_name(operation, "paired-load"),
          "At stride 2 it reads one cell past the first operand, and drops it.", &operation,
          spoiled(load_pairs), fenced};
}

}  // namespace

Faults stray_faults() {
  return {
      writes_past(op::add, 200),
      writes_before(op::sum_axis, 100),
      {"bmm-writes-next-row", "With over 1,024 columns it also writes the cell below its last.", &op::bmm,
       spoiled(store_below_last_cell),
       widely_guarded(witness(op::bmm, tensor({1, 1, 1}), tensor({1, 1, wide_row + 1})))},
      {"flatten-copies-one-more",
       "It copies one cell past both contiguous tensors.",
       &op::flatten,
       spoiled([](const Invocation& call) {
         const Index count = cell_count(call.results[0].shape);
         if (count > 0) call.results[0].data[count] = call.tensor("x").data[count];
       }),
       witness(op::flatten, tensor({1})),
       freedom::none,
       false,
       false,
       {.layouts = 0}},
      drops_read(op::add),
      drops_read(op::sum_all),
  };
}

}  // namespace kernlaw::faults
