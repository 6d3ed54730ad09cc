#include "subjects/faults/parts.hpp"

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

}  // namespace

Faults slice_faults() {
  return {
      {"slice-stop-not-clamped", "The stop is not clamped to the extent.", &op::slice,
       with_length([](Index, Index start, Index stop, Index step) {
         return (span(stop, start, stop) + step - 1) / step;
       }),
       witness(op::slice, tensor({0}), 0, 0, 1, 1)},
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
       spoiled([](const Invocation& call) {
         for (Index i = 0; i < cell_count(call.shape()); ++i) {
           const Index row = coordinates(i, call.shape())[call.index("dim")];
           const bool hit = row >= call.index("start") && row < call.index("stop") &&
                            (row - call.index("start")) % call.index("step") == 0;
           if (!hit) call.results[0].data[i] = float_of(poison_word);
         }
       }),
       witness(op::slice_backward, tensor({0}), Shape{1}, 0, 0, 0, 1)},
  };
}

}  // namespace kernlaw::faults
