// Calls that are too large or too deep for the definition alone.
#include <gmock/gmock.h>

#include "oracle/cores.hpp"
#include "oracle/intervals/interval_output.hpp"
#include "trial.hpp"

namespace kernlaw::oracle::intervals {
namespace {

Tensor ordinary_tensor(Draws& draws, const Shape& shape) {
  return drawn_tensor(draws, shape, {}, Element::float32, Values::ordinary);
}

Call large_attention(Draws& draws) {
  const Shape keys{1, 1, 1024, 64};
  return {&operation_named("attention"),
          {ordinary_tensor(draws, {1, 1, 512, 64}), ordinary_tensor(draws, keys),
           ordinary_tensor(draws, keys), Scalar{word_of(0.125F)}, Index{0}}};
}

TEST(Recheck, CatchesASpoiledFastTierOnALargeAttention) {
  Index rechecked = 0;
  int caught = 0;
  for (Index seed = 0; seed < 6; ++seed) {
    Draws draws(seed);
    const Call call = large_attention(draws);
    const Tensor answer = model_of(call).outputs[0]->reference();
    const Search search = seed % 2 == 0 ? Search::list : Search::count;
    const Index count =
        model_of(call).outputs[0]->wrong_cells(answer, freedom::none, search).accuracy.rechecked;
    rechecked += count;
    if (count == 0) continue;
    // The answer is right, so only a comparison of the intervals themselves can show that the tier is lax.
    const Model spoiled = formula_model(call, seed % 2 == 0 ? 1.5 : 20);
    EXPECT_THAT([&] { spoiled.outputs[0]->wrong_cells(answer, freedom::none, search); },
                testing::ThrowsMessage<std::logic_error>(testing::HasSubstr("the fast tier permits")));
    ++caught;
  }
  EXPECT_GE(caught, 2);
  EXPECT_EQ(rechecked, 6 * caught) << "attention has six definitions";
}

TEST(OuterTier, CountsTheWrongCellsOfALargeAnswer) {
  Draws draws(1);
  const Call call = large_attention(draws);
  const Model model = model_of(call);
  Tensor answer = model.outputs[0]->reference();
  std::vector<Index> spoiled;
  for (Index cell = 5; cell < answer.cells.size(); cell += 7) {
    answer.cells[cell] = word_of(float_of(answer.cells[cell]) + 0.01F);
    spoiled.push_back(cell);
  }
  const WrongCells wrong = model.outputs[0]->wrong_cells(answer, freedom::none, Search::count);
  EXPECT_EQ(wrong.positions, spoiled);
  EXPECT_TRUE(wrong.is_exact);
}

TEST(SeveralCores, GiveTheVerdictOfOne) {
  Draws draws(2);
  Call call = large_attention(draws);
  Tensor& queries = std::get<Tensor>(call.arguments[0]);
  queries = ordinary_tensor(draws, {1, 1, 1200, 64});
  // Only one part has cells that may be NaN.
  queries.cells[Index{700} * 64] = quiet_nan;
  const Tensor right = model_of(call).outputs[0]->reference();
  Tensor answer = right;
  const std::vector<Index> spoiled{3, 30'000, Index{700} * 64, answer.cells.size() - 1};
  for (const Index cell : spoiled) answer.cells[cell] = word_of(9);
  const WrongCells alone = model_of(call).outputs[0]->wrong_cells(answer, freedom::none, Search::count);
  EXPECT_EQ(alone.positions, spoiled);

  const UsingEveryCore three(3);
  EXPECT_EQ(model_of(call).outputs[0]->reference().cells, right.cells);
  const WrongCells shared = model_of(call).outputs[0]->wrong_cells(answer, freedom::none, Search::count);
  EXPECT_EQ(shared.positions, spoiled);
  const auto counts = [](const Accuracy& of) {
    return std::array{of.sharp, of.blunt, of.not_judged, of.total_used};
  };
  EXPECT_EQ(counts(shared.accuracy), counts(alone.accuracy));
}

TEST(SeveralCores, PassOnTheErrorOfTheFirstPart) {
  const auto work = [](Index part) {
    if (part > 0) throw InputError(std::to_string(part));
  };
  EXPECT_THAT([&] { run_parts(4, work); }, testing::ThrowsMessage<InputError>("1"));
}

TEST(DeepFormula, TwentyThousandStepsAreJudgedInBothTiers) {
  std::string text = "operation deep(x[n]) -> out[n]:\n v0[n] = x[n]\n";
  for (int i = 1; i <= 20'000; ++i)
    text += " v" + std::to_string(i) + "[n] = v" + std::to_string(i - 1) + "[n] + 1\n";
  const Call call =
      make_call(operation_of(text + " out[n] = v20000[n]"), Tensor{{2}, {word_of(1), word_of(2)}});
  const Model model = model_of(call);
  Tensor answer{{2}, {word_of(20'001), word_of(20'002)}};
  EXPECT_THAT(model.outputs[0]->wrong_cells(answer, freedom::none, Search::list).positions,
              testing::IsEmpty());
  // Every step is exact, which only the definition can tell.
  answer.cells[1] += 1;
  EXPECT_THAT(model.outputs[0]->wrong_cells(answer, freedom::none, Search::list).positions,
              testing::ElementsAre(1));
}

}  // namespace
}  // namespace kernlaw::oracle::intervals
