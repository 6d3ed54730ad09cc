#include "oracle/arithmetic/rounding.hpp"

#include <algorithm>
#include <stdexcept>

namespace kernlaw::oracle {
namespace {

using Integer = boost::multiprecision::mpz_int;

constexpr std::uint64_t bit(int place) { return std::uint64_t{1} << place; }
constexpr std::int64_t largest_exponent(Format format) { return (1 << (format.exponent_bits - 1)) - 1; }
constexpr std::int64_t smallest_exponent(Format format) { return 1 - largest_exponent(format); }
constexpr std::uint64_t sign_of(Format format) { return bit(format.exponent_bits + format.fraction_bits); }
constexpr std::uint64_t infinity_of(Format format) { return sign_of(format) - bit(format.fraction_bits); }

/// A fraction that is never reduced, since a gcd of huge integers costs far more than rounding does.
struct Fraction {
  Integer top;
  Integer bottom;

  /// Sets the fraction to |x| * 2^exponent.
  void assign(const Exact& x, std::int64_t exponent) {
    const mpq_srcptr from = x.backend().data();
    mpz_mul_2exp(top.backend().data(), mpq_numref(from), std::max<std::int64_t>(exponent, 0));
    mpz_abs(top.backend().data(), top.backend().data());
    mpz_mul_2exp(bottom.backend().data(), mpq_denref(from), std::max<std::int64_t>(-exponent, 0));
  }
};

/// The e with 2^e <= |x| < 2^(e + 1).
std::int64_t floor_log2(const Exact& x, Fraction& scratch) {
  const auto bits = [](mpz_srcptr whole) { return static_cast<std::int64_t>(mpz_sizeinbase(whole, 2)); };
  const std::int64_t at_most = bits(mpq_numref(x.backend().data())) - bits(mpq_denref(x.backend().data()));
  scratch.assign(x, -at_most);
  return scratch.top < scratch.bottom ? at_most - 1 : at_most;
}

}  // namespace

void scale_by_power_of_two(Exact& value, std::int64_t exponent) {
  mpq_ptr raw = value.backend().data();
  if (exponent < 0) mpq_div_2exp(raw, raw, -exponent);
  if (exponent > 0) mpq_mul_2exp(raw, raw, exponent);
}

Exact decode(std::uint64_t bits, Format format) {
  const std::uint64_t magnitude = bits % sign_of(format);
  if (magnitude >= infinity_of(format)) throw std::domain_error("an infinity or a NaN has no exact value");
  const auto field = static_cast<std::int64_t>(magnitude >> format.fraction_bits);
  const std::uint64_t leading_one = field == 0 ? 0 : bit(format.fraction_bits);
  const std::int64_t exponent = std::max(field - largest_exponent(format), smallest_exponent(format));
  const std::int64_t last_place = exponent - format.fraction_bits;
  Exact value(leading_one + magnitude % bit(format.fraction_bits));
  scale_by_power_of_two(value, last_place);
  if ((bits & sign_of(format)) != 0) value = -value;
  return value;
}

std::uint64_t round_to(const Exact& value, Format format, Direction direction) {
  if (value.is_zero()) return 0;
  const bool negative = value.sign() < 0;
  const std::uint64_t sign = negative ? sign_of(format) : 0;
  const bool toward_zero = direction == (negative ? Direction::up : Direction::down);
  // Thread-local, since allocating them on each call would take longer than the arithmetic.
  thread_local Fraction units;
  thread_local Integer whole;
  thread_local Integer rest;

  const std::int64_t exponent = std::max(floor_log2(value, units), smallest_exponent(format));
  if (exponent > largest_exponent(format)) return sign | (infinity_of(format) - (toward_zero ? 1 : 0));

  // Splits the magnitude into a whole number of ulps and a remainder.
  units.assign(value, format.fraction_bits - exponent);
  divide_qr(units.top, units.bottom, whole, rest);
  auto significand = whole.convert_to<std::uint64_t>();

  if (direction == Direction::nearest_even) {
    rest *= 2;
    if (rest > units.bottom || (rest == units.bottom && significand % 2 == 1)) ++significand;
  } else if (!toward_zero && !rest.is_zero()) {
    ++significand;
  }

  // The significand is added, so its leading one and any carry raise the exponent field, up to infinity.
  const auto binades_below = static_cast<std::uint64_t>(exponent - smallest_exponent(format));
  return sign | ((binades_below << format.fraction_bits) + significand);
}

Word round_word(const Exact& value, Element dtype) {
  const DType& format = dtype_of(dtype);
  if (format.has_infinity())
    return word_from_bits(static_cast<Word>(round_to(value, format_for(dtype))), dtype);
  // Any other type rounds as an IEEE format of its precision does, once their subnormals are lined up.
  // An integer is a subnormal of one whose last place is 1.
  const Format wide{.exponent_bits = 11, .fraction_bits = is_float(dtype) ? format.fraction_bits : 23};
  const std::int64_t shift = smallest_exponent(wide) - (is_float(dtype) ? format.min_exponent() : 23);
  Exact scaled = value;
  scale_by_power_of_two(scaled, shift);
  scaled = decode(round_to(scaled, wide), wide);
  scale_by_power_of_two(scaled, -shift);
  const auto size = static_cast<Word>(round_to(abs(scaled)));
  if (is_integer(dtype)) return size != 0 && value.sign() < 0 ? sign_bit | size : size;
  return (value.sign() < 0 ? sign_bit : 0) | (size > format.largest ? infinity : size);
}

}  // namespace kernlaw::oracle
