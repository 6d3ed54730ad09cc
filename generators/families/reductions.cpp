#include "generators/draw/ranges.hpp"
#include "generators/families/tensor.hpp"

namespace kernlaw::gen {
namespace {

Index draw_axis(Draw& draw, const Shape& shape) {
  if (const auto fixed = fixed_axis(draw.scope.limits, "axis", shape.size())) return *fixed;
  if (draw.target != nullptr && !shape.empty()) return draw.turn % shape.size();
  if (shape.empty() || (draw.size < Size::large && draw.one_in(12))) return draw.axis_past(shape.size());
  // Long chains of additions are where sums go wrong.
  if (draw.size != Size::small && !draw.one_in(3)) return std::ranges::max_element(shape) - shape.begin();
  return draw.below(shape.size());
}

Call draw_reduction(Draw& draw, const Operation& operation) {
  const bool backward = operation.find("dy").has_value();
  if (&operation == &op::sum_axis_backward || &operation == &op::sum_all_backward)
    draw.palette = Palette::distinct;
  const Limits& limits = draw.scope.limits;
  const bool has_axis = operation.find("axis").has_value();
  Shape shape = shape_of_rank(draw, backward ? "shape" : "x", rank_for_fixed_axes(limits, operation));
  // Limits on axes apply to the gradient, which lacks the axis that was summed over.
  const bool gains_axis = backward && has_axis && !limits.axes.empty() && shape.size() < max_rank;
  if (gains_axis) shape.push_back(1);
  const std::optional<Shape> fixed_shape = fixed_value<Shape>(limits, "shape");
  const Index axis = draw_axis(draw, fixed_shape.value_or(shape));
  if (gains_axis) shape.erase(shape.size() - 1);
  if (gains_axis && axis <= shape.size()) shape.insert(axis, draw.between(1, 5));
  // The other extents may be huge only if the result is empty too.
  if (!has_axis || axis >= shape.size() || shape[axis] != 0) shape = draw.maybe_huge(shape);
  shape = fixed_shape.value_or(shape);
  Call call = backward ? make_call(operation, Tensor{}, shape) : make_call(operation, draw.tensor(shape));
  if (has_axis) call.arguments.emplace_back(axis);
  if (operation.find("keepdim"))
    call.arguments.emplace_back(fixed_value<Index>(limits, "keepdim").value_or(draw.below(2)));
  if (!backward) return call;
  const auto* rule = signature_of(operation).parameters[0].get<ShapeRule>();
  call.arguments[0] = draw.tensor(rule != nullptr ? (*rule)(call) : Shape{});
  return call;
}

Call draw_invalid_reduction(Draw& draw, const Operation& operation) {
  Call call = draw_reduction(draw, operation);
  const Shape right = call.tensor("dy").shape;
  Shape kept = call.shape();
  if (operation.find("axis") && call.index("axis") < kept.size()) kept[call.index("axis")] = 1;
  Shape wrong = right;
  while (wrong == right || cell_count(wrong) > 4 * std::max(draw.cell_budget(), cell_count(right))) {
    wrong = draw.one_in(4) ? kept : draw.near_miss(draw.one_in(8) ? Shape{} : right);
  }
  call.arguments[0] = draw.tensor(wrong);
  return call;
}

}  // namespace

Family reduction_calls(const Operation& operation) {
  return {&operation, [&operation](Draw& draw) { return draw_reduction(draw, operation); }, Size::large};
}

Family invalid_reduction_calls(const Operation& operation) {
  return {&operation, [&operation](Draw& draw) { return draw_invalid_reduction(draw, operation); }};
}

}  // namespace kernlaw::gen
