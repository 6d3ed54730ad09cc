// Plain mistakes that any operation can have: in its loop, its strides, its checks and its shape.
#include "audit/catalogue/faults/around.hpp"

namespace kernlaw::faults {
namespace {

/// The implementation has no kernel for an operation that was registered at run time.
Operations built_in_operations() {
  return {
#define OPERATION(name, parameters, results) &op::name,
#define INNER(name, parameters, results)
#include "core/operations.def"
#undef OPERATION
#undef INNER
  };
}

bool takes_scalar_gradient(const Operation& operation) {
  return &operation == &op::sum_all_backward || &operation == &op::mean_all_backward;
}

void assume_contiguous(const Invocation& /*call*/, View& x) { x = contiguous(x.data, x.shape); }

void lose_offset(const Invocation& call, View& x) {
  x.data -= (x.data - call.buffer.data()) % storage_alignment;
}

Reply lose_refusal(const Invocation& call) {
  Reply reply = right(call);
  reply.status = reply.status == Reply::Status::refused ? Reply::Status::done : reply.status;
  return reply;
}

void add_loop_faults(Faults& list) {
  for (const Operation* each : built_in_operations()) {
    const Operation& operation = *each;
    if (each == &op::sgd_step || each == &op::adam_scalars) continue;
    const bool is_scalar = takes_scalar_gradient(operation);
    list.push_back({fault_name(operation, "stops-one-short"), "The last cell is never stored.", each,
                    stop_one_short, around(operation, is_scalar ? tensor({}) : row(operation, 1))});
    if (is_scalar) {
      list.push_back({fault_name(operation, "ignores-offset"),
                      "The gradient is read from the start of its storage.", each, misreading(lose_offset),
                      around(operation, tensor({}, {1}, {.offset = 1}))});
    } else {
      list.push_back({fault_name(operation, "ignores-strides"),
                      "The first operand that it reads is taken to be contiguous.", each,
                      misreading(assume_contiguous), around(operation, row(operation, 2, 2))});
    }
  }
}

void add_check_faults(Faults& list) {
  const auto unchecked = [&](const Operation& operation, const auto&... invalid) {
    list.push_back({fault_name(operation, "loses-refusal"), "An invalid call is reported as done.",
                    &operation, lose_refusal, witness(operation, invalid...)});
  };
  const Pattern scalar = tensor({});
  const Pattern empty = tensor({0});
  const Pattern pair = tensor({2});
  unchecked(op::slice, scalar, 0, 0, 0, 1);
  unchecked(op::slice_backward, scalar, Shape{}, 0, 0, 0, 1);
  unchecked(op::narrow, scalar, 0, 0, 0);
  for (const Operation* each : {&op::select, &op::transpose, &op::cat_backward})
    unchecked(*each, scalar, 0, 0);
  for (const Operation* each : {&op::narrow_backward, &op::select_backward})
    unchecked(*each, scalar, Shape{}, 0, 0);
  for (const Operation* each :
       {&op::add, &op::sub, &op::mul, &op::div, &op::sum_to, &op::bmm, &op::bmm_dx, &op::bmm_dy})
    unchecked(*each, empty, pair);
  for (const Operation* each : {&op::add_backward, &op::sub_backward, &op::mul_backward, &op::div_backward})
    unchecked(*each, scalar, empty, empty, empty, empty);
  for (const Operation* each : {&op::sum_axis_backward, &op::mean_axis_backward})
    unchecked(*each, empty, Shape{0}, 0);
  for (const Operation* each :
       {&op::sum_all_backward, &op::mean_all_backward, &op::reshape, &op::permute, &op::permute_backward})
    unchecked(*each, empty, Shape{});
  unchecked(op::cat, scalar, scalar, 0);
  unchecked(op::conv_bias_backward, empty, 1);
  unchecked(op::sgd_update, scalar, empty, 0.0F);
  unchecked(op::sgd_step, Tape{}, 0.0F, Ids{0});
  unchecked(op::adam_scalars, Rational(0), Rational(0), Rational(0), Rational(0), 0);
}

/// Reports the first result's shape as `mistake` leaves it.
Kernel misshaping(void (*mistake)(const Invocation&, Shape&)) {
  return [mistake](const Invocation& call) {
    Reply reply = right(call);
    if (reply.status == Reply::Status::done) mistake(call, *reply.shapes[0]);
    return reply;
  };
}

void squeeze(const Invocation& /*call*/, Shape& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) shape.erase(axis);
  }
}

void double_first_part(const Invocation& call, Shape& shape) {
  shape[call.index("dim")] = 2 * call.tensor("a").shape[call.index("dim")];
}

void count_last_axis(const Invocation& call, Shape& shape) {
  if (!call.tensor("x").shape.empty()) shape[0] = call.tensor("x").shape.back();
}

Reply broadcast_one_way(const Invocation& call) {
  if (call.tensor("a").shape.size() < call.tensor("b").shape.size())
    return Reply::refuse(Refusal::incompatible_broadcast);
  return right(call);
}

Reply refuse_empty(const Invocation& call) {
  Reply reply = right(call);
  const bool is_empty = reply.status == Reply::Status::done && cell_count(call.results[0].shape) == 0;
  return is_empty ? Reply::refuse(Refusal::out_of_range) : reply;
}

void add_shape_faults(Faults& list) {
  for (const Operation* each : {&op::slice, &op::narrow, &op::permute}) {
    list.push_back({fault_name(*each, "squeezes"), "Axes of extent 1 are dropped from the result.", each,
                    misshaping(squeeze), around(*each, tensor({1}))});
  }
  for (const Operation* each : {&op::slice, &op::narrow, &op::cat}) {
    list.push_back({fault_name(*each, "refuses-empty"), "A result without cells is refused.", each,
                    refuse_empty, around(*each, tensor({0}))});
  }
  list.push_back({"cat-assumes-equal-parts", "The result is twice as long as the first part.", &op::cat,
                  misshaping(double_first_part), around(op::cat, tensor({1}))});
  list.push_back({"flatten-counts-last-axis", "The result is as long as one row.", &op::flatten,
                  misshaping(count_last_axis), around(op::flatten, tensor({0, 1}))});
  list.push_back({"add-broadcasts-one-way", "A first operand of lower rank than the second is refused.",
                  &op::add, broadcast_one_way, witness(op::add, tensor({}), tensor({0}))});
}

}  // namespace

Faults sibling_faults() {
  Faults list;
  add_loop_faults(list);
  add_check_faults(list);
  add_shape_faults(list);
  return list;
}

}  // namespace kernlaw::faults
