#include "generators/families/named_axes.hpp"

#include "generators/draw/ranges.hpp"

namespace kernlaw::gen {
namespace {

Value draw_argument(Draw& draw, const Operand& parameter, const AxisExtents& extents) {
  if (parameter.is_tensor())
    return draw.tensor(shape_over(*parameter.get<Axes>(), extents), parameter.is_in_place());
  if (const FixedArgument* fixed = fixed_argument(draw.scope.limits, parameter.name)) return fixed->value;
  if (parameter.kind == Kind::scalar) return Scalar{draw.rate()};
  if (parameter.kind == Kind::flag) return draw.below(2);
  const Index least = parameter.range().least;
  const Index most = std::clamp(draw.scope.limits.max_index, least, parameter.range().most);
  return draw.one_in(2) ? draw.inside(least, most) : std::min(most, least + draw.below(64));
}

/// The budget is shared by all axes, since the work of a call may be the product of them all.
AxisExtents draw_axis_extents(Draw& draw, const Signature& signature) {
  if (draw.target != nullptr) {
    AxisExtents extents;
    for (std::size_t axis = 0; axis < signature.axes.size(); ++axis)
      extents[signature.axes[axis]] = draw.target->extents[axis];
    return extents;
  }
  Axes axes = signature.axes;
  draw.shuffle(axes);
  const Shape drawn = draw.extents(std::min(axes.size(), max_rank), draw.cell_budget());
  AxisExtents extents;
  for (const std::string& axis : signature.axes) {
    const std::size_t place = std::ranges::find(axes, axis) - axes.begin();
    extents[axis] = place < drawn.size() ? drawn[place] : 1;
  }
  if (!axes.empty() && draw.size < Size::large && draw.one_in(12)) extents.at(axes[0]) = 0;
  // A tensor that has an axis twice, as a square matrix does, may be far past the budget.
  for (const auto* operands : {&signature.parameters, &signature.outputs}) {
    for (const Operand& operand : *operands) {
      const Axes* own = operand.get<Axes>();
      while (own != nullptr && cell_count(shape_over(*own, extents)) > 4 * draw.cell_budget()) {
        const auto extent_of = [&](const std::string& axis) { return extents.at(axis); };
        extents.at(*std::ranges::max_element(*own, {}, extent_of)) /= 2;
      }
    }
  }
  return extents;
}

void limit_axis_extents(Draw& draw, const Signature& signature, AxisExtents& extents) {
  std::vector<Index> listed;
  std::vector<ExtentRange> ranges;
  for (const auto& [axis, extent] : extents) {
    listed.push_back(extent);
    ranges.push_back(named_range(draw.scope.limits, signature, axis));
  }
  fit_extents(draw, listed, ranges);
  auto next = listed.begin();
  for (auto& [axis, extent] : extents) extent = *next++;
}

Call draw_by_signature(Draw& draw, const Operation& operation) {
  AxisExtents extents = draw_axis_extents(draw, signature_of(operation));
  limit_axis_extents(draw, signature_of(operation), extents);
  const std::vector<Operand>& parameters = signature_of(operation).parameters;
  Call call{&operation, {}};
  call.arguments.reserve(parameters.size());
  for (const Operand& parameter : parameters)
    call.arguments.push_back(draw_argument(draw, parameter, extents));
  return draw.maybe_aliased(std::move(call));
}

}  // namespace

void require_drawable(const Signature& signature) {
  for (const Operand& parameter : signature.parameters) {
    const Kind kind = parameter.kind;
    if (parameter.get<Axes>() || kind == Kind::count || kind == Kind::flag || kind == Kind::scalar) continue;
    throw InputError(signature.name + " needs a family of cases of its own, since " + parameter.name +
                     " is not a tensor with named axes, an integer, a flag or a scalar");
  }
}

Family signature_calls(const Operation& operation) {
  require_drawable(signature_of(operation));
  return {&operation, [&operation](Draw& draw) { return draw_by_signature(draw, operation); }, Size::large};
}

}  // namespace kernlaw::gen
