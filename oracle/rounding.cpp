#include "oracle/rounding.hpp"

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

/// Not kept in lowest terms, since a gcd of huge integers costs far more than rounding does.
struct Fraction {
  Integer top;
  Integer bottom;
};

Fraction times_power_of_two(const Fraction& x, std::int64_t exponent) {
  if (exponent >= 0) return {x.top << exponent, x.bottom};
  return {x.top, x.bottom << -exponent};
}

/// The e with 2^e <= x < 2^(e + 1).
std::int64_t floor_log2(const Fraction& x) {
  const std::int64_t at_most = std::int64_t{msb(x.top)} - std::int64_t{msb(x.bottom)};
  const Fraction scaled = times_power_of_two(x, -at_most);
  return scaled.top < scaled.bottom ? at_most - 1 : at_most;
}

}  // namespace

Exact decode(std::uint64_t bits, Format format) {
  const std::uint64_t magnitude = bits % sign_of(format);
  if (magnitude >= infinity_of(format)) throw std::domain_error("an infinity or a NaN has no exact value");
  const auto field = static_cast<std::int64_t>(magnitude >> format.fraction_bits);
  const std::uint64_t leading_one = field == 0 ? 0 : bit(format.fraction_bits);
  const std::int64_t exponent = std::max(field - largest_exponent(format), smallest_exponent(format));
  const Integer significand = leading_one + magnitude % bit(format.fraction_bits);
  const Fraction x = times_power_of_two({significand, 1}, exponent - format.fraction_bits);
  Exact value(x.top, x.bottom);
  if ((bits & sign_of(format)) != 0) value = -value;
  return value;
}

std::uint64_t round_to(const Exact& value, Format format, Direction direction) {
  if (value.is_zero()) return 0;
  const bool negative = value.sign() < 0;
  const std::uint64_t sign = negative ? sign_of(format) : 0;
  const bool toward_zero = direction == (negative ? Direction::up : Direction::down);
  const Fraction magnitude{abs(numerator(value)), denominator(value)};

  const std::int64_t exponent = std::max(floor_log2(magnitude), smallest_exponent(format));
  if (exponent > largest_exponent(format)) return sign | (infinity_of(format) - (toward_zero ? 1 : 0));

  // The magnitude in units of the last place: a whole number of them, and a rest below one.
  const Fraction units = times_power_of_two(magnitude, format.fraction_bits - exponent);
  Integer whole;
  Integer rest;
  divide_qr(units.top, units.bottom, whole, rest);
  auto significand = whole.convert_to<std::uint64_t>();

  if (direction == Direction::nearest_even) {
    const Integer twice_rest = 2 * rest;
    if (twice_rest > units.bottom || (twice_rest == units.bottom && significand % 2 == 1)) ++significand;
  } else if (!toward_zero && !rest.is_zero()) {
    ++significand;
  }

  // Adding lets the leading one, and any carry out of it, raise the exponent field, as far as infinity.
  const auto binades_below = static_cast<std::uint64_t>(exponent - smallest_exponent(format));
  return sign | ((binades_below << format.fraction_bits) + significand);
}

}  // namespace kernlaw::oracle
