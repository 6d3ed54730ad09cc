// Both tiers of the oracle's arithmetic against two independent references: MPFR and the hardware.
#include "oracle/arithmetic/arithmetic.hpp"

#include <gtest/gtest.h>
#include <mpfr.h>

#include <cmath>
#include <random>
#include <sstream>

#ifdef __SSE__
#include <pmmintrin.h>
#endif

namespace kernlaw::oracle {
namespace {

float real(Word word) { return std::bit_cast<float>(word); }
Word word_of(float x) { return std::isnan(x) ? quiet_nan : std::bit_cast<Word>(x); }

constexpr Arithmetic hardware{
    .add = [](Word a, Word b) { return word_of(real(a) + real(b)); },
    .sub = [](Word a, Word b) { return word_of(real(a) - real(b)); },
    .mul = [](Word a, Word b) { return word_of(real(a) * real(b)); },
    .div = [](Word a, Word b) { return word_of(real(a) / real(b)); },
    .fma = [](Word a, Word b, Word c) { return word_of(std::fma(real(a), real(b), real(c))); },
    .sqrt = [](Word a) { return word_of(std::sqrt(real(a))); },
    .from_count = [](Index count) { return word_of(static_cast<float>(count)); }};

struct Mpfr24 {
  explicit Mpfr24(Word word) {
    mpfr_init2(value, 24);
    mpfr_set_flt(value, real(word), MPFR_RNDN);
  }
  Mpfr24(const Mpfr24&) = delete;
  ~Mpfr24() { mpfr_clear(value); }
  mpfr_t value;
};

/// Runs an MPFR function with float32's range of exponents and its subnormals.
template <class Function, class... Operands>
Word in_float32(Function function, Operands... operands) {
  const mpfr_exp_t old_min = mpfr_get_emin();
  const mpfr_exp_t old_max = mpfr_get_emax();
  Mpfr24 result(0);
  mpfr_set_emin(-148);
  mpfr_set_emax(128);
  mpfr_subnormalize(result.value, function(result.value, operands..., MPFR_RNDN), MPFR_RNDN);
  mpfr_set_emin(old_min);
  mpfr_set_emax(old_max);
  return word_of(mpfr_get_flt(result.value, MPFR_RNDN));
}

template <auto function, class... Words>
Word on_words(Words... words) {
  return in_float32(function, static_cast<mpfr_srcptr>(Mpfr24(words).value)...);
}

constexpr Arithmetic mpfr{.add = on_words<mpfr_add>,
                          .sub = on_words<mpfr_sub>,
                          .mul = on_words<mpfr_mul>,
                          .div = on_words<mpfr_div>,
                          .fma = on_words<mpfr_fma>,
                          .sqrt = on_words<mpfr_sqrt>,
                          .from_count = [](Index count) { return in_float32(mpfr_set_ui, count); }};

template <class Operation, class... Operands>
testing::AssertionResult all_agree(Operation Arithmetic::*operation, Operands... operands) {
  const Word answers[] = {(hardware.*operation)(operands...), (mpfr.*operation)(operands...),
                          (rational_arithmetic.*operation)(operands...),
                          (integer_arithmetic.*operation)(operands...)};
  if (std::count(answers, answers + 4, answers[0]) == 4) return testing::AssertionSuccess();
  std::ostringstream text;
  text << std::hex << "on";
  ((text << ' ' << operands), ...);
  text << ": hardware " << answers[0] << ", MPFR " << answers[1] << ", rational " << answers[2]
       << ", integer " << answers[3];
  return testing::AssertionFailure() << text.str();
}

std::vector<Word> words_from(std::initializer_list<Word> fields, std::initializer_list<Word> fractions) {
  std::vector<Word> words;
  for (const Word field : fields) {
    for (const Word fraction : fractions) {
      words.push_back(field << 23 | fraction);
      words.push_back(sign_bit | field << 23 | fraction);
    }
  }
  return words;
}

std::vector<Word> edge_words() {
  return words_from(
      {0, 1, 2, 24, 52, 63, 64, 102, 103, 104, 126, 127, 128, 150, 151, 190, 230, 253, 254, 255},
      {0, 1, 0x3fffff, 0x400000, 0x7ffffe, 0x7fffff});
}

/// Operands that reach what uniform bits almost never do.
class Operands {
 public:
  Word any() {
    switch (below(4)) {
      case 0:
        return bits();
      case 1:
        return with_field(below(3));
      case 2:
        return with_field(112 + below(32));
      default:
        return with_field(below(256));
    }
  }

  /// A word that cancels `other`, or overlaps it in part, or is unrelated to it.
  Word partner_of(Word other) {
    switch (below(4)) {
      case 0:
        return (other + below(9) - 4) ^ (bits() & sign_bit);
      case 1:
        return with_field((other >> 23) + below(5) - 2);
      case 2:
        return with_field((other >> 23) + below(129) - 64);
      default:
        return any();
    }
  }

  /// Of any length, and often at or next to a tie.
  Index count() {
    const Index value = random_() >> below(64);
    const Word cleared = below(41);
    return (value >> cleared << cleared) + below(3) - 1;
  }

 private:
  Word bits() { return static_cast<Word>(random_()); }
  Word below(Word limit) { return bits() % limit; }

