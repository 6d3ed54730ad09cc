// Conversions between exact rationals and the bits of a binary floating-point format.
#pragma once

#include <boost/multiprecision/gmp.hpp>
#include <cstdint>

#include "core/dtype.hpp"

namespace kernlaw::oracle {

using Exact = boost::multiprecision::mpq_rational;

/// An IEEE 754 binary format of at most 64 bits: a sign, then these two fields.
struct Format {
  int exponent_bits;
  int fraction_bits;
};
inline constexpr Format binary32{.exponent_bits = 8, .fraction_bits = 23};
inline constexpr Format binary64{.exponent_bits = 11, .fraction_bits = 52};
constexpr Format format_for(Element dtype) {
  return {dtype_of(dtype).exponent_bits, dtype_of(dtype).fraction_bits};
}

/// `down` is toward minus infinity, `up` toward plus infinity.
enum class Direction { nearest_even, down, up };

/// Multiplies by 2^exponent.
void scale_by_power_of_two(Exact& value, std::int64_t exponent);

/// The value of a finite word. Throws std::domain_error for an infinity or a NaN.
Exact decode(std::uint64_t bits, Format format = binary32);

/// The word that `value` rounds to. Zero gives +0; a negative value that rounds to zero gives -0.
std::uint64_t round_to(const Exact& value, Format format = binary32,
                       Direction direction = Direction::nearest_even);

/// Rounds to the nearest value of `dtype`, and returns that value as a float32 word. A float overflows to
/// infinity and underflows to 0, even if it has none, and an integer is not held to its range.
Word round_word(const Exact& value, Element dtype);

}  // namespace kernlaw::oracle
