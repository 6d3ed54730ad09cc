// The fast tier accepts only what the definition does, and nearly all that a right kernel gives. It rejects
// only what the definition does.
#include <hwy/targets.h>

#include <iomanip>

#include "any_kernel.hpp"
#include "oracle/intervals/exact_tier.hpp"
#include "oracle/intervals/screening.hpp"
#include "random_formula.hpp"
#include "trial.hpp"

namespace kernlaw::oracle::intervals {
namespace {

struct Coverage {
  Index compared = 0;
  /// Those where the fast tier takes the words at both of the definition's ends, or nearly all between.
  Index nearly_whole = 0;
  /// Those where the outer tier rejects an answer that is three widths and a thousandth of itself away.
  Index rejecting = 0;
};

std::vector<std::pair<double, double>> fast_intervals(FastTier& tier, std::size_t definition,
                                                      const Shape& shape) {
  std::vector<std::pair<double, double>> intervals(cell_count(shape));
  Box whole;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) whole[axis].count = shape[axis];
  const Indices own = first_indices(shape.size());
  const IndexStrides steps = strides_over(whole, own);
  tier.for_each_tile_of(definition, [&](Index, const Box& tile, IntervalArray& values) {
    Index first = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) first += tile[axis].first * steps[axis];
    Index cell = 0;
    for (const Index offset : offsets_over(tile, own, steps)) {
      intervals.at(first + offset) = {values.ends.low[cell], values.ends.high[cell]};
      ++cell;
    }
  });
  return intervals;
}