  /// Fractions that end in a run of zeros or of ones give ties, near ties and long carries.
  Word with_field(Word field) {
    const Word run = (Word{1} << below(24)) - 1;
    const Word tails[] = {bits(), bits() & ~run, bits() | run, (bits() & ~run) | 1};
    return (tails[below(4)] & ~infinity) | (field << 23 & infinity);
  }

  std::mt19937_64 random_{754};
};

constexpr int random_cases = 1'000'000;
using Binary = Word (*Arithmetic::*)(Word, Word);

void check_binary(Binary operation) {
  const auto edges = edge_words();
  for (const Word a : edges) {
    for (const Word b : edges) ASSERT_TRUE(all_agree(operation, a, b));
  }
  Operands operands;
  for (int i = 0; i < random_cases; ++i) {
    const Word a = operands.any();
    ASSERT_TRUE(all_agree(operation, a, operands.partner_of(a)));
  }
}

TEST(Arithmetic, Add) { check_binary(&Arithmetic::add); }
TEST(Arithmetic, Sub) { check_binary(&Arithmetic::sub); }
TEST(Arithmetic, Mul) { check_binary(&Arithmetic::mul); }
TEST(Arithmetic, Div) { check_binary(&Arithmetic::div); }

TEST(Arithmetic, AddInOrder) {
  Operands operands;
  std::mt19937 random(7);
  const auto edges = edge_words();
  for (int i = 0; i < random_cases / 10; ++i) {
    // The spreads lie on both sides of what the integer tier holds in one unit, anywhere in the range.
    const Word spread = 1 + random() % 44;
    const Word lowest = std::clamp<int>(static_cast<int>(random() % 300) - 40, 0, 255 - spread);
    const Word signs = i % 3 == 0 ? 0 : sign_bit;
    std::vector<Word> words(1 + random() % 66);
    for (Word& word : words) {
      const Word field = lowest + (random() % 4 == 0 ? random() % spread : spread - 1);
      word = (operands.any() & (0x7fffff | signs)) | field << 23;
      if (i % 7 == 0 && random() % 2 == 0) word = words[random() % words.size()] ^ signs;
      if (i % 11 == 0 && random() % 16 == 0) word = edges[random() % edges.size()];
      if (i % 13 == 0) word = random() % 32 == 0 ? 0 : sign_bit;
    }
    const auto addends = std::span(words).subspan(1);
    Word right = words[0];
    for (const Word addend : addends) right = hardware.add(right, addend);
    ASSERT_EQ(integer_arithmetic.add_in_order(words[0], addends), right) << "case " << i;
    if (i % 20 != 0) continue;
    ASSERT_EQ(rational_arithmetic.add_in_order(words[0], addends), right) << "case " << i;
  }
}

TEST(Arithmetic, Fma) {
  const auto edges = words_from({0, 1, 52, 103, 126, 127, 128, 254, 255}, {0, 1, 0x7fffff});
  for (const Word a : edges) {
    for (const Word b : edges) {
      for (const Word c : edges) ASSERT_TRUE(all_agree(&Arithmetic::fma, a, b, c));
    }
  }
  Operands operands;
  for (int i = 0; i < random_cases; ++i) {
    const Word a = operands.any();
    const Word b = operands.any();
    ASSERT_TRUE(all_agree(&Arithmetic::fma, a, b, operands.partner_of(hardware.mul(a, b))));
  }
}

TEST(Arithmetic, Sqrt) {
  for (const Word a : edge_words()) ASSERT_TRUE(all_agree(&Arithmetic::sqrt, a));
  Operands operands;
  for (int i = 0; i < random_cases; ++i) {
    const Word a = operands.any();
    ASSERT_TRUE(all_agree(&Arithmetic::sqrt, i % 2 == 0 ? a : hardware.mul(a, a)));
  }
}

TEST(Arithmetic, FromCount) {
  Operands operands;
  for (int i = 0; i < random_cases / 10; ++i)
    ASSERT_TRUE(all_agree(&Arithmetic::from_count, operands.count()));
}

TEST(Arithmetic, AnswersDoNotChangeUnderFlushToZero) {
#ifdef __SSE__
  const auto words = words_from({0, 1, 2, 52, 63, 104, 127, 254}, {0, 1, 0x400000, 0x7fffff});
  const auto answers_of = [&](const Arithmetic& tier) {
    std::vector<Word> answers;
    for (const Word a : words) {
      for (const Word b : words) {
        answers.insert(answers.end(), {tier.add(a, b), tier.sub(a, b), tier.mul(a, b), tier.div(a, b),
                                       tier.fma(a, b, a), tier.sqrt(a), tier.from_count(a)});
      }
    }
    return answers;
  };
  const auto right = answers_of(hardware);
  const unsigned mode = _mm_getcsr();
  _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  // The volatile pointer keeps the compiler from reusing answers worked out in the other mode.
  const Arithmetic* volatile flushing_hardware = &hardware;
  EXPECT_FALSE(answers_of(*flushing_hardware) == right) << "the mode had no effect";
  EXPECT_TRUE(answers_of(rational_arithmetic) == right);
  EXPECT_TRUE(answers_of(integer_arithmetic) == right);
  _mm_setcsr(mode);
#else
  GTEST_SKIP() << "this test can switch flush-to-zero on only on x86";
#endif
}

}  // namespace
}  // namespace kernlaw::oracle
