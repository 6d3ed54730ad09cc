#include "core/layout.hpp"
#include "generators/draw/ranges.hpp"
#include "generators/families/sgd.hpp"
#include "generators/families/tensor.hpp"

namespace kernlaw::gen {
namespace {

/// `make` gives a tensor of a shape, and is told whether it will be written.
template <class Make>
Call broadcasting_call(const Operation& operation, const Shape& a, const Shape& b, Make make) {
  Call call{&operation, {}};
  call.arguments.reserve(operation.parameters.size());
  const auto add = [&](const Shape& shape, bool written) {
    call.arguments.emplace_back(make(shape, written));
  };
  const bool has_gradients = operation.find("ga").has_value();
  if (has_gradients) add(common_shape(a, b), false);
  add(a, false);
  add(b, &operation == &op::sum_to);
  if (has_gradients) {
    add(a, true);
    add(b, true);
  }
  return call;
}

Call draw_call(Draw& draw, const Operation& operation, const Shape& a, const Shape& b) {
  return draw.maybe_aliased(broadcasting_call(
      operation, a, b, [&](const Shape& shape, bool written) { return draw.tensor(shape, written); }));
}

Call draw_broadcasting(Draw& draw, const Operation& operation) {
  const Shape drawn = draw.shape(operation.parameters[0].name);
  const Shape whole = draw.maybe_huge(drawn);
  if (whole != drawn) return draw_call(draw, operation, whole, draw.one_in(2) ? whole : Shape{});
  if (draw.opens_with_one_view() ||
      (keeps_one_shape(draw) && (&operation != &op::sum_to || draw.target->sums_nothing)))
    return draw_call(draw, operation, whole, whole);
  Shape a = whole;
  Shape b = draw.broadcastable(whole);
  if (&operation == &op::sum_to) return draw_call(draw, operation, a, b);
  if (draw.one_in(3) && !draw.scope.limits.same_shape && draw.target == nullptr) {
    // Each is broadcast along some axes of the other.
    for (std::size_t back = 1; back <= b.size(); ++back) {
      if (b[b.size() - back] != 1 && draw.one_in(2)) a[a.size() - back] = 1;
    }
  }
  if (draw.one_in(2)) std::swap(a, b);
  if (!operation.find("dz") && !places_hold(draw.scope.limits, a))
    return draw_call(draw, operation, whole, a);
  return draw_call(draw, operation, a, b);
}

Call draw_invalid_broadcasting(Draw& draw, const Operation& operation) {
  const bool has_gradients = operation.find("ga").has_value();
  if (has_gradients && !draw.one_in(3)) {
    Call call = draw_broadcasting(draw, operation);
    const char* name = draw.pick({"dz", "ga", "gb"});
    Shape shape = call.tensor(name).shape;
    const Index most_cells = 4 * std::max(draw.cell_budget(), cell_count(shape));
    while (shape == call.tensor(name).shape || cell_count(shape) > most_cells)
      shape = draw.near_miss(draw.one_in(8) ? Shape{} : call.tensor(name).shape);
    call.get<Tensor>(name) = draw.tensor(shape, true);
    untie(call.get<Tensor>("a").layout);
    return call;
  }
  auto [a, b] = clashing_shapes(draw, operation.parameters[0].name);
  if (&operation == &op::sum_to && draw.one_in(3) && a.size() < max_rank) {
    b = a;
    b.insert(0, draw.between(1, 2));  // They broadcast, but the wrong way round.
  }
  Call call = draw_call(draw, operation, a, b);
  // A second fault shows the order of the checks.
  if (has_gradients && draw.one_in(3))
    call.get<Tensor>(draw.pick({"ga", "gb"})) = draw.tensor(draw.near_miss(a), true);
  return call;
}

std::function<Enumeration(RunKind)> small_pairs(const Operation& operation) {
  return [&operation](RunKind run) {
    const std::size_t rank = run == RunKind::ordinary ? 2 : 4;
    const Index extent = run == RunKind::ordinary ? 2 : 3;
    const auto at = [=, &operation](Index number) {
      Digits digits(number);
      const Shape a = digits.shape(rank, extent);
      const Shape b = digits.shape(rank, extent);
      Index first = 1;
      return broadcasting_call(operation, a, b,
                               [&](const Shape& shape, bool) { return counting(shape, first += 100); });
    };
    const Index shapes = Digits::shape_count(rank, extent);
    return Enumeration{shapes * shapes, at, "pairs of shapes of " + Digits::shapes_in_words(rank, extent)};
  };
}

}  // namespace

Family broadcasting_calls(const Operation& operation) {
  Family family{&operation, [&operation](Draw& draw) { return draw_broadcasting(draw, operation); },
                Size::large, small_pairs(operation)};
  if (operation.parameters.size() == 2)
    family.of_pair = [&operation](Tensor a, Tensor b) {
      return make_call(operation, std::move(a), std::move(b));
    };
  return family;
}

Family invalid_broadcasting_calls(const Operation& operation) {
  return {&operation, [&operation](Draw& draw) { return draw_invalid_broadcasting(draw, operation); },
          Size::small, small_pairs(operation)};
}

}  // namespace kernlaw::gen
