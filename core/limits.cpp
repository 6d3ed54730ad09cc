#include "core/limits.hpp"

#include <fmt/format.h>

#include <charconv>
#include <numeric>

#include "core/fixed_axes.hpp"
#include "core/layout.hpp"
#include "core/repeats.hpp"
#include "core/text.hpp"

namespace kernlaw {
namespace {

bool within(const Limits& limits, const Operand& parameter, const Tensor& tensor) {
  if (!is_among(limits.layouts, tensor)) return false;
  if (!parameter.is_contiguous &&
      !has_aligned_rows(tensor, row_alignment(limits, limits.layouts, tensor.element)))
    return false;
  const Index alignment = alignment_in_cells(limits, tensor.element);
  if (alignment > 1 && placement(tensor).origin % alignment != 0) return false;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const Index extent = tensor.shape[axis];
    if (extent < limits.min_extent || extent > limits.max_extent) return false;
    if (extent % required_factor(limits, parameter.name, axis, tensor.shape.size()) != 0) return false;
  }
  return true;
}

bool limit_holds(const AxisLimit& limit, Index extent) {
  return extent >= limit.min && extent <= limit.max && extent % limit.multiple_of == 0;
}

/// A tensor of another rank than its signature's has no such axes, and the call is one to refuse.
bool names_hold(const Limits& limits, const Operand& parameter, const Shape& shape) {
  const Axes* axes = parameter.get<Axes>();
  if (axes == nullptr || axes->size() != shape.size()) return true;
  for (const AxisLimit& limit : limits.axes) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if ((*axes)[axis] == limit.axis && !limit_holds(limit, shape[axis])) return false;
    }
  }
  return true;
}

/// The rank that an axis argument counts in: that of the shape asked for, or else of the first tensor.
std::size_t rank_of_axes(const Call& call) {
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (call.operation->parameters[i].kind == Kind::shape) return std::get<Shape>(call.arguments[i]).size();
  }
  for (const Value& argument : call.arguments) {
    if (const auto* tensor = std::get_if<Tensor>(&argument)) return tensor->shape.size();
  }
  return 0;
}

/// Where a fixed argument stands. The cases of a law may be calls of an inner definition, which lacks it.
std::optional<std::size_t> parameter_of(const FixedArgument& fixed, const Call& call) {
  const std::optional<std::size_t> place = call.operation->find(fixed.name);
  return place && call.arguments[*place].index() == fixed.value.index() ? place : std::nullopt;
}

/// Most subjects have no limits, or only those on results and on invalid calls.
bool takes_any_arguments(const Limits& limits) {
  return limits == Limits{.multiples = {}, .validates = limits.validates, .out_layouts = limits.out_layouts};
}

bool other_arguments_hold(const Limits& limits, const Call& call) {
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const Kind kind = call.operation->parameters[i].kind;
    const bool is_bounded = kind == Kind::position || kind == Kind::count;
    if (is_bounded && std::get<Index>(call.arguments[i]) > limits.max_index) return false;
  }
  return std::ranges::all_of(limits.fixed, [&](const FixedArgument& fixed) {
    const std::optional<std::size_t> place = parameter_of(fixed, call);
    if (!place) return true;
    if (!fixed.from_end) return call.arguments[*place] == fixed.value;
    return fixed_axis(limits, fixed.name, rank_of_axes(call)) == std::get<Index>(call.arguments[*place]);
  });
}

}  // namespace

Index ExtentRange::rounded(Index extent) const {
  return std::min(most, (std::max(extent, least) + factor - 1) / factor * factor);
}

ExtentRange ExtentRange::narrowed(Index low, Index high, Index multiple_of) const {
  // Only 0 is a multiple of a factor past every extent, so a larger one need not be told from it.
  const Index common = std::min(std::lcm(factor, multiple_of), max_index + 1);
  return {(std::max(least, low) + common - 1) / common * common, std::min(most, high) / common * common,
          common};
}

Index required_factor(const Limits& limits, std::string_view argument, std::size_t axis, std::size_t rank) {
  Index factor = 1;
  for (const Multiple& multiple : limits.multiples) {
    if (!multiple.argument.empty() && multiple.argument != argument) continue;
    if (multiple.axis && axis_at(*multiple.axis, rank) != axis) continue;
    factor = std::lcm(factor, multiple.factor);
  }
  return factor;
}

ExtentRange extent_range(const Limits& limits, std::string_view argument, std::size_t axis,
                         std::size_t rank) {
  const Index factor = required_factor(limits, argument, axis, rank);
  if (factor == 1) return {limits.min_extent, limits.max_extent};
  return ExtentRange{}.narrowed(limits.min_extent, limits.max_extent, factor);
}

