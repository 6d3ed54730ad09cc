// The rule of the accuracy law, on a model kernel whose runs are given, and the model kernel of a formula.
#include <gmock/gmock.h>

#include <random>

#include "formulas/library.hpp"
#include "oracle/accuracy/accuracy_output.hpp"
#include "oracle/accuracy/formula_kernel.hpp"
#include "oracle/arithmetic/arithmetic.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw::oracle::accuracy {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Tensor row_of(const std::vector<float>& values, Element element = Element::float32) {
  Tensor row{{values.size()}, {}, {}, element};
  for (const float value : values) row.cells.push_back(word_of(value));
  return row;
}

struct ScriptedKernel final : ModelKernel {
  Element working_dtype() override { return working; }
  const Tensor& truth(std::size_t) override { return values; }
  const Tensor* own_answer(std::size_t) override { return own ? &*own : nullptr; }
  std::optional<std::vector<ErrorSizes>> errors_in_run(Index run, Freedoms allowed) override {
    ++runs;
    const std::optional<ErrorSizes> errors = script(run, allowed);
    return errors ? std::optional(std::vector{*errors}) : std::nullopt;
  }

  Element working = Element::float32;
  Tensor values = row_of({1, -1, 1, -1});
  std::optional<Tensor> own;
  std::function<std::optional<ErrorSizes>(Index, Freedoms)> script = [](Index, Freedoms) {
    return ErrorSizes{};
  };
  Index runs = 0;
};

struct AccuracyRule : testing::Test {
  WrongCells judge(const std::vector<float>& answer, Freedoms allowed = freedom::none,
                   Search search = Search::list) {
    if (model.outputs.empty()) model = model_of(kernel, {{kernel->values.shape, element}});
    return model.outputs[0]->wrong_cells(row_of(answer, element), allowed, search);
  }
  void give_every_run(ErrorSizes errors) {
    kernel->script = [errors](Index, Freedoms) { return errors; };
  }

  std::shared_ptr<ScriptedKernel> kernel = std::make_shared<ScriptedKernel>();
  Element element = Element::float32;
  Model model;
};

TEST_F(AccuracyRule, AnAnswerWithinTheFloorNeedsNoRun) {
  const WrongCells found = judge({1 + 0x1p-16F, -1, 1, -1 + 0x1p-16F});
  EXPECT_THAT(found.positions, IsEmpty());
  EXPECT_EQ(found.accuracy.sharp, 4);
  EXPECT_EQ(kernel->runs, 0);
}

TEST_F(AccuracyRule, RunsAreKeptAndStopAtTheFirstThatClears) {
  kernel->script = [](Index run, Freedoms) { return run == 4 ? ErrorSizes{0.01, 0.01, 0.01} : ErrorSizes{}; };
  EXPECT_THAT(judge({1.0149F, -1, 1, -1}).positions, IsEmpty());
  EXPECT_THAT(judge({1, -1, 1.0149F, -1}, freedom::common).positions, IsEmpty());
  EXPECT_EQ(kernel->runs, 5);
  const WrongCells found = judge({1, -1, 1.0151F, -1});
  EXPECT_THAT(found.positions, ElementsAre(2));
  EXPECT_THAT(found.inaccuracy->in_words, HasSubstr("largest error is 0.0151, which is 1.51 times"));
  EXPECT_TRUE(found.worst->is_near_miss);
  EXPECT_EQ(kernel->runs, model_runs);
}

TEST_F(AccuracyRule, EachMeasureRejectsAlone) {
  give_every_run({0.01, 0.03, 0.001});
  EXPECT_THAT(judge({1.01F, -0.99F, 1.01F, -0.99F}).positions, IsEmpty());
  EXPECT_THAT(judge({1.02F, -0.98F, 1.02F, -0.98F}).inaccuracy->in_words, HasSubstr("root mean square"));
  const WrongCells scaled = judge({1.01F, -1.01F, 1.01F, -1.01F});
  EXPECT_THAT(scaled.inaccuracy->in_words, HasSubstr("gain"));
  EXPECT_THAT(scaled.positions, ElementsAre(0, 1, 2, 3));
}

