#include "generators/tensor.hpp"

namespace kernlaw::gen {
namespace {

/// Which of batch, n, k and m each axis of an operand is.
using Axes = std::array<std::size_t, 3>;

Axes axes_of(std::string_view argument) {
  return argument == "x" ? Axes{0, 1, 2} : argument == "y" ? Axes{0, 2, 3} : Axes{0, 1, 3};
}

Shape operand_shape(const Shape& extents, std::string_view argument) {
  const Axes axes = axes_of(argument);
  return {extents[axes[0]], extents[axes[1]], extents[axes[2]]};
}

/// Sides of about one tile, in a call that a single long axis makes large enough for threads to share.
Shape tile_sized_extents(Draw& draw, Index cells) {
  const Index tile = draw.pick<Index>({8, 16, 16, 32});
  Shape extents{draw.pick<Index>({1, 1, 2, 3})};
  while (extents.size() < 4)
    extents.push_back(draw.one_in(4) ? draw.between(2, tile) : tile + draw.pick<Index>({0, 1, 2, 2}) - 1);
  const std::size_t long_axis = draw.below(4);
  extents[long_axis] = 1;
  Index most = 8 * cells / cell_count(extents);
  for (const std::string_view argument : {"x", "y", "dz"}) {
    if (std::ranges::count(axes_of(argument), long_axis) > 0)
      most = std::min(most, cells / cell_count(operand_shape(extents, argument)));
  }
  extents[long_axis] = most / 2 + 1 + draw.below(most / 4);
  return extents;
}

Shape draw_extents(Draw& draw) {
  // Here the budget counts multiplications, of which there are more than cells.
  const Index cells = draw.cell_budget();
  if (draw.size == Size::large && draw.one_in(4)) return tile_sized_extents(draw, cells);
  if (draw.size >= Size::large && draw.is_skinny()) return draw.extents(4, cells);
  const Index work = cells * (draw.size == Size::small                     ? 2
                              : draw.size == Size::large || draw.one_in(3) ? 8
                                                                           : 1);
  if (draw.size == Size::small || draw.one_in(4)) return draw.extents(4, work);
  const Index batch = draw.pick<Index>({1, 1, 2, 3});
  Shape extents = draw.extents(3, work / batch);
  extents.insert(0, batch);
  return extents;
}

Call draw_valid(Draw& draw, const Operation& operation) {
  Shape extents = draw_extents(draw);
  if (draw.size < Size::large && draw.one_in(12)) extents[draw.below(4)] = 0;
  if (draw.size == Size::small && draw.one_in(12)) extents[1] = extents[2] = extents[3];
  if (extents[0] == 0) extents = draw.maybe_huge(extents);
  for (const Parameter& parameter : operation.parameters) {
    const Shape limited = draw.limited(operand_shape(extents, parameter.name), parameter.name);
    for (std::size_t axis = 0; axis < 3; ++axis) extents[axes_of(parameter.name)[axis]] = limited[axis];
  }
  Call call{&operation, {}};
  call.arguments.reserve(operation.parameters.size());
  for (const Parameter& parameter : operation.parameters)
    call.arguments.emplace_back(draw.tensor(operand_shape(extents, parameter.name)));
  return draw.maybe_aliased(std::move(call));
}

Call draw_invalid(Draw& draw, const Operation& operation) {
  Call call = draw_valid(draw, operation);
  const std::size_t which = draw.below(2);
  Shape shape = std::get<Tensor>(call.arguments[which]).shape;
  for (Index& extent : shape) extent = std::min<Index>(extent, 64);
  const Axes own = axes_of(operation.parameters[which].name);
  const Axes other = axes_of(operation.parameters[1 - which].name);
  const std::size_t summed = std::ranges::count(other, own[1]) > 0 ? 1 : 2;
  if (draw.one_in(4)) {
    draw.one_in(2) ? shape.erase(0) : shape.insert(0, 1);
  } else {
    // An extent of 1 is the one that a broadcasting product would take.
    const std::size_t axis = draw.one_in(3) ? 0 : summed;
    const Index right = std::get<Tensor>(call.arguments[which]).shape[axis];
    shape[axis] = right != 1 && draw.one_in(3) ? 1 : shape[axis] + 1;
    if (shape[axis] == right) ++shape[axis];
  }
  if (cell_count(shape) > 1 << 16) shape = {};
  call.arguments[which] = draw.tensor(shape);
  std::get<Tensor>(call.arguments[1]).layout.same_as_previous = false;
  return call;
}

}  // namespace

Family bmm_calls(const Operation& operation) {
  return {&operation, [&operation](Draw& draw) { return draw_valid(draw, operation); }, Size::large};
}

Family invalid_bmm_calls(const Operation& operation) {
  return {&operation, [&operation](Draw& draw) { return draw_invalid(draw, operation); }};
}

}  // namespace kernlaw::gen
