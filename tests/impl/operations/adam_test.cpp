#include "kernlaw/impl.hpp"

#include <gtest/gtest.h>
#include <mpfr.h>

#include <future>

#include "core/operations.hpp"
#include "core/word.hpp"

namespace kernlaw::impl {
namespace {

using Words = std::pair<Word, Word>;

Rational two_to(int exponent) { return (Rational(1) << std::max(exponent, 0)) >> std::max(-exponent, 0); }

Words words_of(const Rational& lr, const Rational& beta1, const Rational& beta2, const Rational& eps,
               Index t) {
  const AdamScalars scalars = adam_scalars(lr, beta1, beta2, eps, t).value();
  return {word_of(scalars.step_size), word_of(scalars.epsilon)};
}

TEST(Adam, GivesTheKnownWords) {
  const Rational eps(1, 100000000);
  EXPECT_EQ(words_of({1, 1000}, {9, 10}, {999, 1000}, eps, 1), Words(0x39a5cb5f, 0x2fadd91a));
  EXPECT_EQ(words_of({1, 1000}, {9, 10}, {999, 1000}, eps, 2), Words(0x3976bf5a, 0x2ff5cbfb));
  EXPECT_EQ(words_of({1, 1000}, {9, 10}, {999, 1000}, eps, 1000), Words(0x3a507358, 0x32089c34));
  EXPECT_EQ(words_of({9, 100000}, {9, 10}, {1999, 2000}, eps, 1039), Words(0x38704ef4, 0x31dabbeb));
  EXPECT_EQ(words_of(9000000000, {9, 10}, {99, 100}, eps, 1), Words(0x50061c46, 0x3089705f));
}

TEST(Adam, RoundsTiesAtZeroAndInfinityToEven) {
  // The root is 4/5, and 1 - beta1^t is 1.
  const Rational bottom = two_to(-150) * 5 / 4;
  const Rational top = (two_to(128) - two_to(103)) * 5 / 4;
  EXPECT_EQ(words_of(bottom, 0, {3, 5}, top, 2), Words(0, infinity));
  EXPECT_EQ(words_of(bottom + two_to(-3000), 0, {3, 5}, top - two_to(-3000), 2), Words(1, largest_finite));
}

TEST(Adam, DecidesAMidpointRateAtTheLargestStep) {
  const Index t = max_adam_step;
  const Rational m = 1 + two_to(-24);
  EXPECT_EQ(words_of(m, 0, 0, m + two_to(-23), t), Words(one, one + 2));
  EXPECT_EQ(words_of(m, {9, 10}, {9, 10}, m + two_to(-23), t), Words(one + 1, one + 1));
  // 2 beta1^t passes beta2^t where beta2 / beta1 = 2^(1/t) = 1 + 6.9314718080e-10.
  const Rational unit(1, Natural("100000000000000000000"));
  EXPECT_EQ(words_of(m, {1, 2}, (1 + 69314718079 * unit) / 2, 0, t), Words(one + 1, 0));
  EXPECT_EQ(words_of(m, {1, 2}, (1 + 69314718081 * unit) / 2, 0, t), Words(one, 0));
}

TEST(Adam, TakesBetasNextToOne) {
  const Rational beta = 1 - two_to(-4000);
  EXPECT_EQ(words_of(two_to(-1986), beta, beta, two_to(1986), 1U << 28U), Words(one, one));
}

TEST(Adam, NeitherNeedsNorChangesTheExponentRangeOfAnyThread) {
  const auto work = [] {
    mpfr_set_emin(-20);
    mpfr_clear_flags();
    for (int round = 0; round < 20; ++round) {
      EXPECT_EQ(words_of(1 + two_to(-24), two_to(-4094), two_to(-4095), two_to(-149), max_adam_step),
                Words(one + 1, 1));
    }
    EXPECT_EQ(mpfr_get_emin(), -20);
    EXPECT_EQ(mpfr_flags_save(), 0U);
  };
  const std::array threads{std::async(std::launch::async, work), std::async(std::launch::async, work)};
  for (const auto& thread : threads) thread.wait();
}

TEST(Adam, RefusesEachBadArgument) {
  for (const auto& answer :
       {adam_scalars(-1, 0, 0, 1, 1), adam_scalars(1, 1, 0, 1, 1), adam_scalars(1, {-1, 2}, 0, 1, 1),
        adam_scalars(1, 0, 1, 1, 1), adam_scalars(1, 0, {-1, 2}, 1, 1), adam_scalars(1, 0, 0, -1, 1),
        adam_scalars(1, 0, 0, 1, 0)}) {
    ASSERT_FALSE(answer.has_value());
    EXPECT_EQ(answer.error(), Refusal::invalid_argument);
  }
  EXPECT_THROW(adam_scalars(1, 0, 0, 1, max_adam_step + 1), InputError);
}

}  // namespace
}  // namespace kernlaw::impl
