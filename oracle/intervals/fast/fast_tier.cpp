#include "oracle/intervals/fast/fast_tier.hpp"

#include <utility>

#include "oracle/intervals/exact_tier.hpp"

namespace kernlaw::oracle::intervals {

using formulas::Node;
using formulas::Op;

namespace {

/// Whether the op's true value is a single one wherever its operands' are. A division has its reciprocal.
bool keeps_points(Op op) {
  return op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::divide || op == Op::square ||
         op == Op::exp || op == Op::negate;
}

}  // namespace

IntervalArray FastTier::reciprocal_of(const IntervalArray& divisor) const {
  IntervalArray inverse(divisor.uses, divisor.cells);
  op_loops().reciprocal(errors_, divisor.ends, divisor.cells, inverse.ends);
  if (errors_.is_true_value()) inverse.join_equal_ends();
  return inverse;
}

FastTier& FastTier::preferring_numbers() {
  if (plan_ != nullptr && plan_->is_large()) make_room();
  ErrorModel errors = errors_;
  errors.prefers_numbers = true;
  if (!numbers_)
    numbers_ = std::make_unique<FastTier>(call_, sizes_, errors, bound_, Use::whole_results, plan_);
  return *numbers_;
}

IntervalArray FastTier::number(IntervalArray exact) const {
  if (errors_.is_true_value()) return exact;
  IntervalArray array(exact.uses, exact.cells);
  for (Index cell = 0; cell < array.cells; ++cell) {
    const double value = exact.ends.low[cell];
    const double rounded = static_cast<float>(value);
    array.ends.low[cell] = std::min(value, rounded);
    array.ends.high[cell] = std::max(value, rounded);
    if (!errors_.is_outer() || value == 0 || rounded != 0) continue;
    // A product of such tiny numbers could underflow even a double, and then look like an exact 0.
    array.ends.low[cell] = -float32_format.least();
    array.ends.high[cell] = float32_format.least();
  }
  op_loops().finish(errors_, array.ends, array.cells, array.ends);
  return array;
}

IntervalArray FastTier::computed(const Node& node, Scope& scope) {
  const Element to = node.element.value_or(errors_.element);
  const bool is_allowance = node.op == Op::cast || node.op == Op::within;
  if ((is_allowance && errors_.is_true_value()) || (node.op == Op::cast && !is_narrow_float(to)) ||
      (node.op == Op::by_tanh && !errors_.has(freedom::approx_tanh)))
    return evaluate(node.operands[0], scope);

  std::array<IntervalArray, 3> operands;
  Indices uses = 0;
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    operands[i] = evaluate(node.operands[i], scope);
    uses |= operands[i].uses;
  }
  if (node.op == Op::within && operands[1].uses == 0 && operands[2].uses == 0 && !errors_.prefers_numbers) {
    IntervalArray result(uses, operands[0].cells);
    op_loops().within_one_allowance(errors_, operands[0].ends, operands[1].ends, operands[2].ends,
                                    result.cells, result.ends);
    return result;
  }
  // A divisor is often one number for a row, so it is inverted before it is broadcast.
  if (node.op == Op::divide && !errors_.prefers_numbers) operands[1] = reciprocal_of(operands[1]);
  std::array<Ends, 3> ends;
  bool is_points = errors_.is_true_value() && keeps_points(node.op);
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    operands[i] = spread(std::move(operands[i]), uses, scope.box);
    ends[i] = operands[i].ends;
    is_points = is_points && operands[i].is_points();
  }
  IntervalArray result(uses, operands[0].cells, is_points);
  if (node.op == Op::quantise) {
    op_loops().quantise(errors_, to, ends[0], result.cells, result.ends);
  } else if (node.op == Op::unpacked) {
    for (Index cell = 0; cell < result.cells; ++cell) {
      const bool is_stray = std::isunordered(ends[0].low[cell], ends[1].low[cell]);
      result.ends.low[cell] = result.ends.high[cell] =
          is_stray ? NAN : unpacked_half(ends[0].low[cell], ends[1].low[cell]);
    }
  } else if (info_of(node.op).op_class == formulas::OpClass::library_math) {
    library_op(node.op, errors_, ends[0], ends[1], result.cells, result.ends);
    op_loops().finish(errors_, result.ends, result.cells, result.ends);
  } else if (node.op == Op::divide && errors_.prefers_numbers) {
    const IntervalArray inverse = reciprocal_of(operands[1]);
    op_loops().apply(node.op, errors_, to, std::array{ends[0], inverse.ends, Ends{}}.data(), result.cells,
                     result.ends);
  } else {
    op_loops().apply(node.op, errors_, to, ends.data(), result.cells, result.ends);
  }
  for (Index cell = 0; node.is_scale && !errors_.is_outer() && cell < result.cells; ++cell) {
    const double scale = errors_.exact_scale(ends[0].low[cell], node.operands[1].number);
    if (scale != 0 && ends[0].low[cell] == ends[0].high[cell])
      result.ends.low[cell] = result.ends.high[cell] = scale;
  }
  if (errors_.prefers_numbers) replace_nan_by_numbers(node.op, ends, result.cells, result.ends);
  return result;
}

