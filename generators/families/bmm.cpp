#include "core/layout.hpp"
#include "generators/draw/ranges.hpp"
#include "generators/families/tensor.hpp"

namespace kernlaw::gen {
namespace {

/// Extents are drawn in the order of bmm's axes: batch, n, k and m. This gives the place among them of each
/// axis of an operand. A family looks them up once, since names are slow beside a small case.
Shape places_of(const Operand& operand) {
  const Axes& all = signature_of(op::bmm).axes;
  Shape places;
  for (const std::string& axis : *operand.get<Axes>())
    places.push_back(std::ranges::find(all, axis) - all.begin());
  return places;
}

using OperandPlaces = std::array<Shape, 2>;

Shape operand_shape(const Shape& extents, const Shape& places) {
  return {extents[places[0]], extents[places[1]], extents[places[2]]};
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
  const Signature& bmm = signature_of(op::bmm);
  for (const Operand& matrices : {bmm.parameters[0], bmm.parameters[1], bmm.outputs[0]}) {
    const Shape places = places_of(matrices);
    if (std::ranges::count(places, long_axis) > 0)
      most = std::min(most, cells / cell_count(operand_shape(extents, places)));
  }
  extents[long_axis] = most / 2 + 1 + draw.below(most / 4);
  return extents;
}

Shape draw_extents(Draw& draw) {
  // Here the budget counts multiplications, of which there are more than cells.
  const Index cells = draw.cell_budget();
  if (draw.size == Size::large && draw.one_in(4)) return tile_sized_extents(draw, cells);
  if (draw.size >= Size::large && draw.is_skinny()) return draw.extents(4, cells);
  Index work = cells;
  if (draw.size == Size::small) {
    work *= 2;
  } else if (draw.size == Size::large || draw.one_in(3)) {
    work *= 8;
  }
  if (draw.size == Size::small || draw.one_in(4)) return draw.extents(4, work);
  const Index batch = draw.pick<Index>({1, 1, 2, 3});
  Shape extents = draw.extents(3, work / batch);
  extents.insert(0, batch);
  return extents;
}

Shape product_extents(Draw& draw, const Operation& operation) {
  const Signature& signature = signature_of(operation);
  const Axes& axes = signature_of(op::bmm).axes;
  if (draw.target != nullptr) {
    // A target has the axes in the order of the operation's own signature.
    AxisExtents planned;
    set_extents(planned, signature.axes, draw.target->shape());
    return limited_axes(draw, signature, axes, shape_over(axes, planned));
  }
  Shape extents = draw_extents(draw);
  if (draw.size < Size::large && draw.one_in(12)) extents[draw.below(4)] = 0;
  if (draw.size == Size::small && draw.one_in(12)) extents = {extents[0], extents[3], extents[3], extents[3]};
  extents = limited_axes(draw, signature, axes, extents);
  return extents[0] == 0 ? limited_axes(draw, signature, axes, draw.maybe_huge(extents)) : extents;
}

Call draw_product(Draw& draw, const Operation& operation, const OperandPlaces& places) {
  const Shape extents = product_extents(draw, operation);
  Tensor first = draw.tensor(operand_shape(extents, places[0]));
  return draw.maybe_aliased(
      make_call(operation, std::move(first), draw.tensor(operand_shape(extents, places[1]))));
}

Call draw_invalid_product(Draw& draw, const Operation& operation, const OperandPlaces& places) {
  Call call = draw_product(draw, operation, places);
  const std::size_t which = draw.below(2);
  Shape shape = std::get<Tensor>(call.arguments[which]).shape;
  const bool keeps_axes = !draw.scope.limits.axes.empty() && cell_count(shape) > 0;
  for (Index& extent : shape) extent = keeps_axes ? extent : std::min<Index>(extent, 64);
  const std::size_t summed = std::ranges::count(places[1 - which], places[which][1]) > 0 ? 1 : 2;
  if (draw.one_in(4)) {
    if (draw.one_in(2)) {
      shape.erase(0);
    } else {
      shape.insert(0, 1);
    }
  } else {
    // An extent of 1 is the one that a broadcasting product would take.
    const std::size_t axis = draw.one_in(3) ? 0 : summed;
    const Index right = std::get<Tensor>(call.arguments[which]).shape[axis];
    shape[axis] = right != 1 && draw.one_in(3) ? 1 : shape[axis] + 1;
    if (shape[axis] == right) ++shape[axis];
    if (keeps_axes) {
      const Signature& signature = signature_of(operation);
      const std::string& name = signature.parameters[which].get<Axes>()->at(axis);
      const ExtentRange range = named_range(draw.scope.limits, signature, name);
      if (range.least < range.most)
        shape[axis] = right == range.most ? right - range.factor : right + range.factor;
    }
  }
  if (!keeps_axes && cell_count(shape) > 1 << 16) shape = {};
  call.arguments[which] = draw.tensor(shape);
  untie(std::get<Tensor>(call.arguments[1]).layout);
  return call;
}

Family product_family(const Operation& operation, decltype(draw_product)* drawer, Size largest) {
  const std::vector<Operand>& operands = signature_of(operation).parameters;
  const OperandPlaces places{places_of(operands[0]), places_of(operands[1])};
  return {&operation, [=, &operation](Draw& draw) { return drawer(draw, operation, places); }, largest};
}

}  // namespace

Family bmm_calls(const Operation& operation) { return product_family(operation, draw_product, Size::large); }

Family invalid_bmm_calls(const Operation& operation) {
  return product_family(operation, draw_invalid_product, Size::small);
}

}  // namespace kernlaw::gen