TEST_F(AccuracyRule, TwiceTheReferencesOwnErrorIsALevel) {
  kernel->own = row_of({1.01F, -1, 1, -1});
  EXPECT_THAT(judge({1, -1.029F, 1, -1}).positions, IsEmpty());
  EXPECT_THAT(judge({1, -1.031F, 1, -1}).positions, ElementsAre(1));
}

TEST_F(AccuracyRule, MoreFreedomsRejectNothingThatFewerCleared) {
  kernel->script = [](Index, Freedoms allowed) {
    return allowed == freedom::none ? ErrorSizes{0.01, 0.01, 0.01} : ErrorSizes{};
  };
  EXPECT_THAT(judge({1.01F, -1, 1, -1}).positions, IsEmpty());
  EXPECT_THAT(judge({1.01F, -1, 1, -1}, all_freedoms).positions, IsEmpty());
}

TEST_F(AccuracyRule, FewerFreedomsDoNotBorrowTheRunsOfMore) {
  kernel->script = [](Index, Freedoms allowed) {
    return allowed != freedom::none ? ErrorSizes{0.01, 0.01, 0.01} : ErrorSizes{};
  };
  EXPECT_THAT(judge({1.01F, -1, 1, -1}, freedom::tf32).positions, IsEmpty());
  EXPECT_THAT(judge({1.01F, -1, 1, -1}).positions, ElementsAre(0));
}

TEST_F(AccuracyRule, AMissingRunIsNoPass) {
  kernel->script = [](Index, Freedoms) { return std::nullopt; };
  EXPECT_THROW(judge({1.01F, -1, 1, -1}), CannotJudge);
  EXPECT_FALSE(judge({1.01F, -1, 1, -1}, freedom::tf32, Search::first_or_undecided).positions.empty());
}

TEST_F(AccuracyRule, ANoisyModelIsBluntUnlessTheAnswerIsNearAnyway) {
  give_every_run({0.2, 0.2, 0.2});
  EXPECT_EQ(judge({1.1F, -1, 1, -1}).accuracy.blunt, 4);
  EXPECT_EQ(judge({1, -1, 1, -1}).accuracy.sharp, 4);
}

TEST_F(AccuracyRule, OnlyFiniteCellsCountButNoOtherMayBeLost) {
  element = Element::float16;
  kernel->values = row_of({1, NAN, 60000, 2, 3});
  kernel->own = row_of({1, NAN, 60000, 2, INFINITY});
  const WrongCells found = judge({1, 7, INFINITY, 2, NAN});
  EXPECT_THAT(found.positions, IsEmpty());
  EXPECT_EQ(found.accuracy.not_judged, 3);
  EXPECT_THAT(judge({NAN, float_of(poison_word), 60000, INFINITY, 3}).positions, ElementsAre(0, 1, 3));
  const WrongCells overflowed = judge({1, 0, 60000, INFINITY, 3}, freedom::half_overflow);
  EXPECT_THAT(overflowed.positions, IsEmpty());
  EXPECT_EQ(overflowed.accuracy.sharp, 0);
}

TEST_F(AccuracyRule, AReferencesIntegersAreMeasuredToo) {
  element = Element::int64;
  kernel->own = kernel->values = row_of({1, -1, 5, -1});
  EXPECT_EQ(judge({1, -1, 5, -1}).accuracy.sharp, 4);
  EXPECT_THAT(judge({1, -1, 1, -1}).positions, ElementsAre(2));
}

TEST_F(AccuracyRule, EightBitsEarnNothing) {
  element = Element::float8_e5m2;
  EXPECT_EQ(judge({1, -1, 1, -1}).accuracy.not_judged, 4);
}

