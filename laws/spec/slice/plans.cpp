// The view around an axis, the output's extents, and what a slice plans.
#include "laws/spec/families.hpp"

namespace kernlaw::laws {
namespace {

using gen::Cells;
using gen::Want;

bool is_small(const Call& call) { return cell_count(call.shape()) <= 4096; }
bool is_sliceable(const Call& call) { return is_small(call) && has_axis(call) && call.index("step") > 0; }

Call slice_of_positions(const Probe& subject, const Call& call, Index start, Index stop, Index step) {
  return make_call(op::slice, positions(subject, call.shape()), call.index("dim"), start, stop, step);
}

Call slice_of_positions(const Probe& subject, const Call& call) {
  return slice_of_positions(subject, call, call.index("start"), call.index("stop"), call.index("step"));
}

/// The extents before the axis, then `middle`, then those after it.
Shape around_axis(const Call& call, const Shape& middle) {
  Shape shape;
  for (std::size_t axis = 0; axis < call.shape().size(); ++axis) {
    if (axis != call.index("dim")) shape.push_back(call.shape()[axis]);
    if (axis == call.index("dim") && !middle.empty()) shape.push_back(middle[0]);
  }
  return shape;
}

void expect_view(Probe& subject, const Call& call, const Natural& outer, const Natural& inner) {
  subject.expect_equal("outer", outer, product(call.shape(), 0, call.index("dim")));
  subject.expect_equal("inner", inner, product(call.shape(), call.index("dim") + 1));
}

/// Row 1 of a tensor of positions starts at `inner`, and has outer * inner cells.
const Route view_shown_by_slice{
    {&op::slice},
    [](Probe& subject, const Call& call) {
      const Tensor& row = subject.result(slice_of_positions(subject, call, 1, 2, 1));
      const Index inner = position_in_counting(subject, row.cells[0]);
      expect_view(subject, call, inner == 0 ? 0 : row.cells.size() / inner, inner);
    },
    [](const Call& call) { return is_small(call) && cell_count(call.shape()) > 0 && extent_of(call) >= 2; }};

Index clamped_start(const Call& call) { return std::min(call.index("start"), extent_of(call)); }
Index clamped_stop(const Call& call) {
  return std::max(clamped_start(call), std::min(call.index("stop"), extent_of(call)));
}

/// The number of indices from the clamped start, a step apart, below the clamped stop.
Index index_count(const Call& call) {
  const Index span = clamped_stop(call) - clamped_start(call);
  return span / call.index("step") + (span % call.index("step") != 0 ? 1 : 0);
}

void check_plan_axis(Probe& subject, const Call& call) {
  const std::vector<Natural>& plan = numbers(subject, call, 6);
  subject.expect_equal("the extent", plan[1], extent_of(call));
  subject.expect_equal("the start", plan[3], clamped_start(call));
  subject.expect_equal("the step", plan[4], call.index("step"));
  const Call length = make_call(op::length, Natural(clamped_start(call)), Natural(clamped_stop(call)),
                                Natural(call.index("step")));
  subject.expect_equal("the length", plan[5], numbers(subject, length, 1)[0]);
}

void check_axis_of_slice(Probe& subject, const Call& call) {
  const Tensor& out = subject.result(slice_of_positions(subject, call));
  subject.expect_equal("the length", out.shape[call.index("dim")], index_count(call));
  if (out.cells.empty()) return;
  const Index inner = product(call.shape(), call.index("dim") + 1).get_ui();
  for (Index k = 0; k < index_count(call); ++k) {
    subject.expect_equal("the position that a row starts at",
                         position_in_counting(subject, out.cells[k * inner]),
                         (clamped_start(call) + k * call.index("step")) * inner);
  }
}

void check_planned(Probe& subject, const Call& call) {
  const Outcome& planned = subject.run(call);
  if (planned.refusal) return;
  const std::vector<Natural>& plan = numbers(subject, as(op::plan_of, call), 6);
  subject.expect(planned.numbers.size() >= 6 && std::equal(plan.begin(), plan.end(), planned.numbers.begin()),
                 "the plan is not that of plan_of");
  const Call resized = make_call(op::resized, call.shape(), call.index("dim"), plan[5].get_ui() & max_index);
  subject.expect_equal("the output", shape_of(planned.numbers, 6), shape_of(numbers(subject, resized, 0)));
}

std::vector<Route> plan_refused_with(Refusal why) {
  return {
      {{&op::plan}, [why](Probe& subject, const Call& call) { subject.refused(call, why); }},
      {{&op::slice},
       [why](Probe& subject, const Call& call) { subject.refused(slice_of_positions(subject, call), why); },
       is_small}};
}

}  // namespace

Laws slice_plans() {
  const std::string restriction = "Counts past 2^64 are tried on the oracle alone.";
  constexpr gen::Traits shapes = trait::high_rank | trait::long_axis;
  const InputClass step_zero{"step == 0", [](const Call& c) { return c.index("step") == 0; }};

  return {
      {.name = "slice_view_around",
       .source = stated(document::slice, "view"),
       .says = "The view around an axis is the cell count of the axes before it, its extent, and the cell "
               "count of those after it.",
       .restriction = restriction,
       .cases = gen::shape_calls(op::view, Want::valid),
       .premise = has_axis,
       .traits = shapes | trait::empty,
       .needs = axis_classes(),
       .routes = {{{&op::view},
                   [](Probe& subject, const Call& call) {
                     const std::vector<Natural>& view = numbers(subject, call, 3);
                     expect_view(subject, call, view[0], view[2]);
                     subject.expect_equal("the extent", view[1], extent_of(call));
                   }},
                  view_shown_by_slice}},
      {.name = "slice_resized_around",
       .source = stated(document::slice, "resized"),
       .says = "Resizing an axis gives it the new extent and keeps every other axis.",
       .restriction = restriction,
       .cases = gen::shape_calls(op::resized, Want::valid),
       .premise = has_axis,
       .traits = shapes | trait::empty,
       .needs = axis_classes(),
       .routes = {{{&op::resized},
                   [](Probe& subject, const Call& call) {
                     subject.expect_equal("the output", shape_of(numbers(subject, call, 0)),
                                          around_axis(call, {call.index("other")}));
                   }},
                  {{&op::slice},
                   [](Probe& subject, const Call& call) {
                     const Tensor& out =
                         subject.result(slice_of_positions(subject, call, 0, call.index("other"), 1));
                     subject.expect_equal("the output", out.shape, around_axis(call, {call.index("other")}));
                   },
                   [](const Call& call) {
                     return is_small(call) && call.index("other") <= extent_of(call);
                   }}}},
      {.name = "select_dropped_around",
       .source = stated(document::slice, "dropped"),
       .says = "Dropping an axis keeps every other axis, in order.",
       .restriction = restriction,
       .cases = gen::shape_calls(op::dropped, Want::valid),
       .premise = has_axis,
       .traits = shapes | trait::empty,
       .needs = axis_classes(),
       .routes = {{{&op::dropped},
                   [](Probe& subject, const Call& call) {
                     subject.expect_equal("the output", shape_of(numbers(subject, call, 0)),
                                          around_axis(call, {}));
                   }},
                  {{&op::select},
                   [](Probe& subject, const Call& call) {
                     const Tensor& out = subject.result(make_call(
                         op::select, positions(subject, call.shape()), call.index("dim"), Index{0}));
                     subject.expect_equal("the output", out.shape, around_axis(call, {}));
                   },
                   [](const Call& call) { return is_small(call) && extent_of(call) > 0; }}}},
      {.name = "slice_plan_axis",
       .source = stated(document::slice, "plan_of"),
       .says = "A plan holds the axis's extent, the clamped start, the step, and the length of the clamped "
               "range, whatever the other extents are.",
       .restriction = restriction,
       .cases = gen::shape_calls(op::plan_of, Want::valid),
       .premise = has_axis,
       .traits = shapes | trait::empty | trait::past_31_bits,
       .needs = {step_zero,
                 {"start > extent", [](const Call& c) { return c.index("start") > extent_of(c); }},
                 {"stop > extent", [](const Call& c) { return c.index("stop") > extent_of(c); }},
                 {"stop < start", [](const Call& c) { return c.index("stop") < c.index("start"); }}},
       .routes = {{{&op::plan_of, &op::length}, check_plan_axis},
                  {{&op::slice}, check_axis_of_slice, is_sliceable}}},
      {.name = "slice_plan_view",
       .source = stated(document::slice, "plan_of"),
       .says = "For an input with cells, a plan holds the cell counts of the axes before and after the "
               "sliced one.",
       .restriction = restriction,
       .cases = gen::shape_calls(op::plan_of, Want::valid, Cells::some),
       .premise = [](const Call& call) { return has_axis(call) && cell_count(call.shape()) > 0; },
       .traits = shapes,
       .needs = axis_classes(),
       .routes = {{{&op::plan_of},
                   [](Probe& subject, const Call& call) {
                     const std::vector<Natural>& plan = numbers(subject, call, 6);
                     expect_view(subject, call, plan[0], plan[2]);
                   }},
                  view_shown_by_slice}},
      {.name = "slice_plan_empty_view",
       .source = stated(document::slice, "plan_of"),
       .says = "For an input with no cells, both counts of a plan's view are 0, however large the other "
               "extents are.",
       .cases = gen::shape_calls(op::plan_of, Want::invalid, Cells::none),
       .premise = [](const Call& call) { return cell_count(call.shape()) == 0; },
       .traits = trait::huge_empty,
       .needs = {step_zero, {"axis past the rank", std::not_fn(has_axis)}},
       .routes = {{{&op::plan_of},
                   [](Probe& subject, const Call& call) {
                     const std::vector<Natural>& plan = numbers(subject, call, 6);
                     subject.expect_equal("outer", plan[0], 0);
                     subject.expect_equal("inner", plan[2], 0);
                   }},
                  {{&op::slice},
                   [](Probe& subject, const Call& call) {
                     subject.accepted(slice_of_positions(subject, call));
                   },
                   is_sliceable}}},
      {.name = "slice_axis_refused",
       .source = stated(document::slice, "plan"),
       .says = "An axis at or past the rank is refused with axis-out-of-bounds, whatever the step.",
       .cases = gen::shape_calls(op::plan, Want::bad_axis),
       .premise = std::not_fn(has_axis),
       .traits = trait::rank_zero | trait::past_31_bits,
       .needs = {step_zero,
                 {"axis == rank", [](const Call& c) { return c.index("dim") == c.shape().size(); }}},
       .routes = plan_refused_with(Refusal::axis_out_of_bounds)},
      {.name = "slice_step_refused",
       .source = stated(document::slice, "plan"),
       .says = "On an axis that exists, a step of 0 is refused with step-not-positive.",
       .cases = gen::shape_calls(op::plan, Want::bad_step),
       .premise = [](const Call& call) { return has_axis(call) && call.index("step") == 0; },
       .traits = trait::empty,
       .needs = {{"an empty range", [](const Call& c) { return clamped_start(c) == clamped_stop(c); }}},
       .routes = plan_refused_with(Refusal::step_not_positive)},
      {.name = "slice_planned",
       .source = stated(document::slice, "plan"),
       .says = "An accepted slice has the plan of plan_of, and the input's extents with the plan's length at "
               "the axis.",
       .restriction = restriction,
       .cases = gen::shape_calls(op::plan, Want::invalid),
       .traits = shapes | trait::empty,
       .needs = {{"valid", is_valid}, {"invalid", std::not_fn(is_valid)}},
       .routes = {{{&op::plan, &op::plan_of, &op::resized}, check_planned},
                  {{&op::slice},
                   [](Probe& subject, const Call& call) {
                     const Tensor& out = subject.result(slice_of_positions(subject, call));
                     subject.expect_equal("the output", out.shape, around_axis(call, {index_count(call)}));
                   },
                   is_sliceable}}},
      {.name = "slice_valid_accepted",
       .source = derived(document::slice, "plan"),
       .says = "A slice on an axis that exists, with a positive step, is never refused.",
       .restriction = restriction,
       .cases = gen::shape_calls(op::plan, Want::valid),
       .premise = [](const Call& call) { return has_axis(call) && call.index("step") > 0; },
       .traits = shapes | trait::empty | trait::past_31_bits,
       .routes = {{{&op::plan}, &Probe::accepted},
                  {{&op::slice},
                   [](Probe& subject, const Call& call) {
                     subject.accepted(slice_of_positions(subject, call));
                   },
                   is_small}}},
  };
}

}  // namespace kernlaw::laws