ExtentRange place_range(const Limits& limits, std::string_view argument, std::size_t axis, std::size_t rank) {
  ExtentRange range = extent_range(limits, argument, axis, rank);
  for (const AxisLimit& limit : limits.axes) {
    const std::optional<int> place = place_of(limit.axis);
    if (place && axis_at(*place, rank) == axis)
      range = range.narrowed(limit.min, limit.max, limit.multiple_of);
  }
  return range;
}

ExtentRange named_range(const Limits& limits, const Signature& signature, std::string_view axis) {
  if (const Index fixed = fixed_extent(axis); fixed != 0) return {fixed, fixed};
  ExtentRange range{limits.min_extent, limits.max_extent};
  if (limits.multiples.empty() && limits.axes.empty()) return range;
  for (const Operand& parameter : signature.parameters) {
    const Axes* axes = parameter.get<Axes>();
    for (std::size_t i = 0; axes != nullptr && i < axes->size(); ++i) {
      if ((*axes)[i] == axis)
        range = range.narrowed(0, max_index, required_factor(limits, parameter.name, i, axes->size()));
    }
  }
  for (const AxisLimit& limit : limits.axes) {
    if (limit.axis == axis) range = range.narrowed(limit.min, limit.max, limit.multiple_of);
  }
  return range;
}

std::optional<int> place_of(std::string_view axis) {
  int place = 0;
  const auto [end, error] = std::from_chars(axis.data(), axis.data() + axis.size(), place);
  if (error != std::errc{} || end != axis.data() + axis.size()) return std::nullopt;
  return place;
}

std::optional<std::size_t> axis_at(int place, std::size_t rank) {
  const int axis = place < 0 ? place + static_cast<int>(rank) : place;
  if (axis < 0 || axis >= static_cast<int>(rank)) return std::nullopt;
  return static_cast<std::size_t>(axis);
}

const Operand* placed_operand(const Signature& signature) {
  for (const Operand& parameter : signature.parameters) {
    if (parameter.is_tensor() || parameter.kind == Kind::tape)
      return parameter.get<Axes>() ? nullptr : &parameter;
  }
  return nullptr;
}

bool has_axis(const Signature& signature, std::string_view axis) {
  const std::optional<int> place = place_of(axis);
  if (!place) return std::ranges::count(signature.axes, axis) > 0;
  return placed_operand(signature) != nullptr && axis_at(*place, max_rank);
}

bool takes_rank(const Limits& limits, std::string_view argument, std::size_t rank) {
  if ((limits.ranks >> rank & 1U) == 0) return false;
  return std::ranges::all_of(limits.axes, [&](const AxisLimit& limit) {
    const std::optional<int> place = place_of(limit.axis);
    if (!place) return true;
    const std::optional<std::size_t> axis = axis_at(*place, rank);
    return axis && !place_range(limits, argument, *axis, rank).empty();
  });
}

bool places_hold(const Limits& limits, const Shape& shape) {
  return std::ranges::all_of(limits.axes, [&](const AxisLimit& limit) {
    const std::optional<int> place = place_of(limit.axis);
    if (!place) return true;
    const std::optional<std::size_t> axis = axis_at(*place, shape.size());
    return axis && limit_holds(limit, shape[*axis]);
  });
}

void check_axes(const Limits& limits, const Signature& signature) {
  const Operand* placed = placed_operand(signature);
  for (const AxisLimit& limit : limits.axes) {
    if (!has_axis(signature, limit.axis)) throw InputError(unknown_axis(limit.axis, {&signature}));
    if (!place_of(limit.axis) && named_range(limits, signature, limit.axis).empty())
      throw InputError(fmt::format("no extent of {} meets: {}", limit.axis, join(describe(limits), "; ")));
  }
  if (placed == nullptr) return;
  for (std::size_t rank = 0; rank <= max_rank; ++rank) {
    if (limits.axes.empty() || takes_rank(limits, placed->name, rank)) return;
  }
  throw InputError(fmt::format("no shape of {} meets: {}", placed->name, join(describe(limits), "; ")));
}

const FixedArgument* fixed_argument(const Limits& limits, std::string_view name) {
  const auto found = std::ranges::find(limits.fixed, name, &FixedArgument::name);
  return found == limits.fixed.end() ? nullptr : &*found;
}

std::optional<Index> fixed_axis(const Limits& limits, std::string_view name, std::size_t rank) {
  const std::optional<Index> axis = fixed_value<Index>(limits, name);
  if (!axis || !fixed_argument(limits, name)->from_end) return axis;
  return *axis <= rank ? std::optional(rank - *axis) : std::nullopt;
}

