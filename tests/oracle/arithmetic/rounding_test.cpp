#include "oracle/arithmetic/rounding.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>
#include <stdexcept>
#include <vector>

namespace kernlaw::oracle {
namespace {

/// A small format's magnitudes in the order of their bits, in sixths of the smallest, found by walking up
/// from zero. The last stands for infinity: it is the next value that a wider exponent would give.
std::vector<std::int64_t> ladder_of(Format format) {
  const int per_binade = 1 << format.fraction_bits;
  std::vector<std::int64_t> ladder{0};
  std::int64_t step = 6;
  for (int binade = 0; binade + 1 < 1 << format.exponent_bits; ++binade) {
    if (binade >= 2) step *= 2;
    for (int i = 0; i < per_binade; ++i) ladder.push_back(ladder.back() + step);
  }
  return ladder;
}

std::uint64_t search(const std::vector<std::int64_t>& ladder, std::int64_t value, Direction direction) {
  const std::int64_t size = std::abs(value);
  const std::uint64_t last = ladder.size() - 1;
  std::uint64_t best = 0;
  if (direction == Direction::nearest_even) {
    for (std::uint64_t i = 0; i <= last; ++i) {
      const std::int64_t gain = std::abs(ladder[best] - size) - std::abs(ladder[i] - size);
      if (gain > 0 || (gain == 0 && i % 2 == 0)) best = i;
    }
  } else if ((direction == Direction::up) == (value > 0)) {
    while (best < last && ladder[best] < size) ++best;
  } else {
    while (best + 1 < last && ladder[best + 1] <= size) ++best;
  }
  return best;
}

struct SmallFormat {
  Format format;
  /// How many of its smallest subnormal make 1.
  std::int64_t steps_in_one;
  std::uint64_t sign;
};
constexpr SmallFormat small_formats[] = {{{3, 4}, 64, 0x80}, {{4, 1}, 128, 0x20}, {{2, 3}, 8, 0x20}};

TEST(Rounding, DecodesEveryWordOfSmallFormats) {
  for (const auto& [format, steps_in_one, sign] : small_formats) {
    const auto ladder = ladder_of(format);
    for (std::uint64_t bits = 0; bits + 1 < ladder.size(); ++bits) {
      const Exact value = Exact(ladder[bits]) / (6 * steps_in_one);
      ASSERT_TRUE(decode(bits, format) == value) << bits;
      ASSERT_TRUE(decode(sign | bits, format) == Exact(-value)) << bits;
    }
  }
}

// Sixths take in every word, every tie, and values that are no binary fraction on both sides of each.
TEST(Rounding, AgreesWithASearchOverAllOfSmallFormats) {
  for (const auto& [format, steps_in_one, sign] : small_formats) {
    const auto ladder = ladder_of(format);
    const std::int64_t limit = ladder.back() + ladder.back() / 4;
    for (std::int64_t sixths = -limit; sixths <= limit; ++sixths) {
      const Exact value = Exact(sixths) / (6 * steps_in_one);
      for (const Direction direction : {Direction::nearest_even, Direction::down, Direction::up}) {
        ASSERT_EQ(round_to(value, format, direction),
                  (sixths < 0 ? sign : 0) | search(ladder, sixths, direction))
            << value << " in direction " << static_cast<int>(direction);
      }
    }
  }
}

TEST(Rounding, HandlesValuesFarOutsideTheFormat) {
  const Exact huge(boost::multiprecision::mpz_int(1) << 100000);
  EXPECT_EQ(round_to(huge), 0x7f800000U);
  EXPECT_EQ(round_to(huge, binary32, Direction::down), 0x7f7fffffU);
  EXPECT_EQ(round_to(-huge, binary64, Direction::up), 0xffefffffffffffffU);
  EXPECT_EQ(round_to(-1 / huge), 0x80000000U);
  EXPECT_EQ(round_to(1 / huge, binary64, Direction::up), 1U);
}

TEST(Rounding, Binary64AgreesWithTheHardwaresDivision) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 20000; ++i) {
    const std::uint64_t a = random();
    const std::uint64_t b = random();
    const auto x = std::bit_cast<double>(a);
    const auto y = std::bit_cast<double>(b);
    if (!std::isfinite(x) || !std::isfinite(y)) continue;
    ASSERT_EQ(round_to(decode(a, binary64), binary64), a);
    ASSERT_EQ(round_to(decode(a, binary64) / decode(b, binary64), binary64),
              std::bit_cast<std::uint64_t>(x / y));
  }
}

TEST(Rounding, RefusesToDecodeWhatIsNotFinite) {
  EXPECT_THROW(decode(0xff800000), std::domain_error);
  EXPECT_THROW(decode(0x7fc00000), std::domain_error);
}

}  // namespace
}  // namespace kernlaw::oracle