const Operation& defined(const std::string& text) {
  return formulas::register_formula(std::move(formulas::programs_in({"test.kl", text})[0]));
}

TEST(FormulaKernel, IsForSumsInSeriesWithAMatrixProduct) {
  const auto has_law = [](const std::string& value) {
    return applies_to(
        defined("operation series(a[n, k], b[k, m]) -> out[n, m]:\n"
                "  total[n] = sum(k: a[n, k])\n"
                "  product[n, m] = sum(k: a[n, k] * b[k, m])\n"
                "  out[n, m] = product[n, m] * total[n] + " +
                value));
  };
  EXPECT_FALSE(has_law("1"));
  EXPECT_FALSE(has_law("sum(k: a[n, k] - total[n])"));
  EXPECT_TRUE(has_law("sum(k: (a[n, k] / total[n]) * b[k, m])"));
  EXPECT_TRUE(has_law("mean(j in m: product[n, j])"));
}

/// out = cast(x @ w) @ v, as a kernel with plain float32 loops gives it.
struct TwoLayers {
  TwoLayers(std::mt19937& random, Element element, Index rows, Index width, Index columns)
      : element(element),
        x(normal(random, {rows, width})),
        w(normal(random, {width, width})),
        v(normal(random, {width, columns})) {}

  Word stored(float value) const {
    return is_narrow_float(element) ? integer_arithmetic.round_to_half(word_of(value), element)
                                    : word_of(value);
  }
  Tensor normal(std::mt19937& random, const Shape& shape) const {
    Tensor tensor{shape, std::vector<Word>(shape[0] * shape[1]), {}, element};
    for (Word& cell : tensor.cells) cell = stored(std::normal_distribution<float>()(random));
    return tensor;
  }
  Tensor product(const Tensor& a, const Tensor& b, float scale) const {
    Tensor out{{a.shape[0], b.shape[1]}, {}, {}, element};
    for (Index cell = 0; cell < a.shape[0] * b.shape[1]; ++cell) {
      float sum = 0;
      for (Index k = 0; k < a.shape[1]; ++k)
        sum += float_of(a.cells[cell / b.shape[1] * a.shape[1] + k]) *
               float_of(b.cells[k * b.shape[1] + cell % b.shape[1]]);
      out.cells.push_back(stored(sum * scale));
    }
    return out;
  }
  WrongCells judged(float scale = 1) const {
    static const Operation& operation = defined(
        "operation two_layers(x[n, k], w[k, j], v[j, m]) -> out[n, m]:\n"
        "  h[n, j] = cast(sum(k: x[n, k] * w[k, j]))\n"
        "  out[n, m] = sum(j: h[n, j] * v[j, m])");
    const Call call = make_call(operation, x, w, v);
    const Model model = oracle::model_of(call, Criterion::accuracy);
    return model.outputs[0]->wrong_cells(product(product(x, w, scale), v, 1), freedom::none, Search::list);
  }

  Element element;
  Tensor x, w, v;
};

constexpr int trials = 500;

TEST(FormulaKernel, RaisesNoAlarmOnFewCellsOrOnCellsThatCancel) {
  std::mt19937 random(1);
  for (int trial = 0; trial < trials; ++trial) {
    for (const Element element : bit_exact_dtypes) {
      TwoLayers layers(random, element, 1 + trial % 3, 1 + random() % 8, 1 + trial / 3 % 2);
      ASSERT_THAT(layers.judged().positions, IsEmpty()) << trial;
      // The second hidden cell is the first or next to it, and its weights are the opposite.
      layers = TwoLayers(random, element, 1 + trial % 3, 2, 1 + trial / 3 % 2);
      for (const Index k : {0, 2})
        layers.w.cells[k + 1] = layers.w.cells[k] + random() % 2 * dtype_of(element).word_step();
      const Index columns = layers.v.shape[1];
      for (Index m = 0; m < columns; ++m) layers.v.cells[columns + m] = layers.v.cells[m] ^ sign_bit;
      ASSERT_THAT(layers.judged().positions, IsEmpty()) << trial;
    }
  }
}

