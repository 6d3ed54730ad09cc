#include "oracle/arithmetic/adam.hpp"

#include <gtest/gtest.h>
#include <mpfr.h>

#include <cmath>
#include <random>

#include "oracle/model.hpp"

namespace kernlaw::oracle {
namespace {

using Words = std::pair<Word, Word>;

Rational ratio(const Natural& top, const Natural& bottom) { return Rational(top) / bottom; }
Rational two_to(int exponent) { return (Rational(1) << std::max(exponent, 0)) >> std::max(-exponent, 0); }

Call call_of(const Rational& lr, const Rational& beta1, const Rational& beta2, const Rational& eps, Index t) {
  return make_call(op::adam_scalars, lr, beta1, beta2, eps, t);
}

Words words_of(const Call& call) {
  const Model model = model_of(call);
  return {model.outputs.at(0)->reference_at(0), model.outputs.at(1)->reference_at(0)};
}

Word step_size(const Rational& lr, const Rational& beta1, const Rational& beta2, Index t) {
  return adam::nearest_word({lr, beta1, beta2, t});
}

TEST(AdamOracle, GivesTheKnownWords) {
  const Rational eps(1, 100000000);
  EXPECT_EQ(words_of(call_of({1, 1000}, {9, 10}, {999, 1000}, eps, 1)), Words(0x39a5cb5f, 0x2fadd91a));
  EXPECT_EQ(words_of(call_of({1, 1000}, {9, 10}, {999, 1000}, eps, 2)), Words(0x3976bf5a, 0x2ff5cbfb));
  EXPECT_EQ(words_of(call_of({1, 1000}, {9, 10}, {999, 1000}, eps, 1000)), Words(0x3a507358, 0x32089c34));
  EXPECT_EQ(words_of(call_of({9, 100000}, {9, 10}, {1999, 2000}, eps, 1039)), Words(0x38704ef4, 0x31dabbeb));
  EXPECT_EQ(words_of(call_of(9000000000, {9, 10}, {99, 100}, eps, 1)), Words(0x50061c46, 0x3089705f));
}

TEST(AdamOracle, RoundsTiesToEvenFromZeroToInfinity) {
  // sqrt(1 - (3/5)^2) / (1 - (1/2)^2) = 16/15.
  for (const Word word : {0U, 1U, smallest_normal - 1, one - 1, one, largest_finite - 1, largest_finite}) {
    const Rational lr = adam::midpoint_above(word) * 15 / 16;
    EXPECT_EQ(step_size(lr, {1, 2}, {3, 5}, 2), word + word % 2);
    EXPECT_EQ(step_size(lr - two_to(-3000), {1, 2}, {3, 5}, 2), word);
    EXPECT_EQ(step_size(lr + two_to(-3000), {1, 2}, {3, 5}, 2), word + 1);
  }
}

TEST(AdamOracle, DecidesAMidpointRateAtTheLargestStep) {
  const Index t = max_adam_step;
  for (const Word word : {one, one + 1}) {
    const Rational lr = adam::midpoint_above(word);
    EXPECT_EQ(step_size(lr, 0, 0, t), word + word % 2);
    EXPECT_EQ(step_size(lr, {9, 10}, {999, 1000}, t), word);
    EXPECT_EQ(step_size(lr, {9, 10}, {9, 10}, t), word + 1);
    EXPECT_EQ(step_size(lr, two_to(-4095), 0, t), word + 1);
    EXPECT_EQ(step_size(lr, 0, two_to(-4095), t), word);
    // 2 beta1^t passes beta2^t where beta2 / beta1 = 2^(1/t) = 1 + 6.9314718080e-10.
    const Rational unit = ratio(1, Natural("100000000000000000000"));
    EXPECT_EQ(step_size(lr, {1, 2}, (1 + 69314718079 * unit) / 2, t), word + 1);
    EXPECT_EQ(step_size(lr, {1, 2}, (1 + 69314718081 * unit) / 2, t), word);
  }
}

TEST(AdamOracle, TakesBetasNextToOne) {
  // 1 - beta^t is about t 2^-4000, so the step size is about lr 2^2000 / sqrt(t).
  const Rational beta = 1 - two_to(-4000);
  EXPECT_EQ(words_of(call_of(two_to(-1986), beta, beta, two_to(1986), 1U << 28U)), Words(one, one));
}

TEST(AdamOracle, RefusesEachBadArgument) {
  for (const Call& call :
       {call_of(-1, 0, 0, 1, 1), call_of(1, 1, 0, 1, 1), call_of(1, {-1, 2}, 0, 1, 1), call_of(1, 0, 1, 1, 1),
        call_of(1, 0, {-1, 2}, 1, 1), call_of(1, 0, 0, -1, 1), call_of(1, 0, 0, 1, 0)}) {
    EXPECT_EQ(model_of(call).refusals, std::vector{Refusal::invalid_argument});
  }
}

double nearest_double(const Rational& x) {
  mpfr_t value;
  mpfr_init2(value, 53);
  mpfr_set_q(value, x.get_mpq_t(), MPFR_RNDN);
  const double result = mpfr_get_d(value, MPFR_RNDN);
  mpfr_clear(value);
  return result;
}

TEST(AdamOracle, TheFloat64RangeHoldsWhatDoublesGive) {
  std::mt19937_64 random(1);
  const auto beta = [&] {
    return Rational(1 - ratio(1 + random() % 9, 10 + (random() >> (14 + random() % 50))));
  };
  int departures = 0;
  for (int round = 0; round < 3000; ++round) {
    const Rational beta1 = beta();
    const Rational beta2 = beta();
    const Index t = 1 + random() % (Index{1} << random() % 30);
    const auto gap = [&](const Rational& of) { return 1 - std::pow(nearest_double(of), t); };
    const double first = gap(beta1);
    const double root = std::sqrt(gap(beta2));
    // Aimed at a midpoint, where the last bits of a double decide the word.
    const Rational midpoint = adam::midpoint_above(random() % infinity);
    const Call call = call_of(midpoint * first / root, beta1, beta2, midpoint / root, t);
    const double lr = nearest_double(call.rational("lr"));
    const double eps = nearest_double(call.rational("eps"));
    const auto expect_inside = [&](std::size_t output, double value) {
      const auto [low, high] = adam::in_float64(call, output).value_or(WordRange{1, 0});
      const Word exact = adam::nearest_word(adam::scalar_of(call, output));
      const Word word = word_of(static_cast<float>(value));
      EXPECT_TRUE(low <= word && word <= high && low <= exact && exact <= high) << round;
      departures += word != exact ? 1 : 0;
    };
    for (const double value : {lr * root / first, lr / first * root, lr * (root / first), lr / (first / root),
                               lr * root * (1 / first)}) {
      expect_inside(0, value);
    }
    expect_inside(1, eps * root);
  }
  EXPECT_GT(departures, 1000);
}

TEST(AdamOracle, TheFloat64RangeIsNarrow) {
  EXPECT_EQ(adam::in_float64(call_of({1, 1000}, {9, 10}, {999, 1000}, 0, 1), 0),
            Words(0x39a5cb5f, 0x39a5cb5f));
  EXPECT_EQ(adam::in_float64(call_of({1, 1000}, {9, 10}, {999, 1000}, 0, 1), 1), Words(0, 0));
  EXPECT_EQ(adam::in_float64(call_of({9, 100000}, {9, 10}, {1999, 2000}, 0, 1039), 0),
            Words(0x38704ef3, 0x38704ef4));
}

TEST(AdamOracle, HasNoFloat64RangeWhereDoublesBreakDown) {
  EXPECT_EQ(adam::in_float64(call_of(1, 1 - two_to(-53), 0, 1, 5), 0), std::nullopt);
  EXPECT_EQ(adam::in_float64(call_of(1, 0, 1 - two_to(-53), 1, 5), 1), std::nullopt);
  EXPECT_EQ(adam::in_float64(call_of(two_to(1024), 0, 0, 1, 5), 0), std::nullopt);
}

}  // namespace
}  // namespace kernlaw::oracle
