#include "subjects/faults/parts.hpp"

namespace kernlaw::faults {
namespace {

Entry leaf(const Tensor& value, const std::optional<Tensor>& grad) {
  return {{}, value.shape, value, {}, grad};
}

Reply skip_tail(const Invocation& call) {
  const View& p = call.tensor("p");
  const Tensor before = read(p);
  Reply reply = right(call);
  for (Index i = before.cells.size() / 8 * 8; i >= 8 && i < before.cells.size(); ++i)
    cell(p, i) = float_of(before.cells[i]);
  return reply;
}

Reply update_before_checking(const Invocation& call) {
  Ids good;
  for (const Index id : call.ids("params")) {
    if (id >= call.tape().size() || !call.tape()[id].operands.empty()) {
      right(with(call, "params", good));
      break;
    }
    good.push_back(id);
  }
  return right(call);
}

}  // namespace

Faults sgd_faults() {
  return {
      {"sgd-negative-rate-accepted", "The rate is not checked.", &op::sgd_update,
       [](Invocation call) {
         call.operation = &op::descend_cells;
         return right(call);
       },
       witness(op::sgd_update, tensor({0}), tensor({0}), -1.0F)},
      {"sgd-negative-zero-refused", "Any rate with the sign bit is refused.", &op::sgd_update,
       [](const Invocation& call) {
         return has_sign(call.word("lr")) ? Reply::refuse(Refusal::invalid_learning_rate) : right(call);
       },
       witness(op::sgd_update, tensor({0}), tensor({0}), -0.0F)},
      {"sgd-tail-skipped", "After at least one full vector of 8 cells, the tail is not updated.",
       &op::sgd_update, skip_tail, witness(op::sgd_update, tensor({9}), tensor({9}), 1.0F)},
      {"sgd-updates-before-checking",
       "Parameters are updated as they are checked, so a refused step changes the tape.", &op::sgd_step,
       update_before_checking, witness(op::sgd_step, Tape{leaf(tensor({}), tensor({}))}, 1.0F, Ids{0, 1})},
  };
}

}  // namespace kernlaw::faults
