// Slice, narrow and select on tensors, and their gradients.
#include "laws/spec/families.hpp"

namespace kernlaw::laws {
namespace {

using gen::Want;

Index narrow_end(const Call& call) { return call.index("start") + call.index("length"); }

Call plan_for(const Call& slice) {
  return make_call(op::plan, slice.tensor("x").shape, slice.index("dim"), slice.index("start"),
                   slice.index("stop"), slice.index("step"));
}

/// Both calls are refused alike, or both give the same cells, the first under `shape`.
void expect_same_as_slice(Probe& subject, const Call& call, Index start, Index stop, bool drops_axis) {
  const Outcome& sliced =
      subject.run(make_call(op::slice, call.tensor("x"), call.index("dim"), start, stop, Index{1}));
  const Outcome& own = subject.run(call);
  subject.expect_refusal(own.refusal, sliced.refusal);
  if (sliced.refusal) return;
  Tensor expected = sliced.tensors[0];
  if (drops_axis) expected.shape.erase(call.index("dim"));
  subject.expect_equal("out", own.tensors[0], expected, Sameness::bits);
}

/// Where the subject has no slice of its own, the oracle's stands in.
void expect_slice_of_oracle(Probe& subject, const Call& call, Index start, Index stop, bool drops_axis) {
  Tensor expected =
      oracle::answer(make_call(op::slice, call.tensor("x"), call.index("dim"), start, stop, Index{1}))
          .tensors[0];
  if (drops_axis) expected.shape.erase(call.index("dim"));
  subject.expect_equal("out", subject.result(call), expected, Sameness::bits);
}

std::vector<Route> as_slice(const Operation& operation) {
  const bool selects = &operation == &op::select;
  const auto through = [selects](decltype(expect_same_as_slice)* expect) {
    return [=](Probe& subject, const Call& call) {
      const Index start = call.index(selects ? "index" : "start");
      expect(subject, call, start, selects ? start + 1 : narrow_end(call), selects);
    };
  };
  return {{{&operation, &op::slice}, through(expect_same_as_slice)},
          {{&operation}, through(expect_slice_of_oracle)}};
}

std::vector<Route> refused_with(const Operation& operation, Refusal why) {
  return {{{&operation}, [why](Probe& subject, const Call& call) { subject.refused(call, why); }}};
}

gen::Family medium(gen::Family family) {
  family.largest = gen::Size::medium;
  return family;
}

void add_cell_laws(Laws& laws) {
  const std::vector<InputClass> ranges = joined(
      axis_classes(), {{"start > extent", [](const Call& c) { return c.index("start") > extent_of(c); }},
                       {"stop > extent", [](const Call& c) { return c.index("stop") > extent_of(c); }},
                       {"stop < start", [](const Call& c) { return c.index("stop") < c.index("start"); }},
                       {"step > 1", [](const Call& c) { return c.index("step") > 1; }},
                       {"step >= 2^31", [](const Call& c) { return c.index("step") >= 0x80000000; }}});
  const auto add = [&](const Operation& operation, const char* definition, const std::string& cells) {
    const bool steps = operation.find("step").has_value();
    const bool backward = operation.find("dy").has_value();
    std::vector<Refusal> kinds{Refusal::axis_out_of_bounds,
                               steps ? Refusal::step_not_positive : Refusal::out_of_range};
    if (backward) kinds.push_back(Refusal::shape_mismatch);
    add_operation_laws(laws,
                       {.source = derived(document::slice, definition),
                        .cells = cells,
                        .valid = gen::slice_calls(operation, Want::valid),
                        .traits = all_tensors | trait::huge_empty,
                        .needs = steps ? ranges : axis_classes(),
                        .refusals = std::string(operation.name) + " refuses an axis past the rank, then " +
                                    (steps ? "a step of 0" : "rows past the extent") +
                                    (backward ? ", then a gradient of the wrong shape." : "."),
                        .invalid = gen::slice_calls(operation, Want::invalid),
                        .kinds = kinds});
  };
  add(op::slice, "slice",
      "Row k of a slice is a copy of row start + k * step, for each such row below the clamped stop.");
  add(op::narrow, "narrow", "narrow copies `length` rows from `start` on.");
  add(op::select, "select", "select copies row `index`, and drops the axis.");
  add(op::slice_backward, "scatter_build",
      "Row start + k * step of the result is a copy of the gradient's row k, and every other cell is +0.");
  add(op::narrow_backward, "scatter_build",
      "The result holds a copy of the gradient from row `start` on, and +0 in every other cell.");
  add(op::select_backward, "scatter_build",
      "The result holds a copy of the gradient in row `index`, and +0 in every other cell.");
}

}  // namespace

Laws slice_operations() {
  const InputClass axis_at_rank{"axis == rank",
                                [](const Call& c) { return c.index("dim") == input_shape(c).size(); }};
  Laws laws{
      {.name = "slice_refused",
       .source = stated(document::slice, "slice"),
       .says = "Where the plan is refused, the slice is refused in the same way and its input is unchanged.",
       .cases = gen::slice_calls(op::slice, Want::invalid),
       .premise = [](const Call& call) { return !has_axis(call) || call.index("step") == 0; },
       .traits = trait::layouts | trait::rank_zero,
       .needs = {axis_at_rank, {"step == 0", has_axis}},
       .routes = {{{&op::plan, &op::slice},
                   [](Probe& subject, const Call& call) {
                     if (const std::optional<Refusal> why = subject.run(plan_for(call)).refusal)
                       subject.refused(call, *why);
                   }},
                  {{&op::slice},
                   [](Probe& subject, const Call& call) {
                     subject.refused(
                         call, has_axis(call) ? Refusal::step_not_positive : Refusal::axis_out_of_bounds);
                   }}}},
      {.name = "narrow_slices",
       .source = stated(document::slice, "narrow"),
       .says = "Where start + length is at most the extent, narrow is the slice from start to start + length "
               "with step 1.",
       .cases = medium(gen::slice_calls(op::narrow, Want::valid)),
       .premise = [](const Call& call) { return has_axis(call) && narrow_end(call) <= extent_of(call); },
       .traits = everyday_tensors,
       .needs = {{"start + length == extent", [](const Call& c) { return narrow_end(c) == extent_of(c); }},
                 {"length == 0", [](const Call& c) { return c.index("length") == 0; }}},
       .routes = as_slice(op::narrow)},
      {.name = "narrow_out_of_range",
       .source = stated(document::slice, "narrow"),
       .says = "Where start + length is past the extent, narrow is refused with out-of-range and its input "
               "is unchanged.",
       .cases = gen::slice_calls(op::narrow, Want::bad_range),
       .premise = [](const Call& call) { return has_axis(call) && narrow_end(call) > extent_of(call); },
       .traits = trait::empty,
       .needs = {{"one past the extent", [](const Call& c) { return narrow_end(c) == extent_of(c) + 1; }},
                 {"length == 0", [](const Call& c) { return c.index("length") == 0; }},
                 {"the sum wraps into range in 32 bits",
                  [](const Call& c) { return (narrow_end(c) & max_index) <= extent_of(c); }}},
       .routes = refused_with(op::narrow, Refusal::out_of_range)},
      {.name = "narrow_axis_refused",
       .source = stated(document::slice, "narrow"),
       .says =
           "narrow refuses an axis at or past the rank with axis-out-of-bounds, and its input is unchanged.",
       .cases = gen::slice_calls(op::narrow, Want::bad_axis),
       .premise = std::not_fn(has_axis),
       .traits = trait::rank_zero | trait::past_31_bits,
       .needs = {axis_at_rank},
       .routes = refused_with(op::narrow, Refusal::axis_out_of_bounds)},
      {.name = "select_slices",
       .source = stated(document::slice, "select"),
       .says = "Where the index is below the extent, select is the slice from index to index + 1, without "
               "that axis.",
       .cases = medium(gen::slice_calls(op::select, Want::valid)),
       .premise = [](const Call& call) { return has_axis(call) && call.index("index") < extent_of(call); },
       .traits = everyday_tensors,
       .needs = {{"the last index", [](const Call& c) { return c.index("index") + 1 == extent_of(c); }},
                 {"rank 1", [](const Call& c) { return input_shape(c).size() == 1; }}},
       .routes = as_slice(op::select)},
      {.name = "select_out_of_range",
       .source = stated(document::slice, "select"),
       .says = "select refuses an index at or past the extent with out-of-range, and its input is unchanged.",
       .cases = gen::slice_calls(op::select, Want::bad_range),
       .premise = [](const Call& call) { return has_axis(call) && call.index("index") >= extent_of(call); },
       .traits = trait::empty | trait::past_31_bits,
       .needs = {{"index == extent", [](const Call& c) { return c.index("index") == extent_of(c); }},
                 {"index == 2^32 - 1", [](const Call& c) { return c.index("index") == max_index; }}},
       .routes = refused_with(op::select, Refusal::out_of_range)},
      {.name = "select_axis_refused",
       .source = stated(document::slice, "select"),
       .says =
           "select refuses an axis at or past the rank with axis-out-of-bounds, and its input is unchanged.",
       .cases = gen::slice_calls(op::select, Want::bad_axis),
       .premise = std::not_fn(has_axis),
       .traits = trait::rank_zero | trait::past_31_bits,
       .needs = {axis_at_rank},
       .routes = refused_with(op::select, Refusal::axis_out_of_bounds)},
  };
  add_cell_laws(laws);
  return laws;
}

}  // namespace kernlaw::laws
