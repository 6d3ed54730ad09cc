// Each way in which the oracle rounds to 16 bits, against MPFR.
#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <mpfr.h>

#include "core/text.hpp"
#include "oracle/arithmetic/arithmetic.hpp"
#include "oracle/bit_exact/judge/fast/half.hpp"

namespace kernlaw::oracle {
namespace {

Word half_by_mpfr(Word word, const DType& format) {
  const mpfr_exp_t least = mpfr_get_emin();
  const mpfr_exp_t most = mpfr_get_emax();
  mpfr_t number;
  mpfr_init2(number, format.precision());
  int direction = mpfr_set_flt(number, float_of(word), MPFR_RNDN);
  // MPFR's significands lie in [1/2, 1).
  mpfr_set_emin(format.least_exponent() + 1);
  mpfr_set_emax(format.max_exponent() + 1);
  direction = mpfr_check_range(number, direction, MPFR_RNDN);
  mpfr_subnormalize(number, direction, MPFR_RNDN);
  const Word rounded = word_of(mpfr_get_flt(number, MPFR_RNDN));
  mpfr_set_emin(least);
  mpfr_set_emax(most);
  mpfr_clear(number);
  return rounded;
}

/// Each value of the type, the tie above it, and the float32 words on either side of both.
std::vector<Word> ties_and_neighbours(Element element) {
  const double past_largest = 2 * double{float_of(dtype_of(element).largest & infinity)};
  std::vector<Word> words{largest_finite, infinity};
  for (HalfBits bits = 0; is_finite(word_from_bits(bits, element)); ++bits) {
    const Word value = word_from_bits(bits, element);
    const double next = std::min<double>(float_of(word_from_bits(bits + 1, element)), past_largest);
    const Word tie = word_of(static_cast<float>((float_of(value) + next) / 2));
    words.insert(words.end(), {value, value + 1, tie - 1, tie, tie + 1, bits == 0 ? 2 : value - 1});
  }
  for (std::size_t i = words.size(); i-- > 0;) words.push_back(words[i] | sign_bit);
  return words;
}

TEST(HalfRounding, AgreesWithMpfrOnEveryTieAndItsNeighbours) {
  for (const Element element : {Element::bfloat16, Element::float16}) {
    const std::vector<Word> words = ties_and_neighbours(element);
    ASSERT_GT(words.size(), 380'000);
    std::vector<Word> expected;
    for (const Word word : words) {
      expected.push_back(half_by_mpfr(word, dtype_of(element)));
      ASSERT_EQ(integer_arithmetic.round_to_half(word, element), expected.back()) << hex(word);
      ASSERT_EQ(rational_arithmetic.round_to_half(word, element), expected.back()) << hex(word);
    }
    for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      std::vector<Word> cells = words;
      fast::round_cells(cells.data(), cells.size(), element);
      EXPECT_TRUE(cells == expected) << hwy::TargetName(target);
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

TEST(HalfRounding, KeepsANaNWhateverItsPayload) {
  for (const Element element : {Element::bfloat16, Element::float16}) {
    for (Word nan : {infinity + 1, quiet_nan, ~Word{0}, ~sign_bit}) {
      EXPECT_EQ(integer_arithmetic.round_to_half(nan, element), quiet_nan);
      fast::round_cells(&nan, 1, element);
      EXPECT_TRUE(is_nan(nan));
    }
  }
}

}  // namespace
}  // namespace kernlaw::oracle