std::size_t rank_for_fixed_axes(const Limits& limits, const Operation& operation) {
  Index rank = 0;
  for (const FixedArgument& fixed : limits.fixed) {
    const std::optional<std::size_t> place = operation.find(fixed.name);
    if (place && operation.parameters[*place].kind == Kind::axis)
      rank = std::max(rank, std::get<Index>(fixed.value) + (fixed.from_end ? 0 : 1));
  }
  return std::min<Index>(rank, max_rank);
}

void set_fixed_arguments(const Limits& limits, Call& call) {
  for (const FixedArgument& fixed : limits.fixed) {
    const std::optional<std::size_t> place = parameter_of(fixed, call);
    if (place && !fixed.from_end) {
      call.arguments[*place] = fixed.value;
    } else if (const auto axis = place ? fixed_axis(limits, fixed.name, rank_of_axes(call)) : std::nullopt) {
      call.arguments[*place] = *axis;
    }
  }
}

bool within(const Limits& limits, const Call& call) {
  if (!arranged_within(limits, call)) return false;
  if (takes_any_arguments(limits)) return true;
  if (!call.arrangement.repeats.empty()) return within(limits, whole_outline(call));
  const auto leads = [&](const Tensor& tensor) {
    return (limits.ranks >> tensor.shape.size() & 1U) != 0 && places_hold(limits, tensor.shape);
  };
  const Tensor* first = nullptr;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const Operand& parameter = signature_of(*call.operation).parameters[i];
    if (const auto* tensor = std::get_if<Tensor>(&call.arguments[i])) {
      if (first == nullptr) first = tensor;
      if (!leads(*first) || (limits.same_shape && tensor->shape != first->shape)) return false;
      if (!within(limits, parameter, *tensor)) return false;
      if (!limits.axes.empty() && !names_hold(limits, parameter, tensor->shape)) return false;
    } else if (const auto* tape = std::get_if<Tape>(&call.arguments[i])) {
      for (const Entry& entry : *tape) {
        if (!leads(entry.value) || !within(limits, parameter, entry.value)) return false;
        if (entry.grad && !within(limits, parameter, *entry.grad)) return false;
        if (entry.grad && limits.same_shape && entry.grad->shape != entry.value.shape) return false;
      }
    }
  }
  return other_arguments_hold(limits, call);
}

bool takes_stray_nan(const Operand& parameter) {
  return parameter.is_tensor() && dtype_of(parameter.element.value_or(default_dtype)).has_nan() &&
         parameter.domain && !parameter.domain->has_range() && !parameter.domain->holds(quiet_nan);
}

bool has_stray_nan(const Call& call) {
  for (std::size_t i = 0; is_formula(*call.operation) && i < call.arguments.size(); ++i) {
    if (takes_stray_nan(signature_of(*call.operation).parameters[i]) &&
        std::ranges::any_of(std::get<Tensor>(call.arguments[i]).cells,
                            [](Word word) { return is_nan(word); }))
      return true;
  }
  return false;
}

bool within_domains(const Limits& limits, const Call& call) {
  if (!is_formula(*call.operation)) return true;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const Operand& parameter = signature_of(*call.operation).parameters[i];
    if (!parameter.domain || fixed_argument(limits, parameter.name) != nullptr) continue;
    const auto holds = [domain = *parameter.domain, takes_nan = takes_stray_nan(parameter)](Word word) {
      return domain.holds(word) || (takes_nan && is_nan(word));
    };
    const auto* scalar = std::get_if<Scalar>(&call.arguments[i]);
    if (scalar != nullptr ? !holds(scalar->word)
                          : !std::ranges::all_of(std::get<Tensor>(call.arguments[i]).cells, holds))
      return false;
  }
  return true;
}

Shape smallest_shape(const Limits& limits) {
  std::size_t rank = limits.ranks > 1 ? 1 : 0;
  while (rank > 0 && rank < max_rank && !takes_rank(limits, "", rank)) ++rank;
  Index factor = 1;
  for (const Multiple& multiple : limits.multiples) factor = std::lcm(factor, multiple.factor);
  Shape shape;
  for (std::size_t axis = 0; axis < rank; ++axis)
    shape.push_back(place_range(limits, "", axis, rank).narrowed(0, max_index, factor).least_with_cells());
  return shape;
}

Index largest_argument(const Call& call) {
  Index largest = 0;
  for_each_tensor(
      call, [&](const Tensor& tensor, bool) { largest = std::max<Index>(largest, tensor.cells.size()); });
  return largest;
}

}  // namespace kernlaw
