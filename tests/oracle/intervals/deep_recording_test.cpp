// A recording's own pass and its plan change no interval, and bound the work on a deep graph.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "oracle/cores.hpp"
#include "oracle/intervals/exact_tier.hpp"
#include "oracle/intervals/interval_output.hpp"
#include "oracle/intervals/screening.hpp"
#include "random_formula.hpp"
#include "trial.hpp"

namespace kernlaw::oracle::intervals {
namespace {

/// A call of the text on ordinary cells, with the true values as the reference's own answer.
struct DeepCall {
  explicit DeepCall(const std::string& text) {
    recording->operation = recorded_operation({"recording", text});
    const formulas::Program& program = formulas::program_of(*recording->operation);
    sizes = {program.fixed_extents, std::vector<Index>(program.parameters.size())};
    Draws draws(1);
    recording->graph = drawn_call(draws, *recording->operation, sizes, Element::float32, false);
    outputs = program.outputs;
    plan.emplace(program, sizes);
    FastTier values = tier(0);
    for (const std::size_t output : outputs) {
      const Shape shape = sizes.shape_of(program.definitions[output]);
      recording->own.push_back({shape, upper_ends_of(values, output, shape, Element::float32)});
    }
    recording->truth = recording->own;
    recording->is_exact.resize(outputs.size());
  }

  FastTier tier(double scale) const {
    return {*recording->graph,
            sizes,
            {.scale = scale},
            SumBound::worst_case,
            FastTier::Use::whole_results,
            &*plan};
  }