/// Nothing where the outer tier reads out of range, which a condition that it leaves undecided may make it
/// do.
template <class Work>
std::optional<std::invoke_result_t<Work>> unless_out_of_range(const Work& work) {
  try {
    return work();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void expect_to_hold(std::pair<double, double> outer, const Interval& due, Index cell) {
  if (std::isnan(outer.first)) return;
  EXPECT_TRUE(!due.may_be_nan && due.low >= outer.first && due.high <= outer.second)
      << std::setprecision(17) << "the outer tier gives " << outer.first << " to " << outer.second
      << " in cell " << cell << ", and the definition " << due.low.nearest() << " to " << due.high.nearest()
      << (due.may_be_nan ? " or NaN" : "");
}

/// The definition is slow, so it gets the last cell and then random ones, for so many of its steps.
void hold_output_to_definition(Draws& draws, const Trial& trial, std::size_t which, Index steps,
                               Coverage& coverage) {
  const Output& output = *trial.model.outputs[which];
  const std::size_t definition = trial.program.outputs[which];
  ExactTier exact(trial.call, trial.sizes, {trial.element, trial.allowed});
  FastTier fast(trial.call, trial.sizes, {trial.element, trial.allowed, inner_scale},
                draws.among({SumBound::worst_case, SumBound::worst_case, SumBound::worst_case,
                             SumBound::sampled, SumBound::usual, SumBound::usual_or_in_order}));
  const auto intervals = fast_intervals(fast, definition, output.shape);
  FastTier& of_numbers = fast.preferring_numbers();
  const auto numbers = fast_intervals(of_numbers, definition, output.shape);
  const ErrorModel outer_errors{trial.element, trial.allowed, outer_scale};
  FastTier outer_tier(trial.call, trial.sizes, outer_errors, SumBound::worst_case);
  FastTier probe(trial.call, trial.sizes, outer_errors, SumBound::worst_case, FastTier::Use::single_cells);
  const auto outer =
      unless_out_of_range([&] { return fast_intervals(outer_tier, definition, output.shape); });
  const Index cells = intervals.size();
  Tensor just_outside{output.shape, std::vector<Word>(cells), {}, output.element};
  std::vector<Index> wrong;
  for (Index tried = 0, spent = 0; tried < std::min<Index>(cells, 200) && spent < steps; ++tried) {
    const Index cell = cells <= 200 || tried == 0 ? cells - 1 - tried : draws.below(cells);
    const std::optional<Interval> due = exact.cell(definition, cell, 4 * steps);
    spent += exact.ops();
    if (!due) continue;
    if (outer) expect_to_hold((*outer)[cell], *due, cell);
    if (outer && tried < 4) expect_to_hold(probe.cell(definition, cell), *due, cell);
    const bool may_be_nan = std::isnan(intervals[cell].first);
    ASSERT_TRUE(due->may_be_nan || !may_be_nan) << "cell " << cell << " of output " << which;
    const auto [low, high] = may_be_nan ? numbers[cell] : intervals[cell];
    if (std::isnan(low)) continue;
    ASSERT_TRUE(low <= high && due->low <= low && due->high >= high)
        << std::setprecision(17) << "cell " << cell << " of output " << which << " is " << low << " to "
        << high << ", and by definition " << due->low.nearest() << " to " << due->high.nearest();

    if (due->may_be_nan) continue;

    const double side = draws.sign() * HUGE_VAL;
    const Word end = nearest_word(side < 0 ? due->low : due->high, output.element);
    just_outside.cells[cell] = float_of(end) == side ? quiet_nan : next_word(end, side, output.element);
    wrong.push_back(cell);
    if (fast.bound() != SumBound::worst_case) continue;
    ++coverage.compared;
    const double width = minus(due->high, due->low, down).nearest();
    coverage.nearly_whole += low == due->low.nearest() || high - low >= 0.95 * width ? 1 : 0;
    const double far =
        high + 3 * width + std::abs(high) * (trial.element == Element::float32 ? 1e-3 : 0.05) + 1e-6;
    coverage.rejecting += !std::isfinite(far) || (outer && (*outer)[cell].second < far) ? 1 : 0;
  }
  const CellSet is_open = screen(fast, definition, just_outside, output.element).suspects;
  for (const Index cell : wrong)
    ASSERT_TRUE(is_open[cell]) << cell << " is " << decimal(just_outside.cells[cell]);
}

void hold_to_definition(Draws& draws, const Trial& trial, Index seed, Index steps, Coverage& coverage) {
  const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  hwy::SetSupportedTargetsForTest(draws.one_in(4) ? draws.among(targets) : 0);
  for (std::size_t which = 0; which < trial.model.outputs.size(); ++which)
    hold_output_to_definition(draws, trial, which, steps, coverage);
  hwy::SetSupportedTargetsForTest(0);
  EXPECT_FALSE(testing::Test::HasFailure()) << trial.described(seed);
}

const std::vector<Index> across_tiles{1, 1, 2, 3, 5, 7, 9, 17, 33, 70, 191, 193, 257, 400, 4097, 17000};

TEST(FastTier, BracketsTheDefinitionOfARandomFormula) {
  Coverage coverage;
  for (Index seed = 0; seed < scaled(1500) && !HasFailure(); ++seed) {
    Draws draws(seed);
    const bool is_large = seed % 10 == 0;
    const Trial trial(draws, operation_of(RandomFormula(draws).text()),
                      is_large ? across_tiles : std::vector<Index>{1, 2, 3, 5, 7, 9, 17},
                      is_large ? 2e5 : 1e4);
    hold_to_definition(draws, trial, seed, is_large ? 10'000 : 1000, coverage);
  }
  EXPECT_GT(coverage.nearly_whole, coverage.compared * 97 / 100);
  EXPECT_GT(coverage.rejecting, coverage.compared * 9 / 10);
}

TEST(FastTier, BracketsTheDefinitionOfAShippedFormula) {
  Coverage coverage;
  for (Index seed = 0; seed < scaled(12) * shipped_operations().size() && !HasFailure(); ++seed) {
    Draws draws(seed);
    // Past 2^20 cells, no definition is kept whole.
    const double most_work = seed % 97 == 96 ? 3e7 : 3e5;
    const Trial trial(draws, *shipped_operations()[seed % shipped_operations().size()], across_tiles,
                      most_work);
    hold_to_definition(draws, trial, seed, static_cast<Index>(most_work / 30), coverage);
  }
  EXPECT_GT(coverage.nearly_whole, coverage.compared * 97 / 100);
  EXPECT_GT(coverage.rejecting, coverage.compared * 9 / 10);
}

TEST(FastTier, BracketsTheDefinitionOfALongCausalAttention) {
  Coverage coverage;
  for (Index seed = 0, causal = 0; causal < scaled(6) && !HasFailure(); ++seed) {
    Draws draws(seed);
    const Trial trial(draws, operation_named(seed % 3 == 0 ? "attention_backward" : "attention"),
                      {1, 1, 2, 70, 250}, 2e6);
    if (trial.sizes.integers.back() == 0 || longest_reduction(trial.program, trial.sizes) < 70) continue;
    ++causal;
    hold_to_definition(draws, trial, seed, 50'000, coverage);
  }
  EXPECT_GT(coverage.compared, 0);
}

TEST(FastTier, AcceptsNearlyAllOfARightAnswer) {
  Index cells = 0;
  Index open = 0;
  for (Index seed = 0; seed < scaled(400); ++seed) {
    Draws draws(seed);
    const Operation& operation = seed % 2 == 0 ? *shipped_operations()[seed / 2 % shipped_operations().size()]
                                               : operation_of(RandomFormula(draws).text());
    const Trial trial(draws, operation, {1, 2, 5, 9, 17}, 2000);
    FastTier fast(trial.call, trial.sizes, {trial.element, trial.allowed, inner_scale}, SumBound::worst_case);
    const std::vector<Tensor> answers =
        AnyKernel(draws, trial.call, trial.sizes, trial.element, trial.allowed).outputs();
    for (std::size_t i = 0; i < answers.size(); ++i) {
      cells += answers[i].cells.size();
      open += screen(fast, trial.program.outputs[i], answers[i], answers[i].element).suspects.count();
    }
  }
  EXPECT_LT(open, cells / 1000);
}

}  // namespace
}  // namespace kernlaw::oracle::intervals
