#include "generators/draw/ranges.hpp"
#include "generators/families/tensor.hpp"

namespace kernlaw::gen {
namespace {

/// Either side of a row, of a few rows, and of the plane.
Index draw_group(Draw& draw, Index rows, Index columns) {
  const Index near =
      draw.pick<Index>({columns, columns, 2 * columns, 3 * columns, rows * columns, columns / 2});
  const Index group = draw.one_in(2) ? near + draw.below(3) - 1
                                     : draw.pick<Index>({1, 2, 3, 8, 256, 256, draw.around(columns)});
  return std::clamp<Index>(group, 1, max_index);
}

Shape draw_bias_shape(Draw& draw) {
  const Signature& signature = signature_of(op::conv_bias_backward);
  if (draw.target != nullptr) return limited_axes(draw, signature, signature.axes, draw.target->shape());
  Shape shape = draw.extents(4, draw.cell_budget());
  // Kernels pick a path by the number of channels, so medium cases go through them all in turn.
  if (draw.size == Size::medium && draw.turn % 2 == 0) {
    const Index channels = 1 + draw.turn / 2 % 96;
    shape = draw.extents(3, draw.cell_budget() / 2 / channels);
    shape.insert(1, channels);
  }
  if (draw.size < Size::large && draw.one_in(10)) shape[draw.below(4)] = 0;
  shape = limited_axes(draw, signature, signature.axes, shape);
  const Index channels = shape[1];
  shape = draw.maybe_huge(shape);
  shape[1] = channels;
  return limited_axes(draw, signature, signature.axes, shape);
}

Call draw_bias(Draw& draw) {
  const Shape shape = draw_bias_shape(draw);
  Tensor d = draw.tensor(shape);
  const Index group = limited_index(draw, "group", draw_group(draw, shape[2], shape[3]));
  return make_call(op::conv_bias_backward, std::move(d), group);
}

Call draw_invalid_bias(Draw& draw) {
  Call call = draw_bias(draw);
  const Index way = draw.below(5);
  if (way < 3) call.arguments[0] = draw.tensor(draw.extents(draw.pick<std::size_t>({0, 1, 2, 3, 3, 5}), 64));
  if (way >= 2) call.arguments[1] = Index{0};
  return call;
}

Call draw_written(Draw& draw) {
  Call bias = draw_bias(draw);
  const Index channels = bias.tensor("d").shape[1];
  const Index index = draw.one_in(2) ? 0 : draw.inside(0, channels);
  const Index remaining = draw.one_in(2) ? channels - index : draw.inside(0, channels - index);
  const Index position = draw.below(4);
  const Tensor result = draw.tensor({position + remaining + draw.below(4)}, true);
  return make_call(op::bias_written, std::move(bias.arguments[0]), result, bias.index("group"), remaining,
                   index, position, draw.one_in(2) ? Index{0} : draw.between(1, 9));
}

Call draw_ranges(Draw& draw) {
  const Index rows = draw.below(draw.one_in(4) ? 40 : 8);
  const Index columns = draw.one_in(16) ? draw.around(600) : draw.below(draw.one_in(4) ? 40 : 8);
  return make_call(op::bias_ranges, rows, columns, std::max(draw_group(draw, rows, columns), columns / 8));
}

Enumeration small_planes(RunKind run) {
  const Index side = run == RunKind::ordinary ? 6 : 25;
  const Index groups = run == RunKind::ordinary ? 12 : 64;
  const auto at = [=](Index number) {
    return make_call(op::bias_ranges, number % side, number / side % side, 1 + number / side / side);
  };
  return {side * side * groups, at,
          "planes with sides up to " + std::to_string(side - 1) + ", groups up to " + std::to_string(groups)};
}

}  // namespace

Family bias_calls() { return {&op::conv_bias_backward, draw_bias, Size::large}; }
Family invalid_bias_calls() { return {&op::conv_bias_backward, draw_invalid_bias}; }
Family bias_written_calls() { return {&op::bias_written, draw_written, Size::large}; }
Family bias_range_calls() { return {&op::bias_ranges, draw_ranges, Size::small, small_planes}; }

}  // namespace kernlaw::gen