  const std::shared_ptr<Recording> recording = std::make_shared<Recording>();
  formulas::Sizes sizes;
  std::vector<std::size_t> outputs;
  std::optional<KeepingPlan> plan;
};

/// Layers of a product and an activation, and then their gradients, which read each layer again.
std::string layers_and_gradients(Index layers, Index rows, Index width, double scale) {
  const std::string cells = fmt::format("[i in {}, j in {}]", rows, width);
  std::string text = fmt::format("operation r(h0[{0}, {1}], w[{1}, {1}]) -> h{2}[{0}, {1}], d0[{0}, {1}]:\n",
                                 rows, width, layers);
  for (Index i = 1; i <= layers; ++i) {
    text += fmt::format(
        "z{1}{0} = {4} * sum(k in {3}: h{2}[i, k] * w[j, k])\nh{1}{0} = maximum(z{1}[i, j], 0.1 * z{1}[i, "
        "j])\n",
        cells, i, i - 1, width, scale);
  }
  text += fmt::format("d{1}{0} = h{1}[i, j]\n", cells, layers);
  for (Index i = layers; i > 0; --i) {
    text += fmt::format("g{1}{0} = d{1}[i, j] * z{1}[i, j]\nd{2}{0} = sum(k in {3}: g{1}[i, k] * w[k, j])\n",
                        cells, i, i - 1, width);
  }
  return text;
}

TEST(DeepRecording, HasTheIntervalsOfTheSameFormulaAsWritten) {
  Index inlined = 0;
  for (Index seed = 0; seed < scaled(400); ++seed) {
    Draws draws(seed);
    const std::string text = RandomFormula(draws).text();
    const Trial trial(draws, operation_of(text), {1, 2, 3, 5, 9}, 3000);
    const auto operation = recorded_operation({"recording", text});
    const formulas::Program& program = formulas::program_of(*operation);
    const Call call{operation.get(), trial.call.arguments};
    inlined += print_graph(program) != print_graph(trial.program) ? 1 : 0;
    const KeepingPlan plan(program, trial.sizes, seed % 2 == 0 ? 0x1p25 : 0);
    ExactTier written(trial.call, trial.sizes, {trial.element, trial.allowed});
    ExactTier recorded(call, trial.sizes, written.errors());
    FastTier inner(call, trial.sizes, {trial.element, trial.allowed, inner_scale}, SumBound::worst_case,
                   FastTier::Use::whole_results, &plan);
    for (const std::size_t output : program.outputs) {
      const Index cell = draws.below(cell_count(trial.sizes.shape_of(program.definitions[output])));
      const Interval due = *written.cell(output, cell);
      const Interval found = *recorded.cell(output, cell);
      ASSERT_TRUE(found.low == due.low && found.high == due.high && found.may_be_nan == due.may_be_nan)
          << trial.described(seed);
      const auto [low, high] = inner.cell(output, cell);
      ASSERT_TRUE(std::isnan(low) ? due.may_be_nan : due.low <= low && due.high >= high)
          << trial.described(seed);
    }
  }
  EXPECT_GT(inlined, 0);
}

TEST(DeepRecording, OnlyAStepThatIsReadOnceIsInlined) {
  const auto operation = recorded_operation({"recording", R"(operation r(x[4]) -> r0[4], r1[]:
      once[i in 4] = exp(x[i])
      twice[i in 4] = once[i] + 1
      broadcast = log(x[0])
      r0[i in 4] = twice[i] * twice[i] - broadcast
      r1 = max(i in 4: r0[i]))"});
  EXPECT_EQ(print_graph(formulas::program_of(*operation)),
            "twice = add(exp(x[i0]), 1)\nbroadcast = log(x[0])\n"
            "r0 = subtract(multiply(twice[i0], twice[i0]), broadcast[])\nr1 = max(over i0, r0[i0])\n");
}

TEST(DeepRecording, ComputesEachProductOnceAndFreesWhatIsSpent) {
  constexpr Index layers = 6;
  constexpr Index rows = 1 << 11;
  constexpr Index width = 256;
  const DeepCall deep(layers_and_gradients(layers, rows, width, 0.05));
  EXPECT_LT(deep.plan->peak_cells, deep.plan->kept_cells);
  FastTier tier = deep.tier(0);
  Index products = 0;
  tier.set_hook([&](FastTier&, const formulas::Node& node, FastTier::Scope&, IntervalArray& values) {
    if (node.is_matrix_product()) products += values.cells;
  });
  for (const std::size_t output : deep.outputs)
    tier.for_each_tile_of(output, [](Index, const Box&, IntervalArray&) {});
  EXPECT_EQ(products, 2 * layers * rows * width);
  EXPECT_FALSE(tier.has_operands_at_hand(deep.outputs[0])) << "the last layer's product is spent early";
  // What was freed is computed again when it is asked for.
  for (std::size_t i = 0; i < 2; ++i)
    EXPECT_EQ(upper_ends_of(tier, deep.outputs[i], {rows, width}, Element::float32),
              deep.recording->own[i].cells);
}

TEST(DeepRecording, SeveralCoresComputeEachProductOnceToo) {
  constexpr Index rows = 1 << 10;
  constexpr Index width = 256;
  const DeepCall deep(layers_and_gradients(2, rows, width, 0.05));
  const UsingEveryCore three(3);
  FastTier tier = deep.tier(0);
  std::atomic<Index> products = 0;
  tier.set_hook([&](FastTier& own, const formulas::Node& node, FastTier::Scope&, IntervalArray& values) {
    if (node.is_matrix_product() && &own != &tier) products += values.cells;
  });
  for (std::size_t i = 0; i < 2; ++i)
    EXPECT_EQ(upper_ends_of(tier, deep.outputs[i], {rows, width}, Element::float32),
              deep.recording->own[i].cells);
  EXPECT_EQ(products, 4 * rows * width);
}

TEST(DeepRecording, APlanTradesWorkForMemory) {
  const auto operation = recorded_operation({"recording", layers_and_gradients(16, 1 << 14, 256, 0.1)});
  const formulas::Program& program = formulas::program_of(*operation);
  const formulas::Sizes sizes{program.fixed_extents, {0, 0}};
  const KeepingPlan roomy(program, sizes, HUGE_VAL);
  const KeepingPlan tight(program, sizes, 0x1p26);
  EXPECT_GT(roomy.peak_cells, 0x1p26);
  EXPECT_LE(tight.peak_cells, 0x1p26);
  EXPECT_LT(tight.work, 8 * formulas::work_of(program, sizes));
}

TEST(DeepRecording, CellsThatOnlyALongSearchCouldDecideAreNotJudged) {
  // Every step is exact, which the outer tier cannot tell, and each cell depends on millions of ops.
  const DeepCall deep(R"(operation r(x[]) -> r0[2048]:
      a[i in 2048, j in 2048] = (i + j) % 2
      b[i in 2048] = sum(j in 2048: a[i, j])
      r0[i in 2048] = sum(j in 2048: b[j]) + i)");
  Tensor answer = deep.recording->own[0];
  for (Word& cell : answer.cells) ++cell;
  const Model model = recorded_model(deep.recording);
  const WrongCells undecided = model.outputs[0]->wrong_cells(answer, freedom::none, Search::list);
  EXPECT_THAT(undecided.positions, testing::IsEmpty());
  EXPECT_EQ(undecided.accuracy.not_judged, 2048);
  answer.cells[2000] = 0;
  EXPECT_EQ(model.outputs[0]->wrong_cells(answer, freedom::none, Search::list).worst->position, 2000);
}

TEST(DeepRecording, StacksThousandsOfSteps) {
  std::string text = "operation r(x[4096, 2]) -> r0[2, 4096]:\n";
  std::string names;
  for (Index i = 0; i < 4096; ++i) {
    text += fmt::format("h{0}[j in 2] = x[{0}, j]\n", i);
    names += fmt::format(", h{}", i);
  }
  const DeepCall deep(text + "r0[j in 2, i in 4096] = pick(i * 2 + j" + names + ")");
  const std::vector<Word>& x = deep.recording->graph->tensor("x").cells;
  for (Index cell = 0; cell < x.size(); ++cell)
    ASSERT_EQ(deep.recording->own[0].cells[cell % 2 * 4096 + cell / 2], x[cell]);
}

}  // namespace
}  // namespace kernlaw::oracle::intervals
