#include "oracle/intervals/exact_tier.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "formulas/structures.hpp"
#include "oracle/intervals/deep_stack.hpp"
#include "oracle/intervals/half_flush.hpp"

namespace kernlaw::oracle::intervals {
namespace {

using formulas::Node;
using formulas::Op;
using formulas::Sort;

struct OutOfOps {};

/// The cache of one definition's cells is cleared at this size, which is about 40 MB.
constexpr std::size_t most_known_cells = 1 << 18;

}  // namespace

void fail_position(const formulas::Program& program, const Node& node) {
  program.source->fail(node.at, "this position divides by 0, or passes 2^53");
}

void fail_read(const formulas::Program& program, const Node& read, const Shape& shape, std::size_t axis,
               std::int64_t position) {
  const std::string& name =
      read.op == Op::defined ? program.definitions[read.which].name : program.parameters[read.which].name;
  const std::vector<std::size_t>& axes =
      read.op == Op::defined ? program.definitions[read.which].index_axes : program.axes_of[read.which];
  program.source->fail(
      read.operands[axis].at,
      fmt::format("this reads position {} on axis {} of {}, whose shape is then {}. That axis is {}. If the "
                  "position is the right one, guard it with where, or rule such sizes out with require",
                  position, axis, name, show(shape), program.axes[axes[axis]]));
}

void fail_pick(const formulas::Program& program, const Node& pick, Index cells, std::int64_t position) {
  program.source->fail(
      pick.at, fmt::format("this picks position {} of {}", position, counted(cells, "cell", "cells")));
}

ExactTier::ExactTier(const Call& call, const formulas::Sizes& sizes, const ErrorModel& errors,
                     CellSource operands)
    : call_(call),
      program_(formulas::program_of(*call.operation)),
      sizes_(sizes),
      errors_(errors),
      rules_(errors),
      operands_(std::move(operands)),
      known_(program_.definitions.size()) {
  for (const formulas::Definition& definition : program_.definitions)
    shapes_.push_back(sizes.shape_of(definition));
}

std::optional<Interval> ExactTier::cell(std::size_t definition, Index position, Index most_ops) {
  ops_ = 0;
  most_ops_ = most_ops;
  try {
    return defined(definition, position);
  } catch (const OutOfOps&) {
    return std::nullopt;
  }
}

Interval ExactTier::defined(std::size_t definition, Index position) {
  std::unordered_map<Index, Interval>& known = known_[definition];
  if (const auto found = known.find(position); found != known.end()) return found->second;
  Scope scope{program_.definitions[definition]};
  std::ranges::copy(coordinates(position, shapes_[definition]), scope.at.begin());
  const Interval result = with_enough_stack([&] { return value(scope.definition.value, scope); });
  if (known.size() == most_known_cells) known.clear();
  return known[position] = result;
}

Index ExactTier::position_read(const Node& read, const Shape& shape, Scope& scope) {
  Index row_major = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t at = position(read.operands[axis], scope);
    if (at < 0 || static_cast<Index>(at) >= shape[axis]) fail_read(program_, read, shape, axis, at);
    row_major = row_major * shape[axis] + at;
  }
  return row_major;
}

std::int64_t ExactTier::position(const Node& node, Scope& scope) {
  if (node.op == Op::index) return scope.at[node.which];
  if (node.op == Op::stored_position) {
    const auto& tensor = std::get<Tensor>(call_.arguments[node.which]);
    return static_cast<std::int64_t>(float_of(tensor.cells[position_read(node, tensor.shape, scope)]));
  }
  if (node.op == Op::segment) {
    return formulas::segment_at(std::get<Tensor>(call_.arguments[node.which]),
                                static_cast<double>(position(node.operands[0], scope)));
  }
  const std::optional<std::int64_t> result =
      node.operands.empty()
          ? formulas::value_of(node, sizes_)
          : formulas::combined(node.op, position(node.operands[0], scope), position(node.operands[1], scope));
  if (!result) fail_position(program_, node);
  return *result;
}

