#include "generators/shrink.hpp"
#include "generators/tensor.hpp"

namespace kernlaw::gen {
namespace {

Index draw_axis(Draw& draw, const Shape& shape) {
  if (shape.empty() || (draw.size < Size::large && draw.one_in(12))) return draw.axis_past(shape.size());
  // Long chains of additions are where sums go wrong.
  if (draw.size != Size::small && !draw.one_in(3)) return std::ranges::max_element(shape) - shape.begin();
  return draw.below(shape.size());
}

Call draw_valid(Draw& draw, const Operation& operation) {
  const bool backward = operation.find("dy").has_value();
  if (&operation == &op::sum_axis_backward || &operation == &op::sum_all_backward)
    draw.palette = Palette::distinct;
  Shape shape = draw.shape(backward ? "shape" : "x");
  const Index axis = draw_axis(draw, shape);
  const bool has_axis = operation.find("axis").has_value();
  // The other extents may be huge only if the result is empty too.
  if (!has_axis || axis >= shape.size() || shape[axis] != 0) shape = draw.maybe_huge(shape);
  Call call = backward ? make_call(operation, Tensor{}, shape) : make_call(operation, draw.tensor(shape));
  if (has_axis) call.arguments.emplace_back(axis);
  if (operation.find("keepdim")) call.arguments.emplace_back(draw.below(2));
  if (backward) call.arguments[0] = draw.tensor(has_axis ? dependent_of(operation)->shape(call) : Shape{});
  return call;
}

Call draw_invalid(Draw& draw, const Operation& operation) {
  Call call = draw_valid(draw, operation);
  const Shape right = call.tensor("dy").shape;
  Shape kept = call.shape();
  if (operation.find("axis") && call.index("axis") < kept.size()) kept[call.index("axis")] = 1;
  Shape wrong = right;
  while (wrong == right || cell_count(wrong) > 4 * draw.cell_budget()) {
    wrong = draw.one_in(4) ? kept : draw.near_miss(draw.one_in(8) ? Shape{} : right);
  }
  call.arguments[0] = draw.tensor(wrong);
  return call;
}

}  // namespace

Family reduction_calls(const Operation& operation) {
  return {&operation, [&operation](Draw& draw) { return draw_valid(draw, operation); }, Size::large};
}

Family invalid_reduction_calls(const Operation& operation) {
  return {&operation, [&operation](Draw& draw) { return draw_invalid(draw, operation); }};
}

}  // namespace kernlaw::gen