TEST(FormulaKernel, CatchesAGainThatIsLostInTheNoise) {
  std::mt19937 random(1);
  const TwoLayers layers(random, Element::bfloat16, 48, 48, 48);
  EXPECT_EQ(layers.judged().accuracy.sharp, 48 * 48);
  EXPECT_THAT(layers.judged(1.01F).inaccuracy.value().in_words, HasSubstr("gain"));
}

/// Whether out = step(x) @ v is accurate, where a kernel gives `step_of` for the formula's `step`.
bool is_accurate(TwoLayers layers, const std::string& step, const std::function<double(double)>& step_of,
                 Freedoms allowed) {
  const Call call = make_call(defined("operation activated(x[n, k], v[k, m]) -> out[n, m]:\n"
                                      "  h[n, k] = " +
                                      step +
                                      "(x[n, k])\n"
                                      "  out[n, m] = sum(k: h[n, k] * v[k, m])"),
                              layers.x, layers.v);
  for (Word& cell : layers.x.cells) cell = word_of(static_cast<float>(step_of(float_of(cell))));
  const Model model = accuracy::formula_model(call, oracle::model_of(call));
  return model.outputs[0]
      ->wrong_cells(layers.product(layers.x, layers.v, 1), allowed, Search::list)
      .positions.empty();
}

TEST(FormulaKernel, HasTheNoiseOfAHardwareTanhOnlyUnderApproxTanh) {
  std::mt19937 random(1);
  const TwoLayers layers(random, Element::float32, 24, 24, 24);
  for (const std::string step : {"tanh", "sigmoid", "silu"}) {
    const auto off_by = [&](double share) {
      return [&step, share](double x) {
        if (step == "tanh") return std::tanh(x) * (1 + share);
        return (step == "silu" ? x : 1) * (1 + std::tanh(x / 2) * (1 + share)) / 2;
      };
    };
    for (const double share : {0x1p-11, -0x1p-11}) {
      EXPECT_FALSE(is_accurate(layers, step, off_by(share), freedom::gpu)) << step;
      EXPECT_TRUE(is_accurate(layers, step, off_by(share), freedom::approx_tanh)) << step;
      EXPECT_FALSE(is_accurate(layers, step, off_by(2 * share), freedom::approx_tanh)) << step;
    }
  }
}

TEST(FormulaKernel, LosesSubnormalFactorsOnlyUnderHalfFlush) {
  std::mt19937 random(1);
  TwoLayers layers(random, Element::float16, 24, 24, 24);
  for (Word& cell : layers.x.cells) cell = layers.stored(float_of(cell) * 0x1p-12F);
  const auto zero_under = [](double least) {
    return [least](double x) { return std::abs(x) < least ? 0 : x; };
  };
  EXPECT_FALSE(is_accurate(layers, "cast", zero_under(0x1p-14), freedom::gpu));
  EXPECT_TRUE(is_accurate(layers, "cast", zero_under(0x1p-14), freedom::half_flush));
  EXPECT_FALSE(is_accurate(layers, "cast", zero_under(0x1p-13), freedom::half_flush));
}

TEST(FormulaKernel, LeavesACastThatOverflowsUnjudged) {
  std::mt19937 random(1);
  TwoLayers layers(random, Element::float16, 2, 1, 1);
  layers.x.cells[0] = layers.w.cells[0] = word_of(512.0F);
  layers.v.cells[0] = word_of(0x1p-10F);
  const WrongCells found = layers.judged();
  EXPECT_THAT(found.positions, IsEmpty());
  EXPECT_EQ(found.accuracy.not_judged, 1);
}

}  // namespace
}  // namespace kernlaw::oracle::accuracy