ExactTier::Truth ExactTier::truth(const Node& node, Scope& scope) {
  if (node.op == Op::truth || node.op == Op::flag) {
    const bool holds = formulas::value_of(node, sizes_) == 1;
    return {.may_hold = holds, .may_fail = !holds};
  }
  if (node.op == Op::where) {
    const Truth first = truth(node.operands[0], scope);
    const Truth a = truth(node.operands[first.may_hold ? 1 : 2], scope);
    const Truth b = first.may_hold && first.may_fail ? truth(node.operands[2], scope) : a;
    return {a.may_hold || b.may_hold, a.may_fail || b.may_fail, first.has_nan || a.has_nan || b.has_nan};
  }
  const auto side = [&](const Node& operand) {
    return operand.sort == Sort::position ? Interval::point(static_cast<double>(position(operand, scope)))
                                          : value(operand, scope);
  };
  const Interval a = side(node.operands[0]);
  const Interval b = side(node.operands[1]);
  if (a.may_be_nan || b.may_be_nan) return {.may_hold = true, .may_fail = true, .has_nan = true};
  if (node.op == Op::less) return {.may_hold = a.low < b.high, .may_fail = a.high >= b.low};
  if (node.op == Op::less_or_equal) return {.may_hold = a.low <= b.high, .may_fail = a.high > b.low};
  return {a.low <= b.high && b.low <= a.high, !(a.is_point() && b.is_point() && a.low == b.low)};
}

Interval ExactTier::picked(const Node& node, Scope& scope) {
  std::vector<Index>& starts = pick_starts_[&node];
  if (starts.empty()) starts = formulas::pick_starts(program_, node, sizes_);
  const std::int64_t at = position(node.operands[0], scope);
  if (at < 0 || static_cast<Index>(at) >= starts.back()) fail_pick(program_, node, starts.back(), at);
  const std::size_t source = formulas::source_at(starts, at);
  const std::size_t definition = node.operands[1 + source].which;
  const Index cell = at - starts[source];
  return operands_ ? operands_(definition, cell) : defined(definition, cell);
}

Interval ExactTier::reduction(const Node& node, Scope& scope) {
  const Node& term = node.operands[0];
  ExactTotals terms;
  RunningMax largest;
  std::array<double, 2> limits{};
  for (std::size_t i = 0; term.op == Op::multiply && i < limits.size(); ++i)
    limits[i] = flushed_below(call_, errors_, term.operands[i]);
  const auto factor = [&](std::size_t i) {
    return IntervalRules::flushed(value(term.operands[i], scope), limits[i]);
  };
  const auto take_term = [&] {
    if (node.op == Op::max || node.op == Op::min) {
      largest.add(node.op == Op::max ? value(term, scope) : -value(term, scope));
    } else if (term.op == Op::multiply) {
      rules_.add_product(terms, factor(0), factor(1));
    } else if (term.op == Op::square) {
      rules_.add_square(terms, value(term.operands[0], scope));
    } else {
      terms.add(value(term, scope));
    }
  };
  const auto advance_indices = [&] {
    for (formulas::Indices rest = node.reduced; rest != 0; rest &= rest - 1) {
      const int index = std::countr_zero(rest);
      if (static_cast<Index>(++scope.at[index]) < sizes_.extents[scope.definition.index_axes[index]])
        return true;
      scope.at[index] = 0;
    }
    return false;
  };
  do {
    take_term();
  } while (advance_indices());
  if (node.op == Op::max) return largest.interval();
  if (node.op == Op::min) return -largest.interval();
  if (node.operands.size() > 1) terms.add(value(node.operands[1], scope));
  const SumKind kind = sum_kinds_.of(node);
  return node.op == Op::mean ? rules_.mean(terms, kind) : rules_.sum(terms, kind);
}

