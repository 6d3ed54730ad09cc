#include "generators/families/slice.hpp"

#include "generators/draw/ranges.hpp"

namespace kernlaw::gen {
namespace {

/// What slice, narrow and select have in common. For narrow, stop is start + length.
struct Request {
  Shape shape;
  Index dim = 0;
  Index start = 0;
  Index stop = 0;
  Index step = 1;
};

bool takes_step(const Operation& operation) { return operation.find("step").has_value(); }
bool takes_index(const Operation& operation) { return operation.find("index").has_value(); }

/// A planned case keeps most of its tensor, and loses a few rows only of a long axis.
void draw_planned_range(Draw& draw, Request& request, Index extent) {
  const Index most_lost = std::min<Index>(extent / 8, 2);
  request.start = draw.between(0, most_lost);
  request.stop = extent - draw.between(0, most_lost);
}

void draw_range(Draw& draw, Request& request, Index extent) {
  if (draw.target != nullptr) {
    draw_planned_range(draw, request, extent);
    request.step = draw.pick<Index>({1, 1, 1, 2});
    return;
  }
  // A large case is wasted on a slice that keeps nothing.
  if (draw.size >= Size::large || draw.one_in(3)) {
    request.start = draw.below(std::min<Index>(extent, 3));
    request.stop = draw.one_in(2) ? draw.pick<Index>({extent, max_index})
                                  : extent - draw.below(std::min<Index>(extent, 3));
  } else {
    request.start = draw.around(extent);
    request.stop = draw.around(extent);
    if (request.start > request.stop && draw.one_in(2)) std::swap(request.start, request.stop);
  }
  if (draw.opening.value_or(0) % 10 == 9) {
    // The length of such a slice wraps if it is rounded up in 32 bits.
    request = {request.shape, request.dim, 0, extent, max_index};
    return;
  }
  const bool everyday = draw.size >= Size::large || !draw.one_in(3);
  request.step = everyday ? draw.pick<Index>({1, 1, 2, 2, 3}) : std::max<Index>(1, draw.around(extent));
}

Request draw_request(Draw& draw, const Operation& operation, Shape shape, Want want) {
  Request request{shape, draw.below(shape.size())};
  request.dim = fixed_axis(draw.scope.limits, "dim", shape.size()).value_or(request.dim);
  if (want == Want::bad_axis) request.dim = draw.axis_past(shape.size());
  const bool has_axis = request.dim < shape.size();
  if (has_axis && takes_index(operation) && want != Want::bad_range && shape[request.dim] == 0) {
    shape[request.dim] = 1;
    if (cell_count(shape) > draw.cell_budget()) shape = Shape::filled(shape.size(), 1);
    request.shape = shape;
  }
  const Index extent = has_axis ? shape[request.dim] : 2;
  if (takes_step(operation)) {
    draw_range(draw, request, extent);
    if (want == Want::bad_step || (want == Want::bad_axis && draw.one_in(4))) request.step = 0;
  } else if (want == Want::bad_range || (want == Want::bad_axis && draw.one_in(4))) {
    const bool backward = operation.find("dy").has_value();
    request.start = draw.around(extent);
    Index length = 1;
    if (!takes_index(operation)) length = backward ? draw.below(4) : draw.around(extent);
    // A sum that is back in range once it wraps in 32 bits.
    if (length > 0 && draw.one_in(8))
      request.start = std::min(max_index, max_index + 1 - length + draw.below(extent + 1));
    if (request.start + length <= extent) {
      length = std::min(length, extent);
      request.start = extent - length + 1;
      if (request.start > max_index) {
        request.start = max_index;
        length = 1;
      }
    }
    request.stop = request.start + length;
  } else if (takes_index(operation)) {
    request.start = draw.inside(0, extent - 1);
    request.stop = request.start + 1;
  } else if (draw.target != nullptr) {
    draw_planned_range(draw, request, extent);
  } else {
    request.start =
        draw.size >= Size::large ? draw.below(std::min<Index>(extent, 3)) : draw.inside(0, extent);
    request.stop = draw.size >= Size::large ? extent - draw.below(2) : draw.inside(request.start, extent);
  }
  return request;
}

/// Gives a valid request the positions and counts that the limits fix or bound, and keeps it valid.
void limit_request(Draw& draw, const Operation& operation, Request& request) {
  const Limits& limits = draw.scope.limits;
  if (limits.fixed.empty() && limits.max_index == max_index) return;
  const Index drawn_length = request.stop - request.start;
  request.start = limited_index(draw, takes_index(operation) ? "index" : "start", request.start);
  if (takes_step(operation)) {
    request.stop = limited_index(draw, "stop", request.stop);
    request.step = limited_index(draw, "step", request.step);
    if (!fixed_argument(limits, "start")) return;
    request.shape = lengthened(draw, request.shape, "x", request.dim, request.start + draw.below(3));
    if (request.stop < request.start)
      request.stop = limited_index(draw, "stop", request.start + request.stop);
    return;
  }
  const Index extent = request.shape[request.dim];
  Index length = takes_index(operation) ? 1 : limited_index(draw, "length", drawn_length);
  if (!fixed_argument(limits, "start") && !takes_index(operation))
    request.start = std::min(request.start, std::max(extent, length) - length);
  request.shape = lengthened(draw, request.shape, "x", request.dim, request.start + length);
  const Index rows_left = std::max(request.shape[request.dim], request.start) - request.start;
  if (!takes_index(operation)) length = std::min(length, rows_left);
  // Where the axis cannot be that long, the request is left valid, and outside the limits.
  request.start = std::min(request.start, request.shape[request.dim] - length);
  request.stop = request.start + length;
}

/// Limits on axes apply to the gradient, so the request gets a shape that has this gradient.
void request_for_gradient(Draw& draw, const Operation& operation, Request& request, const Shape& gradient) {
  request.shape = gradient;
  if (takes_index(operation)) {
    request.dim = fixed_axis(draw.scope.limits, "dim", gradient.size() + 1).value_or(request.dim);
    request.start = limited_index(draw, "index", draw.below(4));
    request.shape.insert(request.dim, std::min(max_index, request.start + draw.between(1, 2)));
    return;
  }
  request.start = limited_index(draw, "start", draw.below(3));
  request.step = takes_step(operation) ? limited_index(draw, "step", draw.between(1, 3)) : 1;
  request.stop = std::min(max_index, request.start + gradient[request.dim] * request.step);
  request.shape[request.dim] = std::min(max_index, request.stop + draw.below(3));
}

Shape gradient_shape(const Operation& operation, const Request& request) {
  Shape shape = request.shape;
  if (request.dim >= shape.size()) return shape;
  if (takes_index(operation)) {
    shape.erase(request.dim);
  } else {
    shape[request.dim] = takes_step(operation)
                             ? sliced_extent(shape[request.dim], request.start, request.stop, request.step)
                             : request.stop - request.start;
  }
  return shape;
}

Value requested(const Request& request, std::string_view parameter) {
  if (parameter == "shape") return request.shape;
  if (parameter == "dim") return request.dim;
  if (parameter == "stop") return request.stop;
  if (parameter == "step") return request.step;
  if (parameter == "length" || parameter == "other") return request.stop - request.start;
  return request.start;
}

Call slicing_call(const Operation& operation, Value first, const Request& request) {
  Call call{&operation, {}};
  call.arguments.reserve(operation.parameters.size());
  call.arguments.emplace_back(std::move(first));
  for (std::size_t i = 1; i < operation.parameters.size(); ++i)
    call.arguments.push_back(requested(request, operation.parameters[i].name));
  return call;
}

Want one_way(Draw& draw, const Operation& operation, Want want) {
  if (want != Want::invalid) return want;
  if (operation.find("dy") && draw.one_in(2)) return Want::bad_shape;
  if (draw.one_in(2)) return Want::bad_axis;
  return takes_step(operation) ? Want::bad_step : Want::bad_range;
}

Call draw_slice(Draw& draw, const Operation& operation, Want want) {
  draw.palette = Palette::distinct;
  const bool backward = operation.find("dy").has_value();
  want = one_way(draw, operation, want);
  const Limits& limits = draw.scope.limits;
  const std::size_t least_rank = std::max<std::size_t>(1, rank_for_fixed_axes(limits, operation));
  Shape shape = shape_of_rank(draw, backward ? "dy" : "x", want == Want::bad_axis ? 0 : least_rank);
  if (want == Want::valid || !backward) shape = draw.maybe_huge(shape);
  const std::optional<Shape> fixed_shape = fixed_value<Shape>(limits, "shape");
  if (fixed_shape && fixed_shape->size() >= least_rank) shape = *fixed_shape;
  Request request = draw_request(draw, operation, shape, want);
  if ((want == Want::valid || want == Want::bad_shape) && request.dim < shape.size()) {
    limit_request(draw, operation, request);
    const bool can_grow = !fixed_shape && shape.size() < max_rank && cell_count(shape) > 0;
    if (backward && !limits.axes.empty() && can_grow) request_for_gradient(draw, operation, request, shape);
  }
  // A result of rank 0 often has a path of its own, and its one cell would seldom be an edge value.
  if (!backward && takes_index(operation) && request.shape.size() == 1)
    draw.palette = draw.pick({Palette::distinct, Palette::distinct, Palette::edges, Palette::zeros});
  if (!backward) return slicing_call(operation, draw.tensor(request.shape), request);

  const Shape right = gradient_shape(operation, request);
  Shape given = right;
  // A second fault shows the order of the checks.
  const bool is_misshapen = want == Want::bad_shape || (want != Want::valid && draw.one_in(4));
  while (is_misshapen) {
    given = draw.near_miss(right);
    // narrow_backward reads its length from the gradient, so that extent alone is never a mismatch.
    Shape others = given;
    if (&operation == &op::narrow_backward && request.dim < std::min(given.size(), right.size()))
      others[request.dim] = right[request.dim];
    if (others == right) continue;
    if (want == Want::bad_shape || &operation != &op::narrow_backward || request.dim >= right.size() ||
        (given.size() > request.dim && given[request.dim] == right[request.dim]))
      break;
  }
  return slicing_call(operation, draw.tensor(given), request);
}

Enumeration small_slices(const Operation& operation, RunKind run) {
  const std::size_t rank = run == RunKind::ordinary ? 1 : 3;
  const Index extent = run == RunKind::ordinary ? 3 : 4;
  const Index places = extent + 2;
  const Index stops = takes_index(operation) ? 1 : places;
  const Index steps = takes_step(operation) ? extent + 1 : 1;
  const auto at = [=, &operation](Index number) {
    Digits digits(number);
    Request request{digits.shape(rank, extent), digits.next(rank + 1), digits.next(places),
                    digits.next(stops), digits.next(steps)};
    if (!takes_step(operation)) request.stop += request.start + (takes_index(operation) ? 1 : 0);
    const Shape shape = operation.find("dy") ? gradient_shape(operation, request) : request.shape;
    return slicing_call(operation, counting(shape, 1), request);
  };
  return {Digits::shape_count(rank, extent) * (rank + 1) * places * stops * steps, at,
          "rank up to " + std::to_string(rank) + ", extents and steps up to " + std::to_string(extent) +
              ", other numbers up to " + std::to_string(places - 1)};
}

std::function<Enumeration(RunKind)> small_triples(const Operation& operation) {
  return [&operation](RunKind run) {
    const Index bound = run == RunKind::ordinary ? 6 : 41;
    const auto at = [=, &operation](Index number) {
      return make_call(operation, Natural(number % bound), Natural(number / bound % bound),
                       Natural(number / bound / bound));
    };
    return Enumeration{bound * bound * bound, at, "numbers up to " + std::to_string(bound - 1)};
  };
}

Call draw_triple(Draw& draw, const Operation& operation) {
  Call call{&operation, {}};
  call.arguments.reserve(3);
  while (call.arguments.size() < 3) call.arguments.emplace_back(draw.natural());
  if (draw.one_in(2)) {
    const Natural near = std::get<Natural>(call.arguments[draw.below(3)]) + draw.below(2);
    if (draw.scope.unbounded || near.fits_ulong_p()) call.arguments[draw.below(3)] = near;
  }
  return call;
}

/// Extents of any 32 bits, whose product fits in 64 unless the scope is unbounded.
Shape vast_shape(Draw& draw, std::size_t least_rank) {
  Shape shape = Shape::filled(draw.rank(least_rank), 1);
  for (Index& extent : shape) {
    extent = std::max<Index>(1, draw.around(40));
    if (!draw.scope.unbounded && cell_count(shape) == UINT64_MAX) extent = 1;
  }
  return shape;
}

Call draw_build(Draw& draw, const Operation& operation, Index least_step) {
  draw.palette = Palette::distinct;
  const bool scatters = &operation == &op::scatter_build;
  Shape view = draw.extents(3, draw.cell_budget());
  if (draw.size == Size::small && draw.one_in(16)) view[draw.below(3)] = 0;
  const Index outer = view[0];
  const Index inner = view[2];
  const Index step = std::max(least_step, draw.one_in(6) ? draw.below(view[1] + 2) : draw.between(1, 3));
  const Index start =
      draw.size >= Size::large ? draw.below(std::min<Index>(view[1], 2)) : draw.below(view[1]);
  const Index most = step == 0 ? std::min<Index>(view[1], 3) : sliced_extent(view[1], start, view[1], step);
  const Index length =
      draw.one_in(2) || draw.size >= Size::large ? most : draw.below(most + (scatters ? 3 : 1));
  const Index cells = std::bit_ceil(outer * (scatters ? length : view[1]) * inner)
                      << (draw.one_in(8) ? 1 : 0);
  const Index built = outer * (scatters ? view[1] : length) * inner;
  const Index whole_depth = std::bit_width(std::max<Index>(built, 1) - 1);

  const bool whole = draw.one_in(2);
  const Index depth = whole || draw.size >= Size::large ? whole_depth : draw.below(whole_depth + 2);
  Call call =
      make_call(operation, draw.tensor({cells}), depth,
                draw.size < Size::large && draw.one_in(4) ? draw.natural() : Natural(draw.below(depth + 3)),
                Natural(outer), Natural(view[1]), Natural(inner), Natural(start), Natural(step),
                Natural(length), Natural(built), Natural(0));
  if (length <= 1 && draw.one_in(2)) {
    // With no second row the step may be anything, and with no row at all so may the start.
    call.get<Natural>("step") = std::max(draw.natural(), Natural(least_step));
    if (length == 0) call.get<Natural>("start") = draw.natural();
  }
  if (whole) return call;
  call.get<Natural>("base") = draw.below(draw.size >= Size::large ? built / 8 : built + 1);
  if (draw.size >= Size::large) return call;
  if (draw.one_in(2)) call.get<Natural>("count") = draw.below(2 * built + 2);
  if (draw.one_in(4)) {
    // Far from the origin. A scatter's rows can really be there, as its source holds only the hits.
    const Natural far = draw.natural() >> 1U;
    if (scatters && length > 0 &&
        (draw.scope.unbounded || far * (outer + 1) * (inner + 1) < Natural(1) << 62U) && draw.one_in(2)) {
      call.get<Natural>("extent") += far;
      call.get<Natural>("start") += far;
      call.get<Natural>("base") = far * inner;
    } else {
      call.get<Natural>("base") += far;
    }
    call.get<Natural>("count") = call.natural("base") + draw.between(1, 2 * built + 2);
  } else if (draw.one_in(6)) {
    // An empty plan fits any source, so the source may have any number of rows, and indices can pass 2^64.
    auto& rows = call.get<Natural>(scatters ? "length" : "extent");
    rows = std::max(rows, draw.natural());
    call.get<Natural>("outer") = 0;
    call.get<Natural>("count") = call.natural("base") + (Index{1} << depth);
  }
  return call;
}

}  // namespace

Family bounds_calls(const std::vector<std::pair<std::string_view, std::string_view>>& at_most) {
  const auto drawer = [at_most](Draw& draw) {
    Call call = draw_triple(draw, op::bounds);
    for (std::size_t pass = 0; pass < at_most.size(); ++pass) {
      for (const auto& [lesser, greater] : at_most) {
        if (call.natural(lesser) > call.natural(greater))
          swap(call.get<Natural>(lesser), call.get<Natural>(greater));
      }
    }
    return call;
  };
  return {&op::bounds, drawer, Size::small, small_triples(op::bounds)};
}

Family length_calls(Index least_step) {
  const auto drawer = [least_step](Draw& draw) {
    Call call = draw_triple(draw, op::length);
    if (call.natural("start") > call.natural("stop") && !draw.one_in(4))
      std::swap(call.arguments[0], call.arguments[1]);
    if (call.natural("step") < least_step) call.get<Natural>("step") = least_step;
    return call;
  };
  return {&op::length, drawer, Size::small, small_triples(op::length)};
}

Family shape_calls(const Operation& operation, Want want, Cells cells) {
  const auto drawer = [=, &operation](Draw& draw) {
    const Want way = want == Want::invalid && draw.one_in(2) ? Want::valid : one_way(draw, op::slice, want);
    const std::size_t least_rank = way == Want::bad_axis && cells != Cells::none ? 0 : 1;
    Shape shape = draw.one_in(3) ? vast_shape(draw, least_rank) : draw.extents(draw.rank(least_rank), 64);
    if (cells == Cells::none || (cells == Cells::any && !shape.empty() && draw.one_in(6))) {
      shape[draw.below(shape.size())] = 0;
      if (takes_step(operation) || draw.scope.unbounded) shape = draw.maybe_huge(shape);
    }
    Request request = draw_request(draw, op::slice, shape, way);
    if (&operation == &op::plan_of && draw.one_in(10)) request.step = 0;
    if (&operation == &op::resized) request.start = 0;
    return slicing_call(operation, shape, request);
  };
  return {&operation, drawer};
}

Family slice_calls(const Operation& operation, Want want) {
  return {&operation, [=, &operation](Draw& draw) { return draw_slice(draw, operation, want); },
          want == Want::valid ? Size::large : Size::small,
          [&operation](RunKind run) { return small_slices(operation, run); }};
}

Family build_calls(const Operation& operation, Index least_step) {
  return {&operation, [=, &operation](Draw& draw) { return draw_build(draw, operation, least_step); },
          Size::large};
}

}  // namespace kernlaw::gen
