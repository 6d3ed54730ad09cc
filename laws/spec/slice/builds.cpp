// What each slot of the forward build and of the backward scatter holds.
#include "generators/families/tensor.hpp"
#include "laws/spec/families.hpp"

namespace kernlaw::laws {
namespace {

template <class Number>
struct Build {
  Number outer, extent, inner, start, step, length, count, base;
  const std::vector<Word>& source;

  /// Source cell (o, row, r) of a view with `rows` rows. The index is reduced modulo the source's size.
  Word routed(const Number& rows, const Number& o, const Number& row, const Number& r) const {
    const Number place = ((o * rows + row) * inner + r) % source.size();
    if constexpr (std::is_same_v<Number, Index>) {
      return source[place];
    } else {
      return source[place.get_ui()];
    }
  }
  /// The k that puts start + k * step at `row`.
  std::optional<Number> hit(const Number& row) const {
    if (row < start) return std::nullopt;
    const Number k = step == 0 ? Number(0) : Number((row - start) / step);
    return k < length && start + k * step == row ? std::optional(k) : std::nullopt;
  }
};

template <class Convert>
auto build_of(const Call& call, Convert convert) {
  const auto get = [&](std::string_view name) { return convert(call.natural(name)); };
  return Build<decltype(get(""))>{get("outer"), get("extent"), get("inner"),
                                  get("start"), get("step"),   get("length"),
                                  get("count"), get("base"),   call.tensor("source").cells};
}

Build<Natural> build_of(const Call& call) {
  return build_of(call, [](const Natural& number) { return number; });
}

enum class Slots : std::uint8_t { gathered, hits, misses, past_count };

/// The slots with the words that the statement asks for. A slot of which it says nothing stays as it is.
template <class Number>
Tensor required(const Build<Number>& b, Tensor slots, Slots which) {
  const Number& rows = which == Slots::gathered ? b.length : b.extent;
  for (Index slot = 0; slot < slots.cells.size(); ++slot) {
    const Number position = b.base + slot;
    if (which == Slots::past_count && position >= b.count) slots.cells[slot] = 0;
    if (which == Slots::past_count || position >= b.count || rows == 0 || b.inner == 0) continue;
    const Number r = position % b.inner;
    const Number row = position / b.inner % rows;
    const Number o = position / b.inner / rows;
    if (which == Slots::gathered) {
      slots.cells[slot] = b.routed(b.extent, o, b.start + row * b.step, r);
    } else if (const std::optional<Number> k = b.hit(row); k.has_value() == (which == Slots::hits)) {
      slots.cells[slot] = k ? b.routed(b.length, o, *k, r) : 0;
    }
  }
  return slots;
}

void expect_slots(Probe& subject, const Call& call, const Tensor& slots, Slots which) {
  // Machine words wrap modulo 2^64, which the source's size divides, so they do unless a position wraps.
  const bool fits = std::ranges::all_of(call.arguments, [](const Value& value) {
    return !std::holds_alternative<Natural>(value) || std::get<Natural>(value) <= Index{1} << 62U;
  });
  const Tensor expected =
      fits ? required(build_of(call, [](const Natural& number) { return Index{number.get_ui()}; }), slots,
                      which)
           : required(build_of(call), slots, which);
  subject.expect_equal("out", slots, expected, Sameness::bits);
}

bool rows_exist(const Build<Natural>& b) {
  return b.length == 0 || b.start + (b.length - 1) * b.step < b.extent;
}

bool fits_source(const Call& call) {
  const Build<Natural> b = build_of(call);
  const bool gathers = call.operation == &op::build;
  return call.tensor("source").shape.size() == 1 && std::has_single_bit(b.source.size()) &&
         b.outer * (gathers ? b.extent : b.length) * b.inner <= b.source.size() &&
         (!gathers || rows_exist(b));
}

/// The build is one that a slice or its gradient makes.
bool is_public(const Call& call) {
  const Build<Natural> b = build_of(call);
  return b.step > 0 && b.step <= max_index && rows_exist(b) && b.start <= max_index &&
         b.extent <= max_index && b.outer * b.extent * b.inner <= 8192;
}

/// Makes the slice or the gradient whose build this is, and takes its whole result for the slots.
void check_through_operation(Probe& subject, Call call, Slots which) {
  const Build<Index> b = build_of(call, [](const Natural& number) { return Index{number.get_ui()}; });
  const Index stop = b.length == 0 ? b.start : b.start + (b.length - 1) * b.step + 1;
  const Shape whole{b.outer, b.extent, b.inner};
  Tensor input{which == Slots::gathered ? whole : Shape{b.outer, b.length, b.inner}, b.source};
  input.cells.resize(cell_count(input.shape));
  const Tensor& out =
      subject.result(which == Slots::gathered
                         ? make_call(op::slice, input, Index{1}, b.start, stop, b.step)
                         : make_call(op::slice_backward, input, whole, Index{1}, b.start, stop, b.step));
  call.get<Natural>("base") = 0;
  call.get<Natural>("count") = out.cells.size();
  expect_slots(subject, call, out, which);
}

Route through_build(const Operation& build, Slots which) {
  return {{&build}, [which](Probe& subject, const Call& call) {
            expect_slots(subject, call, subject.result(call), which);
          }};
}

Route through_operation(const Operation& operation, Slots which) {
  return {{&operation},
          [which](Probe& subject, const Call& call) { check_through_operation(subject, call, which); },
          is_public};
}

/// The operation's cells are the first slots of the build of its plan.
Route is_its_build(const Operation& operation, const Operation& build) {
  const auto check = [&build](Probe& subject, const Call& call) {
    const bool gathers = &build == &op::build;
    const Tensor& out = subject.result(call);
    const std::vector<Natural>& plan =
        numbers(subject,
                make_call(op::plan_of, gathers ? call.tensor("x").shape : call.shape(), call.index("dim"),
                          call.index("start"), call.index("stop"), call.index("step")),
                6);
    Tensor source{{}, std::get<Tensor>(call.arguments[0]).cells};
    source.cells.resize(std::bit_ceil(source.cells.size()));
    source.shape = {source.cells.size()};
    const Index depth = std::bit_width(std::bit_ceil(out.cells.size())) - 1;
    Tensor slots =
        subject.result(make_call(build, source, depth, Natural(0), plan[0], plan[1], plan[2], plan[3],
                                 plan[4], plan[5], Natural(out.cells.size()), Natural(0)));
    slots.cells.resize(out.cells.size());
    subject.expect_equal("out", out, {out.shape, slots.cells}, Sameness::bits);
  };
  return {{&operation, &op::plan_of, &build}, check};
}

}  // namespace

Laws slice_builds() {
  const std::string restriction =
      "Arrays are flat, and the plan fits its source. Numbers past 2^64 are tried on the oracle alone.";
  constexpr gen::Traits builds = trait::negative_zero | trait::signalling_nan | trait::parallel |
                                 trait::past_31_bits | trait::past_64_bits;
  const std::vector<InputClass> needs{
      {"base > 0", [](const Call& c) { return c.natural("base") > 0; }},
      {"slots past the count",
       [](const Call& c) { return c.natural("base") + (Index{1} << c.index("depth")) > c.natural("count"); }},
      {"step >= 2^31", [](const Call& c) { return c.natural("step") >= 0x80000000; }},
      {"base >= 2^31", [](const Call& c) { return c.natural("base") >= 0x80000000; }},
      {"no splits", [](const Call& c) { return c.natural("splits") == 0; }},
      {"splits > depth", [](const Call& c) { return c.natural("splits") > c.index("depth"); }},
      {"step > 1", [](const Call& c) { return c.natural("step") > 1 && c.natural("length") > 1; }}};
  std::vector<InputClass> with_step_zero = needs;
  with_step_zero.push_back({"step == 0", [](const Call& c) { return c.natural("step") == 0; }});

  Laws laws{
      {.name = "slice_build_cells",
       .source = stated(document::slice, "build"),
       .says = "The slot for output cell (o, k, r), if below the count, holds input cell (o, start + k * "
               "step, r), for any splits.",
       .restriction = restriction,
       .cases = gen::build_calls(op::build, 0),
       .premise = fits_source,
       .traits = builds,
       .needs = with_step_zero,
       .routes = {through_build(op::build, Slots::gathered), through_operation(op::slice, Slots::gathered)}},
      {.name = "slice_scatter_hit",
       .source = stated(document::slice, "scatter_build"),
       .says = "With a positive step, the slot for input cell (o, start + k * step, r) holds gradient cell "
               "(o, k, r), for any splits.",
       .restriction = restriction,
       .cases = gen::build_calls(op::scatter_build, 1),
       .premise = [](const Call& call) { return fits_source(call) && call.natural("step") > 0; },
       .traits = builds,
       .needs = needs,
       .routes = {through_build(op::scatter_build, Slots::hits),
                  through_operation(op::slice_backward, Slots::hits)}},
      {.name = "slice_scatter_miss",
       .source = stated(document::slice, "scatter_build"),
       .says = "The slot for an input cell whose row is not start + k * step, for any k below the length, "
               "holds +0.",
       .restriction = restriction,
       .cases = gen::build_calls(op::scatter_build, 0),
       .premise = fits_source,
       .traits = builds,
       .needs = with_step_zero,
       .routes = {through_build(op::scatter_build, Slots::misses),
                  through_operation(op::slice_backward, Slots::misses)}},
  };
  for (const auto& [operation, build] :
       {std::pair(&op::slice, &op::build), {&op::slice_backward, &op::scatter_build}}) {
    const Source source = derived(document::slice, std::string(build->name));
    laws.push_back({.name = std::string(operation->name) + "_is_its_build",
                    .source = source,
                    .says = "The cells of " + std::string(operation->name) + " are the first slots of the " +
                            source.definition + " of its plan.",
                    .cases = gen::everyday(gen::slice_calls(*operation, gen::Want::valid)),
                    .premise = is_valid,
                    .traits = everyday_tensors,
                    .routes = {is_its_build(*operation, *build)}});
    laws.push_back({.name = std::string(operation->name) + "_build_padding",
                    .source = source,
                    .says = "Every slot of " + source.definition + " from the count on holds +0.",
                    .restriction = restriction,
                    .cases = gen::everyday(gen::build_calls(*build, 0)),
                    .premise = fits_source,
                    .needs = {needs[0], needs[1]},
                    .routes = {through_build(*build, Slots::past_count)}});
  }
  return laws;
}

}  // namespace kernlaw::laws