Interval ExactTier::arithmetic(const Node& node, Scope& scope) {
  const Interval a = value(node.operands[0], scope);
  const Interval b = node.operands.size() > 1 ? value(node.operands[1], scope) : Interval{};
  if (node.is_scale && a.is_point() && a.low == a.low.nearest()) {
    if (const double scale = errors().exact_scale(a.low.nearest(), node.operands[1].number); scale != 0)
      return Interval::point(scale);
  }
  switch (node.op) {
    // clang-format off
    case Op::negate: return -a;
    case Op::add: return rules_.add(a, b);
    case Op::subtract: return rules_.add(a, -b);
    case Op::multiply: return rules_.multiply(a, b);
    case Op::divide: return rules_.divide(a, b);
    case Op::square: return rules_.square(a);
    case Op::sqrt: return rules_.sqrt(a);
    case Op::rsqrt: return rules_.rsqrt(a);
    case Op::exp: return rules_.exp(a);
    case Op::log: return rules_.log(a);
    case Op::log2: return rules_.log2(a);
    case Op::exp2: return rules_.exp2(a);
    case Op::pow: return rules_.pow(a, b);
    case Op::tanh: return rules_.tanh(a);
    case Op::erf: return rules_.erf(a);
    case Op::sin: return rules_.sin(a);
    case Op::cos: return rules_.cos(a);
    case Op::abs: return abs(a);
    case Op::floor: return rising(mpfr_rint_floor, a);
    case Op::round: return rising(mpfr_rint_roundeven, a);
    case Op::maximum: return maximum(a, b);
    case Op::minimum: return minimum(a, b);
    case Op::cast: return rules_.cast(a, node.element.value_or(errors_.element));
    case Op::quantise: return rules_.quantise(a, *node.element);
    case Op::within: return rules_.within(a, b, value(node.operands[2], scope));
    case Op::by_tanh: return rules_.by_tanh(a, b);
    default: throw std::logic_error("an op of a formula has no rule");
      // clang-format on
  }
}

Interval ExactTier::value(const Node& node, Scope& scope) {
  if (++ops_ > most_ops_) throw OutOfOps{};
  Interval result = computed(node, scope);
  if (node.is_bounded() && !result.may_be_nan) {
    result.low = std::min(std::max<Real>(result.low, node.at_least), result.high);
    result.high = std::max(std::min<Real>(result.high, node.at_most), result.low);
  }
  return result;
}

Interval ExactTier::computed(const Node& node, Scope& scope) {
  if (node.is_reduction()) return reduction(node, scope);
  switch (node.op) {
    case Op::literal:
      return rules_.number(node.number);
    case Op::scalar:
      return rules_.number(value_of(std::get<Scalar>(call_.arguments[node.which])));
    case Op::roundoff:
      return Interval::point(errors_.roundoff());
    case Op::pick:
      return picked(node, scope);
    case Op::converted:
      return rules_.number(static_cast<double>(position(node.operands[0], scope)));
    case Op::unpacked:
      return Interval::point(unpacked_half(static_cast<double>(position(node.operands[0], scope)),
                                           static_cast<double>(position(node.operands[1], scope))));
    case Op::argument: {
      const auto& tensor = std::get<Tensor>(call_.arguments[node.which]);
      return rules_.cell(tensor.cells[position_read(node, tensor.shape, scope)]);
    }
    case Op::defined: {
      const Index cell = position_read(node, shapes_[node.which], scope);
      return operands_ ? operands_(node.which, cell) : defined(node.which, cell);
    }
    case Op::let: {
      const Interval argument = value(node.operands[0], scope);
      const Interval* outer = std::exchange(scope.bound, &argument);
      Interval result = value(node.operands[1], scope);
      scope.bound = outer;
      return result;
    }
    case Op::by_tanh:
      return errors_.has(freedom::approx_tanh) ? arithmetic(node, scope) : value(node.operands[0], scope);
    case Op::bound:
      return *scope.bound;
    case Op::where: {
      const Truth condition = truth(node.operands[0], scope);
      const Interval taken =
          value(node.operands[condition.may_hold ? 1 : 2], scope).or_nan_if(condition.has_nan);
      return condition.may_hold && condition.may_fail ? hull(taken, value(node.operands[2], scope)) : taken;
    }
    default:
      return arithmetic(node, scope);
  }
}

}  // namespace kernlaw::oracle::intervals
