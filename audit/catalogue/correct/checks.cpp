// Kernels that check in another order, or refuse what mainstream libraries refuse.
#include "audit/catalogue/correct/parts.hpp"

namespace kernlaw::right_kernels {
namespace {

bool has_negative_rate(const Invocation& call) { return float_of(call.word("lr")) < 0; }

Reply step_first(const Invocation& call) {
  return call.index("step") == 0 ? Reply::refuse(Refusal::step_not_positive) : right(call);
}

Reply rate_first(const Invocation& call) {
  return has_negative_rate(call) ? Reply::refuse(Refusal::invalid_learning_rate) : right(call);
}

Reply existing_axes_only(const Invocation& call) {
  const bool exists = call.index("axis") < call.tensor("x").shape.size();
  return exists ? right(call) : Reply::refuse(Refusal::axis_out_of_bounds);
}

Reply equal_shapes_only(const Invocation& call) {
  if (has_negative_rate(call) || call.tensor("p").shape == call.tensor("g").shape) return right(call);
  return Reply::refuse(Refusal::incompatible_broadcast);
}

}  // namespace

RightKernels checks() {
  return {
      {"slice-step-first", "The step is checked before the axis.", &op::slice, step_first,
       freedom::check_order, shown_by(op::slice, tensor({}), 0, 0, 0, 0)},
      {"sgd-rate-first", "The rate is checked before the parameters.", &op::sgd_step, rate_first,
       freedom::check_order, shown_by(op::sgd_step, Tape{}, -1.0F, Ids{0})},
      {"sum-existing-axes-only", "An axis past the rank is refused.", &op::sum_axis, existing_axes_only,
       freedom::refuse_unusual, shown_by(op::sum_axis, tensor({}), 0, 0)},
      {"sgd-equal-shapes-only", "A gradient shaped unlike its parameter is refused.", &op::sgd_update,
       equal_shapes_only, freedom::refuse_unusual, shown_by(op::sgd_update, tensor({0}), tensor({}), 0.0F)},
  };
}

}  // namespace kernlaw::right_kernels
