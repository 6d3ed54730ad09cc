// Faults in the inner definitions, which some laws alone call.
#include "audit/catalogue/faults/around.hpp"

namespace kernlaw::faults {
namespace {

Reply count_from_one(const Invocation& call) {
  Reply reply = right(call);
  for (Natural& number : reply.numbers) ++number;
  return reply;
}

void leave_padding(const Invocation& call) {
  const View& out = call.results[0];
  for (Index slot = cell_count(out.shape); slot > 0 && call.natural("base") + slot > call.natural("count");)
    out.data[--slot] = float_of(poison_word);
}

void reverse_slots(const Invocation& call) {
  std::reverse(call.results[0].data, call.results[0].data + cell_count(call.results[0].shape));
}

/// 2^depth slots of the build of a whole tensor of `count` cells, which is 0 or 1.
Witness build_of(const Operation& operation, Index depth, Index count) {
  const Natural zero = 0;
  const Natural unit = 1;
  const Natural cells = count;
  return witness(operation, tensor({1}), depth, zero, unit, cells, unit, zero, unit, cells, cells, zero);
}

void use_source_as_scratch(const Invocation& call) {
  const View& d = call.tensor("d");
  if (cell_count(d.shape) > 1) cell(d, 0) += cell(d, 1);
}

}  // namespace

Faults inner_faults() {
  Faults list;
  const auto one_based = [&](const Operation& operation, const auto&... arguments) {
    list.push_back({fault_name(operation, "counts-from-one"), "Every number that it gives is one too large.",
                    &operation, count_from_one, witness(operation, arguments...)});
  };
  one_based(op::bounds, Natural(0), Natural(0), Natural(0));
  one_based(op::length, Natural(0), Natural(0), Natural(1));
  one_based(op::view, Shape{0}, 0);
  one_based(op::resized, Shape{0}, 0, 0);
  one_based(op::dropped, Shape{0, 0}, 0);
  one_based(op::plan_of, Shape{0}, 0, 0, 0, 1);
  one_based(op::plan, Shape{0}, 0, 0, 0, 1);
  one_based(op::bias_ranges, 1, 1, 1);
  for (const Operation* each : {&op::build, &op::scatter_build}) {
    list.push_back({fault_name(*each, "leaves-padding"), "Slots from the count on are not written.", each,
                    spoiled(leave_padding), build_of(*each, 0, 0)});
    list.push_back({fault_name(*each, "swaps-halves"), "At each split the two halves change places.", each,
                    spoiled(reverse_slots), build_of(*each, 1, 1)});
  }
  const char* scratch = "A partial sum is kept in the source's first cell.";
  list.push_back({"bias-source-as-scratch", scratch, &op::conv_bias_backward, spoiled(use_source_as_scratch),
                  witness(op::conv_bias_backward, tensor({1, 1, 1, 2}), 1)});
  list.push_back({"bias-written-source-as-scratch", scratch, &op::bias_written,
                  spoiled(use_source_as_scratch),
                  witness(op::bias_written, tensor({1, 1, 1, 2}), tensor({0}), 1, 0, 0, 0, 0)});
  list.push_back({"bias-written-ignores-position", "The sums are stored from the result's first cell on.",
                  &op::bias_written,
                  [](const Invocation& call) { return right(with(call, "position", Index{0})); },
                  witness(op::bias_written, tensor({0, 1, 0, 0}), tensor({2}), 1, 1, 0, 1, 0)});
  return list;
}

}  // namespace kernlaw::faults
