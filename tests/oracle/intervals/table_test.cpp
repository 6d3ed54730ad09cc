// The table of errors, on values whose intervals are known.
#include <gmock/gmock.h>

#include "draws.hpp"
#include "oracle/intervals/exact_tier.hpp"
#include "oracle/intervals/fast/fast_tier.hpp"
#include "oracle/model.hpp"

namespace kernlaw::oracle::intervals {
namespace {

using Cells = std::vector<float>;

Tensor row_of(const Cells& values, Element element = Element::float32) {
  Tensor row{{values.size()}, {}, {}, element};
  for (const float value : values) row.cells.push_back(word_of(value));
  return row;
}

/// Of an expression over x[n] and the scalar s, where a and b are the first and the last of x.
Interval interval_of(const std::string& expression, const Cells& x, const ErrorModel& errors = {},
                     Scalar s = {}) {
  const Operation& operation = operation_of(
      "operation one(x[n], s: scalar in [0, 1]) -> out[]:\n a = x[0]\n b = x[size(n) - 1]\n out = " +
      expression);
  const Call call = make_call(operation, row_of(x, errors.element), s);
  const auto sizes = std::get<formulas::Sizes>(formulas::sizes_of(call));
  return *ExactTier(call, sizes, errors).cell(formulas::program_of(operation).outputs[0], 0);
}

ErrorModel under(Freedoms allowed, Element element = Element::float32) { return {element, allowed}; }

MATCHER_P2(Spans, low, high, "") {
  *result_listener << arg.low.nearest() << " to " << arg.high.nearest() << (arg.may_be_nan ? " or NaN" : "");
  return !arg.may_be_nan && arg.low == Real(low) && arg.high == Real(high);
}

MATCHER_P2(IsAround, value, error, "") {
  const double below = minus(value, arg.low, up).nearest() / error;
  const double above = minus(arg.high, value, up).nearest() / error;
  *result_listener << below << " and " << above << " times that error";
  return !arg.may_be_nan && std::abs(below - 1) < 1e-3 && std::abs(above - 1) < 1e-3;
}

auto IsOffByShare(double value, double share) { return IsAround(value, share * std::abs(value)); }

const double third = 1.0F / 3;

TEST(ErrorTable, ARealHoldsAnyDouble) {
  for (const double number : {0.0, 1.0, -0.1, M_PI, DBL_MAX, -DBL_MIN, DBL_TRUE_MIN, -HUGE_VAL}) {
    EXPECT_EQ(Real(number).toward(down), number);
    EXPECT_EQ((-Real(number)).toward(up), -number);
  }
}

TEST(ErrorTable, ArithmeticIsOffByOneRounding) {
  EXPECT_THAT(interval_of("a + b", {1.0F / 3, 3}), IsOffByShare(third + 3, u));
  EXPECT_THAT(interval_of("a - b", {1.0F / 3, 3}), IsOffByShare(third - 3, u));
  EXPECT_THAT(interval_of("a * b", {1.0F / 3, 3}), IsOffByShare(third * 3, u));
  EXPECT_THAT(interval_of("square(a)", {1.0F / 3}), IsOffByShare(third * third, u));
  EXPECT_THAT(interval_of("sqrt(a)", {2}), IsOffByShare(std::sqrt(2), u));
  EXPECT_THAT(interval_of("a / b", {6, 3}), IsOffByShare(2, 2 * u));
  EXPECT_THAT(interval_of("a / b", {6, 3}, under(freedom::approx_div)), IsOffByShare(2, u + 2.5 * ulp));
}

TEST(ErrorTable, ArithmeticThatFitsIsExact) {
  EXPECT_THAT(interval_of("sqrt(square(a) + b * b) - 1", {3, 4}), Spans(4, 4));
  EXPECT_THAT(interval_of("a + a", {0x1p-149F}), Spans(0x1p-148, 0x1p-148));
  EXPECT_THAT(interval_of("abs(minimum(a, -b)) - max(n: x[n]) + min(n: x[n])", {0.1F, 0.3F}),
              Spans(0.1F, 0.1F));
}

TEST(ErrorTable, FloorAndRoundAreExact) {
  EXPECT_THAT(interval_of("floor(a)", {-2.5}), Spans(-3, -3));
  EXPECT_THAT(interval_of("round(a) * 10 + round(b)", {2.5, 3.5}), Spans(24, 24));
  EXPECT_THAT(interval_of("floor(a / b)", {6, 3}), Spans(1, 2));
}

TEST(ErrorTable, ANamedCastIgnoresTheRunsType) {
  EXPECT_THAT(interval_of("bfloat16(a)", {1.0F / 3}), IsOffByShare(third, 0x1p-8));
  EXPECT_THAT(interval_of("float16(a)", {1.0F / 3}), IsOffByShare(third, 0x1p-11));
}

TEST(ErrorTable, RoundoffIsThatOfTheWorkingType) {
  for (const auto& [errors, roundoff] : {std::pair(under(freedom::none), 0x1p-24),
                                         {under(freedom::tf32), 0x1p-10},
                                         {under(freedom::none, Element::float16), 0x1p-11},
                                         {under(freedom::tf32, Element::float16), 0x1p-10},
                                         {under(freedom::tf32, Element::bfloat16), 0x1p-8}})
    EXPECT_THAT(interval_of("within(a, roundoff, 0)", {3}, errors), IsOffByShare(3, roundoff));
}

TEST(ErrorTable, PickLaysItsSourcesEndToEnd) {
  const std::string sources = "\n t[i in 2, j in 3] = 10 * i + j\n out = ";
  const auto picked = [&](int position) {
    const Operation& operation = operation_of("operation one(x[1]) -> out[]:\n a = x[0]" + sources + "pick(" +
                                              std::to_string(position) + ", a, t, a)");
    const Call call = make_call(operation, row_of({7}));
    const Model model = model_of(call);
    EXPECT_EQ(model.outputs[0]->reference().cells[0], model.outputs[0]->reference_at(0));
    return float_of(model.outputs[0]->reference_at(0));
  };
  EXPECT_THAT((Cells{picked(0), picked(1), picked(3), picked(4), picked(6), picked(7)}),
              testing::ElementsAre(7, 0, 2, 10, 12, 7));
  EXPECT_THROW(picked(8), InputError);
  EXPECT_THROW(picked(-1), InputError);
}

TEST(ErrorTable, AnUnderflowKeepsItsSign) {
  EXPECT_THAT(interval_of("a * a", {0x1p-80F}), Spans(0, 0x1p-160 + 0x1p-150));
  EXPECT_THAT(interval_of("a + a", {-0x1p-140F}, under(freedom::flush)).high.sign(), 0);
}

TEST(ErrorTable, FunctionsAreOffByTheirUlps) {
  EXPECT_THAT(interval_of("exp(a)", {3}), IsOffByShare(std::exp(3), 4 * ulp));
  EXPECT_THAT(interval_of("log(a)", {3}), IsOffByShare(std::log(3), 4 * ulp));
  EXPECT_THAT(interval_of("rsqrt(a)", {4}), IsOffByShare(0.5, 4 * ulp));
  EXPECT_THAT(interval_of("pow(a, b)", {-2, 3}), IsOffByShare(-8, 4 * ulp));
  EXPECT_THAT(interval_of("tanh(a)", {3}), IsOffByShare(std::tanh(3), 5 * ulp));
  EXPECT_THAT(interval_of("erf(a)", {1}), IsOffByShare(std::erf(1), 5 * ulp));
  EXPECT_THAT(interval_of("sin(a)", {1e30F}), IsOffByShare(std::sin(double{1e30F}), 5 * ulp));
  EXPECT_THAT(interval_of("cos(a)", {3}), IsOffByShare(std::cos(3), 5 * ulp));
  EXPECT_THAT(interval_of("sin(a)", {0}), IsAround(0, 5 * 0x1p-149));
}

TEST(ErrorTable, ApproxMathWidensThem) {
  const ErrorModel rough = under(freedom::approx_math);
  EXPECT_THAT(interval_of("sqrt(a)", {4}, rough), IsOffByShare(2, 3 * ulp));
  EXPECT_THAT(interval_of("exp(a)", {-30}, rough), IsOffByShare(std::exp(-30), 64 * ulp));
  EXPECT_THAT(interval_of("log(a)", {1}, rough), IsAround(0, 0x1p-21));
  EXPECT_THAT(interval_of("tanh(a)", {0}, rough), IsAround(0, 0x1p-20));
  EXPECT_THAT(interval_of("erf(a)", {100}, rough), IsAround(1, 5 * ulp + 0x1p-20));
  EXPECT_THAT(interval_of("sin(a)", {100}, rough),
              IsAround(std::sin(100), -std::sin(100) * 5 * ulp + 100 * 0x1p-20));
  EXPECT_THAT(interval_of("pow(a, b)", {1, 1000}, rough), IsAround(1, 1000 * 0x1p-21 + 4 * ulp));
}

TEST(ErrorTable, ApproxTanhWidensTanhAndWhatIsMadeOfIt) {
  const ErrorModel rough = under(freedom::approx_tanh);
  constexpr double share = 0x1p-11 + 5 * ulp;
  EXPECT_THAT(interval_of("tanh(a)", {0x1p-20F}, rough), IsOffByShare(0x1p-20, share));
  EXPECT_THAT(interval_of("sigmoid(a)", {-30}, rough), IsAround(0, share / 2));
  EXPECT_THAT(interval_of("silu(a)", {-30}, rough), IsAround(0, 15 * share));
  EXPECT_THAT(interval_of("by_tanh(a, b)", {5, 3}, rough), IsAround(5, 2 * share));
  EXPECT_THAT(interval_of("by_tanh(a, b)", {5, 3}, under(freedom::gpu)), Spans(5, 5));
  EXPECT_THAT(interval_of("silu(inf)", {0}, rough), Spans(HUGE_VAL, HUGE_VAL));
  EXPECT_LT(interval_of("sigmoid(a)", {0}, rough).high, 0.500001) << "the tanh of 0 has no error to speak of";
  EXPECT_THAT(interval_of("erf(a)", {1}, rough), IsOffByShare(std::erf(1), 5 * ulp));
}

TEST(ErrorTable, HalfFlushTakesOnlySubnormalFloat16FactorsOfSums) {
  const ErrorModel half = under(freedom::half_flush, Element::float16);
  const auto may_be_zero = [](const std::string& expression, float x, const ErrorModel& errors) {
    return interval_of(expression, {x}, errors, {word_of(-4.0F)}).holds_zero();
  };
  const std::string product = "sum(n: x[n] * 1024)";
  EXPECT_TRUE(may_be_zero(product, 0x1.ff8p-15F, half));
  EXPECT_TRUE(may_be_zero(product, -0x1.ff8p-15F, half));
  EXPECT_FALSE(may_be_zero(product, 0x1p-14F, half));
  EXPECT_FALSE(may_be_zero(product, 0x1p-15F, under(freedom::gpu, Element::float16)));
  EXPECT_FALSE(may_be_zero(product, 0x1p-15F, under(freedom::half_flush, Element::bfloat16)));
  EXPECT_FALSE(may_be_zero(product, 0x1p-15F, under(freedom::half_flush)));
  EXPECT_TRUE(may_be_zero("sum(n: float16(x[n]) * 1024)", 0x1p-15F, under(freedom::half_flush)));
  EXPECT_FALSE(may_be_zero("a * 1024", 0x1p-15F, half));
  EXPECT_FALSE(may_be_zero("sum(n: x[n])", 0x1p-15F, half));
  EXPECT_FALSE(may_be_zero("sum(n: x[n] * x[n])", 0x1p-8F, half)) << "a subnormal result stays";
  EXPECT_TRUE(may_be_zero("sum(n: s * x[n] * 1024)", 0x1p-15F, half)) << "the sum may be scaled instead";
  EXPECT_FALSE(may_be_zero("sum(n: s * x[n] * 1024)", 0x1p-14F, half));
}

TEST(ErrorTable, ExpMayGiveAnythingBelowItsFloor) {
  EXPECT_THAT(interval_of("exp(a)", {-87}), Spans(0, 0x1p-125));
  EXPECT_THAT(interval_of("exp(-inf)", {0}), Spans(0, 0x1p-125));
  EXPECT_THAT(interval_of("exp(a)", {-86}), IsOffByShare(std::exp(-86), 4 * ulp));
}

TEST(ErrorTable, ASumIsOffByItsAdditions) {
  const Cells x{1.0F / 3, -3, 0, 5};
  EXPECT_THAT(interval_of("sum(n: x[n])", x), IsAround(third + 2, 2 * u * (third + 8)));
  EXPECT_THAT(interval_of("sum(n: x[n] * x[n])", x), IsOffByShare(third * third + 34, 3 * u));
  EXPECT_THAT(interval_of("b - sum(n: x[n])", x), IsAround(3 - third, 3 * u * (third + 13)));
  EXPECT_THAT(interval_of("sum(n: x[n] * x[n])", x, under(freedom::truncate)),
              IsOffByShare(third * third + 34, 12 * u));
  EXPECT_THAT(interval_of("sum(n: x[n] * b)", {1.0F / 3, 0, 0x1p-30F}, under(freedom::tf32)),
              IsOffByShare(third * 0x1p-30, 0x1p-10 + 2 * u));
}

TEST(ErrorTable, ASumWhosePartsAllFitIsExact) {
  EXPECT_THAT(interval_of("sum(n: x[n])", {0x1p24F - 1, 1, -7}), Spans(0x1p24 - 7, 0x1p24 - 7));
  EXPECT_FALSE(interval_of("sum(n: x[n])", {0x1p24F, 1, -7}).is_point());
  EXPECT_THAT(interval_of("sum(n: where(n > 0, x[n] * b, 0))", {0.1F, 2, 3}, under(freedom::gpu)),
              Spans(15, 15));
  EXPECT_TRUE(interval_of("sum(n: x[n])", {256, 1}, under(freedom::none, Element::bfloat16)).is_point());
  EXPECT_FALSE(
      interval_of("sum(n: x[n])", {256, 1}, under(freedom::half_sums, Element::bfloat16)).is_point());
}

TEST(ErrorTable, AMeanIsNeverExact) {
  EXPECT_THAT(interval_of("mean(n: x[n])", {2, 2, 2, 2}), IsOffByShare(2, (4 + 2 + 1) * u));
  EXPECT_THAT(interval_of("mean(n: x[n])", {3, -3}), IsAround(0, (2 + 2) * u * 3));
}

TEST(ErrorTable, PowersOfTwoAreExactUnlessTheFunctionIsApproximate) {
  EXPECT_THAT(interval_of("x[0] / 8", {3}), Spans(0.375, 0.375));
  EXPECT_THAT(interval_of("log2(x[0])", {0.25}), Spans(-2, -2));
  EXPECT_THAT(interval_of("exp2(x[0])", {-3}), Spans(0.125, 0.125));
  EXPECT_THAT(interval_of("ceil(log2(x[0] / 448))", {7}), Spans(-6, -6));
  EXPECT_FALSE(interval_of("x[0] / 448 - 1", {448}).is_point());
  EXPECT_FALSE(interval_of("x[0] / 41", {41}).is_point());
  EXPECT_FALSE(interval_of("x[0] / 6", {9}).is_point());
  EXPECT_FALSE(interval_of("x[0] / 8", {3}, under(freedom::approx_div)).is_point());
  EXPECT_FALSE(interval_of("log2(x[0])", {0.25}, under(freedom::approx_math)).is_point());
}

TEST(ErrorTable, OnlyACodeNearATieHasTwoRightValues) {
  EXPECT_THAT(interval_of("cast(x[0], float8_e4m3fn)", {17}), Spans(16, 16));
  EXPECT_THAT(interval_of("cast(x[0] / 3, float8_e4m3fn)", {51}), Spans(16, 18));
  EXPECT_THAT(interval_of("cast(x[0] / 3, float8_e4m3fn)", {51.01F}), Spans(18, 18));
  EXPECT_THAT(interval_of("cast(x[0], int8)", {-2.5}), Spans(-2, -2));
  EXPECT_THAT(interval_of("cast(x[0], float8_e5m2)", {1e6}), Spans(57344, HUGE_VAL));
}

TEST(ErrorTable, ANumberThatIsNoFloat32StandsForBoth) {
  EXPECT_THAT(interval_of("0.1", {0}), Spans(0.1, 0.1F));
  EXPECT_THAT(interval_of("16777216 + size(n)", {0}), Spans(0x1p24, 0x1p24 + 1));
  EXPECT_THAT(interval_of("s", {0}, {}, {word_of(0.1F), 0.1}), Spans(0.1, 0.1F));
  EXPECT_THAT(interval_of("s", {0}, {}, {word_of(0.1F)}), Spans(0.1F, 0.1F));
}

TEST(ErrorTable, AnOverflowReachesInfinity) {
  const Interval square = interval_of("a * a", {0x1p100F});
  EXPECT_TRUE(square.high.is_infinite() && square.low > 0x1p199 && !square.low.is_infinite());
  EXPECT_TRUE(interval_of("sum(n: x[n])", {3e38F, 3e38F, -3e38F}).high.is_infinite());
  EXPECT_TRUE(interval_of("cast(a * a)", {256}, under(freedom::none, Element::float16)).high.is_infinite());
  EXPECT_TRUE(interval_of("1 / exp(a)", {100}).holds_zero());
}

TEST(ErrorTable, WhatMayBeNaNIsNotJudged) {
  for (const char* expression : {"a * a - a * a", "a * a * b", "b / b", "log(-a)", "sqrt(-a)", "pow(-a, 0.5)",
                                 "sin(a * a)", "where(log(-a) > 0, 1, 1)", "maximum(1, b / b)"})
    EXPECT_TRUE(interval_of(expression, {0x1p100F, 0}).may_be_nan) << expression;
  EXPECT_TRUE(interval_of("sum(n: x[n])", {3e38F, 3e38F, -3e38F, -3e38F}).may_be_nan);
  EXPECT_THAT(interval_of("where(b == 0, 7, b / b)", {0}), Spans(7, 7));
}

TEST(ErrorTable, WhatEveryEvaluationMakesNaNMustBeNaN) {
  for (const char* expression :
       {"a + 1", "a * 2", "exp(a)", "abs(a)", "b / b", "log(b - 1)", "sqrt(b - 1)", "inf - inf",
        "pow(b - 2, 0.5)", "sum(n: x[n])", "where(a > 0, a, 2 * a)", "a - max(n: x[n])"})
    EXPECT_TRUE(interval_of(expression, {NAN, 0}).is_nan()) << expression;
}

TEST(ErrorTable, AMaximumAComparisonOrAZeroMayDropANaN) {
  for (const char* expression :
       {"3 + maximum(a, b)", "3 + min(n: x[n])", "3 + a * b", "where(a > 0, a, 3)"}) {
    const Interval either = interval_of(expression, {NAN, 0});
    EXPECT_TRUE(either.may_be_nan && either.is_point() && either.low == Real(3)) << expression;
  }
}

TEST(ErrorTable, ASoftmaxOfLargeScoresIsFinite) {
  const auto may_be_nan = [](const std::string& statements) {
    const std::string scores = "0\n t[n] = x[n] * x[n]\n top = max(n: t[n])\n";
    const Operation& operation =
        operation_of("operation one(x[n]) -> out[]:\n zero = " + scores + statements);
    const Call call = make_call(operation, row_of({1.1e9F, 1.3e9F}));
    const auto sizes = std::get<formulas::Sizes>(formulas::sizes_of(call));
    const Interval out = *ExactTier(call, sizes, {}).cell(formulas::program_of(operation).outputs[0], 0);
    return out.may_be_nan || out.reaches_infinity();
  };
  EXPECT_FALSE(may_be_nan(" out = 1 / sum(n: exp(t[n] - top))"));
  EXPECT_FALSE(
      may_be_nan(" gap[n] = t[n] - top\n e[n] = cast(exp(gap[n] / 4))\n out = log(sum(j in n: e[j]))"));
  // These sums need not hold the largest score.
  EXPECT_TRUE(may_be_nan(" out = 1 / sum(n: exp(t[0] - top))"));
  EXPECT_TRUE(may_be_nan(" out = sum(j in n: 1 / sum(n: exp(t[j] - top)))"));
  EXPECT_TRUE(may_be_nan(" other[n] = x[n] * 3\n out = 1 / sum(n: exp(other[n] - top))"));
}

TEST(ErrorTable, OnlyHalfOverflowLetsAFloat16StepOverflow) {
  for (const auto& [expression, freedom] :
       {std::pair{"a * a", freedom::half_steps}, {"sum(n: x[n] * a)", freedom::half_sums}}) {
    EXPECT_FALSE(interval_of(expression, {301, 7}, under(freedom, Element::float16)).reaches_infinity());
    EXPECT_TRUE(interval_of(expression, {301, 7}, under(freedom | freedom::half_overflow, Element::float16))
                    .reaches_infinity());
  }
}

TEST(ErrorTable, AnUndecidedConditionAdmitsBothBranches) {
  EXPECT_THAT(interval_of("where(a / b < 2, 1, 5)", {6, 3}), Spans(1, 5));
  EXPECT_THAT(interval_of("where(a / b != 2, 1, 5)", {6, 3}), Spans(1, 5));
  EXPECT_THAT(interval_of("where(a / b < 2.001, 1, 5)", {6, 3}), Spans(1, 1));
  EXPECT_THAT(interval_of("where(a / b < 2 and a < b, 1, 5)", {6, 3}), Spans(5, 5));
  EXPECT_THAT(interval_of("where(a / b < 2 or not a < b, 1, 5)", {6, 3}), Spans(1, 1));
}

TEST(ErrorTable, CastAndWithinAllowWhatTheySay) {
  EXPECT_THAT(interval_of("cast(a * a)", {17}), Spans(289, 289));
  EXPECT_THAT(interval_of("cast(a * a)", {17}, under(freedom::none, Element::float16)), Spans(289, 289));
  EXPECT_THAT(interval_of("cast(a * a)", {17}, under(freedom::none, Element::bfloat16)),
              IsOffByShare(289, 0x1p-8));
  EXPECT_THAT(interval_of("a * a", {17}, under(freedom::half_steps, Element::bfloat16)),
              IsOffByShare(289, 0x1p-8));
  EXPECT_THAT(interval_of("within(a, 0.25, 1)", {-8}), Spans(-11, -5));
}

WrongCells judged(const std::string& expression, const Cells& x, const Cells& answer,
                  Search search = Search::list) {
  const Call call =
      make_call(operation_of("operation each(x[n]) -> out[n]:\n out[n] = " + expression), row_of(x));
  return model_of(call).outputs[0]->wrong_cells(row_of(answer), freedom::none, search);
}

TEST(FormulaVerdict, CountsBluntCellsAndThoseNotJudged) {
  const WrongCells wrong = judged("within(sqrt(x[n]), 0, 0.25)", {100, 100, 0, -1}, {10, 10.25, 0, NAN});
  EXPECT_THAT(wrong.positions, testing::IsEmpty());
  // The third is wider than itself, but narrow beside the rest.
  EXPECT_EQ(wrong.accuracy.sharp, 3);
  EXPECT_EQ(wrong.accuracy.not_judged, 1);
  EXPECT_EQ(judged("within(x[n], 0, 0.25)", {1, 0}, {1, 0}).accuracy.blunt, 2);
  EXPECT_EQ(judged("abs(within(0, 0, x[n]))", {1e30F, 1, 1}, {0, 0, 0}).accuracy.blunt, 3);
}

TEST(FormulaVerdict, ShowsTheWorstCellAndHowFarOffItIs) {
  const WrongCells wrong = judged("within(x[n], 0, 1)", {100, 100, 100}, {102, 101, 80});
  EXPECT_THAT(wrong.positions, testing::ElementsAre(0, 2));
  EXPECT_EQ(wrong.worst->position, 2);
  EXPECT_DOUBLE_EQ(wrong.worst->times_permitted, 20);
  EXPECT_FALSE(wrong.worst->is_near_miss);
  EXPECT_TRUE(judged("within(x[n], 0, 1)", {100}, {102}).worst->is_near_miss);
}

TEST(FormulaVerdict, RejectsNaNAndInfinityWhereTheIntervalIsFinite) {
  for (const Search search : {Search::list, Search::count}) {
    EXPECT_THAT(
        judged("sqrt(x[n])", {4, 4, -1, -1}, {NAN, HUGE_VALF, NAN, float_of(poison_word)}, search).positions,
        testing::ElementsAre(0, 1, 3));
  }
}

TEST(FormulaVerdict, FindsOneWrongCellAmongManyThatOnlyTheDefinitionAccepts) {
  // The very end of an interval is outside the fast tier's.
  const Cells x(1 << 12, 1024);
  Cells answer(x.size(), 1536);
  EXPECT_THAT(judged("within(x[n], 0.5, 0)", x, answer).positions, testing::IsEmpty());
  answer[7] = std::nextafter(1536.0F, HUGE_VALF);
  EXPECT_THAT(judged("within(x[n], 0.5, 0)", x, answer, Search::first).positions, testing::ElementsAre(7));
}

TEST(FormulaVerdict, TheOuterTierKeepsAnErrorThatIsFarBelowADoublesLastBit) {
  const Call call = make_call(operation_of("operation one(x[n]) -> out[]:\n out = sum(n: pi)"), row_of({1}));
  const formulas::Sizes sizes{{1}, {0}};
  const Interval due = *ExactTier(call, sizes, {.allowed = freedom::flush}).cell(0, 0);
  const auto [low, high] =
      FastTier(call, sizes, {.allowed = freedom::flush, .scale = outer_scale}, SumBound::worst_case)
          .cell(0, 0);
  EXPECT_TRUE(due.low >= low && due.high <= high);
}

TEST(FormulaVerdict, TheOuterTierHoldsASineOverARangeOfExactlyThree) {
  const Call call =
      make_call(operation_of("operation one(x[n]) -> out[]:\n out = sin(minimum(maximum(1 / x[0], 0), 3))"),
                row_of({0}));
  const formulas::Sizes sizes{{1}, {0}};
  const Interval due = *ExactTier(call, sizes, {}).cell(0, 0);
  const auto [low, high] = FastTier(call, sizes, {.scale = outer_scale}, SumBound::worst_case).cell(0, 0);
  EXPECT_TRUE(due.low >= low && due.high <= high) << low << " to " << high;
}

TEST(FormulaVerdict, AProductOverAnEmptyWindowIsZero) {
  const Call call =
      make_call(operation_of("operation window(x[m, k], y[k, n]) -> out[m, n]:\n"
                             " out[m, n] = sum(k: where(k > 60 and k < 40, x[m, k] * y[k, n], 0))"),
                Tensor{{4, 100}, std::vector<Word>(400, one)}, Tensor{{100, 4}, std::vector<Word>(400, one)});
  Tensor answer{{4, 4}, std::vector<Word>(16)};
  answer.cells[5] = one;
  EXPECT_THAT(model_of(call).outputs[0]->wrong_cells(answer, freedom::none, Search::list).positions,
              testing::ElementsAre(5));
}

TEST(FormulaVerdict, AGivenSumFarFromItsUsualErrorIsUnusual) {
  const Cells x(1 << 10, 1.0F + 0x1p-20F);
  const auto off_by = [&](float error) {
    return judged("sum(j in n: x[j])", x, Cells(x.size(), 1024 + error), Search::count);
  };
  EXPECT_EQ(off_by(0.005F).unusual.count, 0);
  EXPECT_EQ(off_by(0.04F).unusual.count, x.size());
  EXPECT_THAT(off_by(0.04F).positions, testing::IsEmpty());
  EXPECT_EQ(off_by(0.1F).positions.size(), x.size());
}

TEST(FormulaVerdict, APositionOutOfRangeIsAnErrorInTheFormula) {
  const auto says = [](const char* words) {
    return testing::ThrowsMessage<InputError>(testing::HasSubstr(words));
  };
  EXPECT_THAT(
      [] {
        judged("x[n + 1]", {1, 2}, {2, 0});
      },
      says("test.kl:2:15: this reads position 2 on axis 0 of x"));
  EXPECT_THAT([] { interval_of("x[-1]", {1}); }, says("this reads position -1"));
  EXPECT_THAT([] { judged("x[1 // n]", {1, 2}, {2, 0}); }, says("divides by 0"));
  EXPECT_THAT([] { judged("sum(j in n: where(j <= n, x[j + 1], 0))", {1, 2}, {2, 0}); }, says("position 2"));
  for (const char* guarded : {"where(n < 1, x[n + 1], 0)", "where(n < 1 and x[n + 1] > 0, 2, 0)",
                              "where(n < 1, sum(j in n: where(j <= n, x[j + 1], 0)), 0)"})
    EXPECT_THAT(judged(guarded, {1, 2}, {2, 0}).positions, testing::IsEmpty()) << guarded;
}

TEST(FormulaVerdict, ALongRunningSumIsJudgedInEveryCell) {
  const Cells ones(150'000, 1);
  Cells rising;
  for (std::size_t i = 0; i < ones.size(); ++i) rising.push_back(static_cast<float>(i + 1));
  EXPECT_EQ(judged("sum(j in n: where(j <= n, x[j], 0))", ones, rising).accuracy.sharp, ones.size());
  Cells falling(rising.rbegin(), rising.rend());
  falling[70'000] += 1;
  EXPECT_THAT(judged("1 + sum(j in n: where(j > n, x[j], 0))", ones, falling).positions,
              testing::ElementsAre(70'000));
}

TEST(FormulaVerdict, TheLongestChainOfStatementsIsJudged) {
  std::string text = "operation chain(x[n]) -> out[n]:\n v0[n] = x[n]\n";
  for (int i = 1; i < 250; ++i) {
    const std::string last = "v" + std::to_string(i - 1);
    text += " v" + std::to_string(i) + "[n] = maximum(" + last + "[n], " + last + "[(n + 1) % size(n)])\n";
  }
  const Call call = make_call(operation_of(text + " out[n] = v249[n]"), row_of(Cells(16'500, 2)));
  EXPECT_THAT(model_of(call).outputs[0]->wrong_cells(call.tensor("x"), freedom::none, Search::list).positions,
              testing::IsEmpty());
}

}  // namespace
}  // namespace kernlaw::oracle::intervals