IntervalArray FastTier::branched(const Node& node, Scope& scope) {
  IntervalArray condition = evaluate(node.operands[0], scope);
  const auto branch = [&](bool if_it_holds) {
    scope.guards.emplace_back(&condition, if_it_holds);
    IntervalArray taken = evaluate(node.operands[if_it_holds ? 1 : 2], scope);
    scope.guards.pop_back();
    return taken;
  };
  const auto are_all = [&](const double* ends, double truth) {
    return std::all_of(ends, ends + condition.cells, [truth](double end) { return end == truth; });
  };
  if (are_all(condition.ends.low, 1)) return branch(true);
  if (are_all(condition.ends.high, 0)) return branch(false);

  IntervalArray first = branch(true);
  IntervalArray second = branch(false);
  const Indices uses = condition.uses | first.uses | second.uses;
  for (IntervalArray* operand : {&condition, &first, &second})
    *operand = spread(std::move(*operand), uses, scope.box);
  IntervalArray result(uses, condition.cells);
  const std::array ends{condition.ends, first.ends, second.ends};
  op_loops().apply(Op::where, errors_, errors_.element, ends.data(), result.cells, result.ends);
  if (errors_.prefers_numbers) replace_nan_by_numbers(Op::where, ends, result.cells, result.ends);
  return result;
}

IntervalArray FastTier::evaluate(const Node& node, Scope& scope) {
  IntervalArray array = unbounded(node, scope);
  if (hook_) hook_(*this, node, scope, array);
  if (node.is_bounded() && !array.is_points())
    op_loops().confine(node.at_least, node.at_most, array.ends, array.cells);
  return array;
}

IntervalArray FastTier::unbounded(const Node& node, Scope& scope) {
  const auto single = [](double value) { return IntervalArray::of(value, value); };
  switch (node.op) {
    case Op::literal:
      return number(single(node.number));
    case Op::scalar:
      return number(single(value_of(std::get<Scalar>(call_.arguments[node.which]))));
    case Op::roundoff:
      return single(errors_.roundoff());
    case Op::pick:
      return pick(node, scope);
    case Op::converted:
      return number(evaluate(node.operands[0], scope));
    case Op::truth:
    case Op::flag:
      return single(formulas::value_of(node, sizes_) == 1 ? 1 : 0);
    case Op::argument:
    case Op::defined:
    case Op::stored_position:
      return read(node, scope);
    case Op::where:
      return branched(node, scope);
    case Op::let: {
      const IntervalArray argument = evaluate(node.operands[0], scope);
      const IntervalArray* outer = std::exchange(scope.bound, &argument);
      IntervalArray result = evaluate(node.operands[1], scope);
      scope.bound = outer;
      return result;
    }
    case Op::bound:
      return spread(*scope.bound, scope.bound->uses, scope.box);
    case Op::lands_at:
      return (node.operands[1].uses & scope.landed) != 0 ? single(1) : computed(node, scope);
    default:
      if (node.is_reduction()) return reduction(node, scope);
      return node.sort == formulas::Sort::position ? position(node, scope) : computed(node, scope);
  }
}

}  // namespace kernlaw::oracle::intervals
