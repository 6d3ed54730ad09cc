#include <numeric>

#include "generators/draw/ranges.hpp"
#include "generators/families/tensor.hpp"

namespace kernlaw::gen {
namespace {

/// Another shape with as many cells: the prime factors are dealt out again.
Shape refactored(Draw& draw, const Shape& shape) {
  Index count = cell_count(shape);
  Shape other = Shape::filled(draw.between(count == 1 ? 0 : 1, 5), 1);
  if (count == 0) {
    for (Index& extent : other) extent = draw.below(4);
    other[draw.below(other.size())] = 0;
    return draw.maybe_huge(other);
  }
  for (Index prime = 2; count > 1; prime = prime * prime > count ? count : prime + 1) {
    for (; count % prime == 0; count /= prime) other[draw.below(other.size())] *= prime;
  }
  return other;
}

Shape draw_permutation(Draw& draw, std::size_t rank) {
  Shape perm = Shape::filled(rank, 0);
  std::iota(perm.begin(), perm.end(), Index{0});
  draw.shuffle(perm);
  return perm;
}

Call draw_cat(Draw& draw, const Operation& operation, Shape whole) {
  const Limits& limits = draw.scope.limits;
  const std::size_t rank = whole.size();
  const Index dim = std::min<Index>(fixed_axis(limits, "dim", rank).value_or(draw.below(rank)), rank - 1);
  Index split = draw.one_in(8) && whole[dim] % 2 == 0 ? whole[dim] / 2 : draw.inside(0, whole[dim]);
  if (&operation == &op::cat_backward) {
    split = limited_index(draw, "a_extent", split);
    return make_call(operation, draw.tensor(lengthened(draw, whole, "dz", dim, split)), dim, split);
  }
  Shape a = whole;
  Shape b = whole;
  if (draw.target == nullptr) {
    if (limits.axes.empty() || place_range(limits, "a", dim, rank).holds(split)) a[dim] = split;
    b[dim] -= split;
  } else if (!keeps_one_shape(draw) && !draw.wants(trait::aliased) && draw.one_in(2)) {
    b[dim] = std::max<Index>(split, 1);
  }
  a[dim] = place_range(limits, "a", dim, rank).rounded(a[dim]);
  for (std::size_t axis = 0; axis < rank; ++axis)
    b[axis] = extent_range(limits, "b", axis, rank).rounded(b[axis]);
  Tensor first = draw.tensor(a);
  return draw.maybe_aliased(make_call(operation, std::move(first), draw.tensor(b), dim));
}

/// The shape of the first tensor, which suits the arguments that are fixed.
Shape rearranged_shape(Draw& draw, const Operation& operation) {
  const Limits& limits = draw.scope.limits;
  const std::string_view first = operation.parameters[0].name;
  if (const auto result = fixed_value<Shape>(limits, "shape")) return refactored(draw, *result);
  const std::optional<Shape> perm = fixed_value<Shape>(limits, "perm");
  const std::size_t needed = operation.find("dim") || operation.find("i") ? 1 : 0;
  Shape shape = shape_of_rank(draw, first,
                              perm ? perm->size() : std::max(needed, rank_for_fixed_axes(limits, operation)));
  if (!perm || shape.size() == perm->size()) return draw.maybe_huge(shape);
  while (shape.size() > perm->size()) shape.erase(0);
  return draw.limited(shape, first);
}

Call draw_rearranging(Draw& draw, const Operation& operation) {
  draw.palette = Palette::distinct;
  const Shape shape = rearranged_shape(draw, operation);
  if (operation.find("dim")) return draw_cat(draw, operation, shape);
  Call call = make_call(operation, draw.tensor(shape));
  if (operation.find("shape")) call.arguments.emplace_back(refactored(draw, shape));
  if (operation.find("perm")) call.arguments.emplace_back(draw_permutation(draw, shape.size()));
  if (operation.find("i")) {
    const Index i = draw.below(shape.size());
    call.arguments.emplace_back(i);
    call.arguments.emplace_back(draw.one_in(8) ? i : (i + 1 + draw.below(shape.size() - 1)) % shape.size());
  }
  const std::optional<Shape> perm = fixed_value<Shape>(draw.scope.limits, "perm");
  if (!perm || perm->size() == shape.size()) set_fixed_arguments(draw.scope.limits, call);
  return call;
}

void spoil_permutation(Draw& draw, Shape& perm) {
  const std::size_t rank = perm.size();
  const std::size_t place = draw.below(rank);
  switch (rank == 0 ? 0 : draw.between(rank < max_rank ? 0 : 1, rank > 1 ? 3 : 2)) {
    case 0:
      return perm.push_back(rank);
    case 1:
      return perm.erase(draw.one_in(2) ? place : std::ranges::max_element(perm) - perm.begin());
    case 2:
      perm[place] = draw.axis_past(rank);
      return;
    default:
      perm[place] = perm[(place + 1 + draw.below(rank - 1)) % rank];
  }
}

void spoil_reshape(Draw& draw, Call& call) {
  const Index count = call.tensor("x").cells.size();
  Shape wrong = call.shape();
  while (cell_count(wrong) == count) {
    // Extents whose product is right only once it wraps in 32 or 64 bits.
    wrong = draw.one_in(8)
                ? draw.pick<Shape>(
                      {{65536, 65536}, {65536, 65536, 65536, 65536}, {max_index, max_index, count}, {}})
                : draw.near_miss(call.shape());
  }
  call.get<Shape>("shape") = wrong;
}

void spoil_cat(Draw& draw, Call& call) {
  const Index dim = call.index("dim");
  const Shape right = call.tensor("b").shape;
  for (;;) {
    const Shape wrong = draw.near_miss(draw.one_in(8) ? Shape{} : right);
    Shape others = wrong;
    if (dim < others.size()) others[dim] = right[dim];
    if (others == right || cell_count(wrong) > 4 * std::max(draw.cell_budget(), cell_count(right))) continue;
    call.get<Tensor>("b") = draw.tensor(draw.one_in(8) && right.size() > 1 ? Shape{0} : wrong);
    return;
  }
}

Call draw_invalid_rearranging(Draw& draw, const Operation& operation) {
  Call call = draw_rearranging(draw, operation);
  const Shape shape = std::get<Tensor>(call.arguments[0]).shape;
  if (operation.find("perm")) {
    spoil_permutation(draw, call.get<Shape>("perm"));
  } else if (operation.find("shape")) {
    spoil_reshape(draw, call);
  } else if (&operation == &op::cat && !draw.one_in(3)) {
    spoil_cat(draw, call);
  } else if (&operation == &op::cat_backward && shape[call.index("dim")] < max_index && draw.one_in(2)) {
    call.get<Index>("a_extent") =
        std::max(shape[call.index("dim")] + 1, draw.around(shape[call.index("dim")]));
  } else {
    const bool scalars = draw.one_in(8);
    for (Value& argument : call.arguments) {
      if (scalars && std::holds_alternative<Tensor>(argument)) argument = draw.tensor({});
    }
    const Index missing = draw.axis_past(scalars ? 0 : shape.size());
    const char* spoiled = "dim";
    if (&operation == &op::transpose) spoiled = draw.one_in(2) ? "i" : "j";
    call.get<Index>(spoiled) = missing;
  }
  return call;
}

/// Every list of as many axes as the rank, each below the rank: the permutations and their near misses.
Enumeration small_permutations(const Operation& operation, RunKind run) {
  const std::size_t rank = run == RunKind::ordinary ? 3 : 4;
  const Index extent = run == RunKind::ordinary ? 2 : 3;
  const auto at = [=, &operation](Index number) -> std::optional<Call> {
    Digits digits(number);
    const Shape shape = digits.shape(rank, extent);
    Shape perm;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const Index digit = digits.next(rank);
      if (axis < shape.size()) perm.push_back(digit);
      if (axis >= shape.size() && digit != 0) return std::nullopt;
    }
    return make_call(operation, counting(shape), perm);
  };
  return {Digits::shape_count(rank, extent) * cell_count(Shape::filled(rank, rank)), at,
          "lists of axes for shapes of " + Digits::shapes_in_words(rank, extent)};
}

Family family_of(const Operation& operation, Call (*drawer)(Draw&, const Operation&), Size largest) {
  Family family{&operation, [=, &operation](Draw& draw) { return drawer(draw, operation); }, largest};
  if (operation.find("perm"))
    family.enumerate = [&operation](RunKind run) { return small_permutations(operation, run); };
  return family;
}

}  // namespace

Family rearranging_calls(const Operation& operation) {
  return family_of(operation, draw_rearranging, Size::large);
}
Family invalid_rearranging_calls(const Operation& operation) {
  return family_of(operation, draw_invalid_rearranging, Size::small);
}

}  // namespace kernlaw::gen
