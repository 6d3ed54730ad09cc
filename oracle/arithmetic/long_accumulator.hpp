// Exact sums of float32 words and of their products, in machine integers.
#pragma once

#include <boost/multiprecision/cpp_int.hpp>

#include "core/word.hpp"

namespace kernlaw::oracle {

/// significand * 2^exponent, with the sign apart so that zeros keep theirs.
struct Dyadic {
  bool negative = false;
  std::uint64_t significand = 0;
  int exponent = 0;

  /// The word must be finite.
  static Dyadic of(Word word) {
    constexpr int fraction_bits = 23;
    constexpr int bias = 127;
    const int biased = static_cast<int>(magnitude(word) >> fraction_bits);
    return {has_sign(word), (word & (smallest_normal - 1)) | (biased > 0 ? smallest_normal : 0),
            std::max(biased, 1) - bias - fraction_bits};
  }
  static Dyadic product(Word a, Word b) {
    const Dyadic x = of(a);
    const Dyadic y = of(b);
    return {x.negative != y.negative, x.significand * y.significand, x.exponent + y.exponent};
  }
  /// The exponent of the largest power of two that divides the value, which must not be zero.
  int grain() const { return exponent + std::countr_zero(significand); }
};

/// A fixed-point number. Its unit, 2^fixed_exponent, is the smallest product of two float32 values.
using Fixed = boost::multiprecision::int1024_t;
inline constexpr int fixed_exponent = -298;

inline Fixed fixed(const Dyadic& value) {
  const Fixed size = Fixed(value.significand) << (value.exponent - fixed_exponent);
  return value.negative ? Fixed(-size) : size;
}

/// Adds up magnitudes exactly. Each 32-bit digit is held in 64 bits, so 2^31 terms fit without carrying.
class LongAccumulator {
 public:
  void add(const Dyadic& value) {
    const auto place = static_cast<unsigned>(value.exponent - fixed_exponent);
    const __uint128_t shifted = __uint128_t{value.significand} << (place % 32);
    for (unsigned i = 0; i < 3; ++i)
      digits_[place / 32 + i] += static_cast<std::uint32_t>(shifted >> (32 * i));
  }

  Fixed total() const {
    std::array<std::uint32_t, digit_count> carried{};
    std::uint64_t carry = 0;
    for (std::size_t i = 0; i < digit_count; ++i) {
      carry += digits_[i];
      carried[i] = static_cast<std::uint32_t>(carry);
      carry >>= 32U;
    }
    Fixed sum;
    import_bits(sum, carried.data(), carried.data() + digit_count, 0, false);
    return sum;
  }

 private:
  /// Products span 2^-298 to 2^256, which is 554 bits, and their sum needs 31 more.
  static constexpr std::size_t digit_count = 20;
  std::array<std::uint64_t, digit_count> digits_{};
};

}  // namespace kernlaw::oracle
