#include "audit/catalogue/faults/parts.hpp"

namespace kernlaw::faults {
namespace {

/// A slice whose length comes from `length`, given the extent and the call's start, stop and step.
Kernel with_length(Index (*length)(Index extent, Index start, Index stop, Index step)) {
  return [length](const Invocation& call) {
    Reply reply = right(call);
    if (reply.status != Reply::Status::done) return reply;
    const Index dim = call.index("dim");
    (*reply.shapes[0])[dim] =
        length(call.tensor("x").shape[dim], call.index("start"), call.index("stop"), call.index("step"));
    return reply;
  };
}

Index span(Index extent, Index start, Index stop) { return std::max(std::min(stop, extent), start) - start; }

/// The number of rows from start to stop, if their distance is taken in 32 bits without a sign.
Index wrapped_length(Index start, Index stop, Index step) {
  return (((stop - start) & max_index) + step - 1) / step;
}

Reply overflow_stride(const Invocation& call) {
  Reply reply = right(call);
  if (reply.status != Reply::Status::done) return reply;
  const Index stride =
      call.index("step") * static_cast<Index>(std::abs(call.tensor("x").strides[call.index("dim")]));
  return static_cast<std::int32_t>(stride) < 0 ? Reply::refuse(Refusal::step_not_positive) : reply;
}

/// The cells in one row of the sliced axis, within one block of the axes before it.
Index row_cells(const Invocation& call) {
  Shape inner = call.shape();
  std::fill_n(inner.begin(), call.index("dim") + 1, 1);
  return cell_count(inner);
}

/// Sets each cell that no gradient reaches.
Kernel with_misses(Word word) {
  return spoiled([word](const Invocation& call) {
    const Index start = call.index("start");
    const Index stop = call.index("stop");
    const Index step = call.index("step");
    const Index extent = call.shape()[call.index("dim")];
    const Index inner = row_cells(call);
    for (Index i = 0, count = cell_count(call.shape()); i < count; ++i) {
      const Index row = i / inner % extent;
      if (row < start || row >= stop || (row - start) % step != 0) call.results[0].data[i] = float_of(word);
    }
  });
}

void fill_span(const Invocation& call) {
  const Index dim = call.index("dim");
  const Index start = call.index("start");
  View rows = call.results[0];
  if (call.tensor("dy").shape[dim] != 1 || cell_count(rows.shape) == 0) return;
  rows.data += static_cast<std::int64_t>(start) * rows.strides[dim];
  rows.shape[dim] = span(rows.shape[dim], start, call.index("stop"));
  write(rows, read(stretched(call.tensor("dy"), rows.shape)).cells);
}

void clear_up_to_stop(const Invocation& call) {
  const Index extent = call.shape()[call.index("dim")];
  if (cell_count(call.shape()) == 0 || call.index("start") >= extent || call.index("stop") <= extent) return;
  overrun_result(call, (call.index("stop") - extent) * row_cells(call));
}

}  // namespace

Faults slice_faults() {
  return {
      {"slice-stop-not-clamped", "The stop is not clamped to the extent.", &op::slice,
       with_length([](Index, Index start, Index stop, Index step) {
         return (span(stop, start, stop) + step - 1) / step;
       }),
       witness(op::slice, tensor({0}), 0, 0, 1, 1)},
      {"slice-start-not-clamped", "The start is not clamped, so it can lie past the clamped stop.",
       &op::slice, with_length([](Index extent, Index start, Index stop, Index step) {
         return stop <= start ? 0 : wrapped_length(start, std::min(stop, extent), step);
       }),
       witness(op::slice, tensor({0}), 0, 1, 2, 1)},
      {"slice-reversed-bounds-wrap", "A stop before the start gives a length that wraps in 32 bits.",
       &op::slice, with_length([](Index extent, Index start, Index stop, Index step) {
         return wrapped_length(std::min(start, extent), std::min(stop, extent), step);
       }),
       witness(op::slice, tensor({1}), 0, 1, 0, 1)},
      {"slice-length-rounds-down", "The length is the span divided by the step, rounded down.", &op::slice,
       with_length([](Index extent, Index start, Index stop, Index step) {
         return span(extent, start, stop) / step;
       }),
       witness(op::slice, tensor({1}), 0, 0, 1, 2)},
      {"slice-ceiling-overflows", "span + step - 1 wraps in 32 bits.", &op::slice,
       with_length([](Index extent, Index start, Index stop, Index step) {
         return ((span(extent, start, stop) + step - 1) & max_index) / step;
       }),
       witness(op::slice, tensor({2}), 0, 0, 2, max_index)},
      {"slice-stride-overflows", "The step times the stride turns negative in 32 bits, and is refused.",
       &op::slice, overflow_stride, witness(op::slice, tensor({1}), 0, 0, 1, Index{1} << 31)},
      {"narrow-end-wraps", "start + length wraps in 32 bits, and passes the range check.", &op::narrow,
       [](const Invocation& call) {
         const Index end = call.index("start") + call.index("length");
         return right(end > max_index ? with(with(call, "start", Index{0}), "length", end & max_index)
                                      : call);
       },
       witness(op::narrow, tensor({0}), 0, max_index, 1)},
      {"slice-backward-adds-to-zero", "Hits are added to a cleared result, so -0 becomes +0.",
       &op::slice_backward, spoiled([](const Invocation& call) {
         for (Index i = 0; i < cell_count(call.shape()); ++i) {
           if (word_of(call.results[0].data[i]) == sign_bit) call.results[0].data[i] = 0;
         }
       }),
       witness(op::slice_backward, tensor({1}, {-0.0F}), Shape{1}, 0, 0, 1, 1)},
      {"slice-backward-leaves-misses", "Cells that no gradient reaches are not written.", &op::slice_backward,
       with_misses(poison_word), witness(op::slice_backward, tensor({0}), Shape{1}, 0, 0, 0, 1)},
      {"slice-backward-negative-zero-misses", "Cells that no gradient reaches are -0.", &op::slice_backward,
       with_misses(sign_bit), witness(op::slice_backward, tensor({0}), Shape{1}, 0, 0, 0, 1)},
      {"slice-backward-fills-span", "A stepped slice of one row fills every row from its start to its stop.",
       &op::slice_backward, spoiled(fill_span),
       witness(op::slice_backward, tensor({1}), Shape{2}, 0, 0, 2, 2)},
      {"slice-backward-stop-not-clamped",
       "Rows are cleared up to the stop as given, past the end of the result.", &op::slice_backward,
       spoiled(clear_up_to_stop), witness(op::slice_backward, tensor({1}), Shape{1}, 0, 0, 2, 1)},
  };
}

}  // namespace kernlaw::faults
