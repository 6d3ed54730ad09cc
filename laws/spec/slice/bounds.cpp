// How a slice's start and stop are clamped, and how long it is.
#include "laws/spec/families.hpp"

namespace kernlaw::laws {
namespace {

/// Slicing a tensor of its own positions shows these definitions at work, up to this extent.
constexpr Index most_shown = 1024;

struct Range {
  const Natural& extent;
  const Natural& start;
  const Natural& stop;
};
struct Bounds {
  Natural low;
  Natural high;
};

Range range_of(const Call& call) {
  return {call.natural("extent"), call.natural("start"), call.natural("stop")};
}

gen::Predicate when(bool (*holds)(Range)) {
  return [holds](const Call& call) { return holds(range_of(call)); };
}

const Tensor& sliced_positions(Probe& subject, const Natural& extent, const Natural& start,
                               const Natural& stop, const Natural& step) {
  return subject.result(make_call(op::slice, positions(subject, {extent.get_ui()}), Index{0}, start.get_ui(),
                                  stop.get_ui(), step.get_ui()));
}

Bounds bounds_shown_by_slice(Probe& subject, Range r) {
  const Tensor& taken = sliced_positions(subject, r.extent, r.start, r.stop, 1);
  // An empty slice does not show where it starts, but the slice from there to the end does.
  const Natural low =
      taken.cells.empty()
          ? Natural(r.extent - sliced_positions(subject, r.extent, r.start, r.extent, 1).cells.size())
          : Natural(position_in_counting(subject, taken.cells[0]));
  return {low, low + taken.cells.size()};
}

std::vector<Route> on_bounds(void (*statement)(Probe&, Range, const Bounds&)) {
  return {
      {{&op::bounds},
       [statement](Probe& subject, const Call& call) {
         const std::vector<Natural>& ends = numbers(subject, call, 2);
         statement(subject, range_of(call), {ends[0], ends[1]});
       }},
      {{&op::slice},
       [statement](Probe& subject, const Call& call) {
         statement(subject, range_of(call), bounds_shown_by_slice(subject, range_of(call)));
       },
       when([](Range r) { return r.extent <= most_shown && r.start <= max_index && r.stop <= max_index; })}};
}

struct Span {
  const Natural& start;
  const Natural& stop;
  const Natural& step;
};

Span span_of(const Call& call) { return {call.natural("start"), call.natural("stop"), call.natural("step")}; }

gen::Predicate when(bool (*holds)(Span)) {
  return [holds](const Call& call) { return holds(span_of(call)); };
}

std::vector<Route> on_length(void (*statement)(Probe&, Span, const Natural& length)) {
  return {{{&op::length},
           [statement](Probe& subject, const Call& call) {
             statement(subject, span_of(call), numbers(subject, call, 1)[0]);
           }},
          {{&op::slice},
           [statement](Probe& subject, const Call& call) {
             const Span s = span_of(call);
             statement(subject, s, sliced_positions(subject, s.stop, s.start, s.stop, s.step).cells.size());
           },
           when([](Span s) {
             return s.stop <= most_shown && s.start <= max_index && s.step > 0 && s.step <= max_index;
           })}};
}

}  // namespace

Laws slice_bounds() {
  constexpr gen::Traits wide = trait::past_31_bits | trait::past_64_bits;
  const std::string restriction = "Numbers past 2^64 are tried on the oracle alone.";
  const InputClass no_extent{"extent == 0", when([](Range r) { return r.extent == 0; })};
  const InputClass start_at_extent{"start == extent", when([](Range r) { return r.start == r.extent; })};
  const InputClass start_past_extent{"start > extent", when([](Range r) { return r.start > r.extent; })};
  const InputClass stop_at_extent{"stop == extent", when([](Range r) { return r.stop == r.extent; })};
  const InputClass stop_at_start{"stop == start", when([](Range r) { return r.stop == r.start; })};
  const InputClass stop_before_start{"stop < start", when([](Range r) { return r.stop < r.start; })};
  const std::vector<InputClass> spans{
      {"stop <= start", when([](Span s) { return s.stop <= s.start; })},
      {"the step divides the span",
       when([](Span s) { return s.start < s.stop && s.step > 1 && (s.stop - s.start) % s.step == 0; })},
      {"the step leaves a remainder",
       when([](Span s) { return s.start < s.stop && s.step > 1 && (s.stop - s.start) % s.step != 0; })},
      {"step > span", when([](Span s) { return s.start < s.stop && s.step > s.stop - s.start; })}};

  return {
      {.name = "slice_start_kept",
       .source = stated(document::slice, "bounds"),
       .says = "A start at or before the extent is kept.",
       .restriction = restriction,
       .cases = gen::bounds_calls({{"start", "extent"}}),
       .premise = when([](Range r) { return r.start <= r.extent; }),
       .traits = wide,
       .needs = {start_at_extent, stop_before_start, no_extent},
       .routes = on_bounds([](Probe& subject, Range r, const Bounds& b) {
         subject.expect_equal("the start", b.low, r.start);
       })},
      {.name = "slice_start_clamped",
       .source = stated(document::slice, "bounds"),
       .says = "A start at or past the extent becomes the extent.",
       .restriction = restriction,
       .cases = gen::bounds_calls({{"extent", "start"}}),
       .premise = when([](Range r) { return r.extent <= r.start; }),
       .traits = wide,
       .needs = {start_at_extent, start_past_extent, no_extent},
       .routes = on_bounds([](Probe& subject, Range r, const Bounds& b) {
         subject.expect_equal("the start", b.low, r.extent);
       })},
      {.name = "slice_stop_kept",
       .source = stated(document::slice, "bounds"),
       .says = "A stop between the start and the extent is kept.",
       .restriction = restriction,
       .cases = gen::bounds_calls({{"start", "stop"}, {"stop", "extent"}}),
       .premise = when([](Range r) { return r.start <= r.stop && r.stop <= r.extent; }),
       .traits = wide,
       .needs = {stop_at_start, stop_at_extent, no_extent},
       .routes = on_bounds([](Probe& subject, Range r, const Bounds& b) {
         subject.expect_equal("the stop", b.high, r.stop);
       })},
      {.name = "slice_stop_clamped",
       .source = stated(document::slice, "bounds"),
       .says = "A stop at or past the extent becomes the extent.",
       .restriction = restriction,
       .cases = gen::bounds_calls({{"extent", "stop"}}),
       .premise = when([](Range r) { return r.extent <= r.stop; }),
       .traits = wide,
       .needs = {stop_at_extent,
                 {"stop > extent", when([](Range r) { return r.stop > r.extent; })},
                 start_past_extent,
                 no_extent},
       .routes = on_bounds([](Probe& subject, Range r, const Bounds& b) {
         subject.expect_equal("the stop", b.high, r.extent);
       })},
      {.name = "slice_stop_empty",
       .source = stated(document::slice, "bounds"),
       .says = "With a stop at or before the start, the slice ends where it starts.",
       .restriction = restriction,
       .cases = gen::bounds_calls({{"stop", "start"}}),
       .premise = when([](Range r) { return r.stop <= r.start; }),
       .traits = wide,
       .needs = {stop_at_start, stop_before_start, start_past_extent},
       .routes = on_bounds(
           [](Probe& subject, Range, const Bounds& b) { subject.expect_equal("the stop", b.high, b.low); })},
      {.name = "slice_length_below",
       .source = stated(document::slice, "length"),
       .says = "For every k below the length, start + k * step is below the stop.",
       .restriction = restriction,
       .cases = gen::length_calls(0),
       .traits = wide,
       .needs = joined(spans, {{"step == 0", when([](Span s) { return s.step == 0; })}}),
       .routes = on_length([](Probe& subject, Span s, const Natural& length) {
         // The last k gives the largest index, so it decides for all.
         subject.expect(length == 0 || s.start + (length - 1) * s.step < s.stop,
                        "the length is too large: its last index is not below the stop");
       })},
      {.name = "slice_length_reaches",
       .source = stated(document::slice, "length"),
       .says = "With a positive step, start + length * step is at or past the stop.",
       .restriction = restriction,
       .cases = gen::length_calls(1),
       .premise = when([](Span s) { return s.step > 0; }),
       .traits = wide,
       .needs = spans,
       .routes = on_length([](Probe& subject, Span s, const Natural& length) {
         subject.expect(s.stop <= s.start + length * s.step,
                        "the length is too small: one more index is below the stop");
       })},
  };
}

}  // namespace kernlaw::laws
