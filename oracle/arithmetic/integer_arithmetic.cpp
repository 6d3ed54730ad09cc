// The operations in 64-bit integers. The tests hold them to the same answers as the rational definition.
//
// Where a result has more bits than fit, its lowest bit is "sticky": set if anything was lost. That bit
// always lies at least two places below the last one kept, so it rounds as the lost bits would have.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "oracle/bit_exact/models/evaluate.hpp"

namespace kernlaw::oracle {
namespace {

using Wide = std::uint64_t;

constexpr int fraction_bits = 23;
/// The last place of a subnormal is 2 to this power.
constexpr int lowest_exponent = -149;

/// The magnitude significand * 2^exponent.
struct Scaled {
  Wide significand;
  int exponent;
};

/// The word must be finite.
Scaled unpack(Word word) {
  const Word field = magnitude(word) >> fraction_bits;
  const Word binades_below = field - static_cast<Word>(field != 0);
  return {magnitude(word) - (binades_below << fraction_bits),
          static_cast<int>(binades_below) + lowest_exponent};
}

/// Shifts a nonzero significand left until its leading one is bit `place`, keeping the value.
Scaled with_leading_bit(Scaled x, int place) {
  const int shift = std::countl_zero(x.significand) - (63 - place);
  return {x.significand << shift, x.exponent - shift};
}

Wide shift_right_sticky(Wide bits, int count) {
  const int shift = std::min(count, 63);
  const Wide kept = bits >> shift;
  return kept | static_cast<Wide>(kept << shift != bits);
}

/// Rounds a nonzero magnitude whose significand is below 2^63.
inline Word pack(Word sign, Scaled x) {
  constexpr int dropped = 62 - fraction_bits;
  x = with_leading_bit(x, 62);
  int binades_below = x.exponent + dropped - lowest_exponent;
  if (binades_below < 0) [[unlikely]] {
    x.significand = shift_right_sticky(x.significand, -binades_below);
    binades_below = 0;
  }
  constexpr Wide just_under_half = (Wide{1} << (dropped - 1)) - 1;
  const Wide odd = (x.significand >> dropped) & 1;
  const Wide kept = (x.significand + just_under_half + odd) >> dropped;
  const Wide bits = (static_cast<Wide>(binades_below) << fraction_bits) + kept;
  return sign | static_cast<Word>(std::min(bits, Wide{infinity}));
}

/// `bits` if a and b have the same sign, else -bits. It has no branch, since signs defeat branch prediction.
Wide negated_if_signs_differ(Wide bits, Word a, Word b) {
  const Wide mask = -static_cast<Wide>(has_sign(a ^ b));
  return (bits ^ mask) - mask;
}

[[gnu::always_inline]] inline Word add(Word a, Word b) {
  const Word swap = (a ^ b) & -static_cast<Word>(magnitude(a) < magnitude(b));
  const Word larger = a ^ swap;
  const Word smaller = b ^ swap;
  if (!is_finite(larger)) [[unlikely]] {
    return is_nan(larger) || (a ^ b) == sign_bit ? quiet_nan : larger;
  }
  // An addend more than `spare_bits` binades smaller is far below half an ulp, so the shift may stop there.
  constexpr int spare_bits = 32;
  const Scaled x = unpack(larger);
  const Scaled y = unpack(smaller);
  const Wide aligned = y.significand << spare_bits >> std::min(x.exponent - y.exponent, spare_bits);
  const Wide sum = (x.significand << spare_bits) + negated_if_signs_differ(aligned, a, b);
  if (sum == 0) [[unlikely]]
    return a & b & sign_bit;
  return pack(larger & sign_bit, {sum, x.exponent - spare_bits});
}

[[gnu::always_inline]] inline Word sub(Word a, Word b) { return add(a, b ^ sign_bit); }

Scaled exact_product(Word a, Word b) {
  const Scaled x = unpack(a);
  const Scaled y = unpack(b);
  return {x.significand * y.significand, x.exponent + y.exponent};
}

/// Whether the magnitude is in [2^-63, 2^63), so that the product of two such numbers is normal.
bool is_moderate(Word word) {
  return magnitude(word) - (Word{64} << fraction_bits) < Word{126} << fraction_bits;
}

[[gnu::always_inline]] inline Word mul(Word a, Word b) {
  const Word sign = (a ^ b) & sign_bit;
  if (is_moderate(a) && is_moderate(b)) [[likely]] {
    // The product has 47 or 48 bits. Make it 48, and round off the lower 24.
    const auto significand = [](Word word) { return Wide{word % smallest_normal + smallest_normal}; };
    const Wide product = significand(a) * significand(b);
    const Wide carry = product >> 47;
    const Wide bits = product + (product & (carry - 1));
    const Wide kept = (bits + smallest_normal - 1 + (bits >> 24 & 1)) >> 24;
    return sign | ((a & infinity) + (b & infinity) - one +
                   static_cast<Word>((carry << fraction_bits) + kept) - smallest_normal);
  }
  if (!is_finite(a) || !is_finite(b)) [[unlikely]] {
    return is_nan(a) || is_nan(b) || is_zero(a) || is_zero(b) ? quiet_nan : sign | infinity;
  }
  const Scaled product = exact_product(a, b);
  if (product.significand == 0) [[unlikely]]
    return sign;
  return pack(sign, product);
}

Word div(Word a, Word b) {
  const Word sign = (a ^ b) & sign_bit;
  if (!is_finite(a) || !is_finite(b) || is_zero(a) || is_zero(b)) [[unlikely]] {
    if (is_nan(a) || is_nan(b) || magnitude(a) == magnitude(b)) return quiet_nan;
    return magnitude(a) > magnitude(b) ? sign | infinity : sign;
  }
  const Scaled x = with_leading_bit(unpack(a), 62);
  const Scaled y = unpack(b);
  const Wide sticky = static_cast<Wide>(x.significand % y.significand != 0);
  return pack(sign, {x.significand / y.significand | sticky, x.exponent - y.exponent});
}

Word fma(Word a, Word b, Word c) {
  if (!is_finite(a) || !is_finite(b) || is_zero(a) || is_zero(b)) [[unlikely]]
    return add(mul(a, b), c);
  if (!is_finite(c)) [[unlikely]]
    return is_nan(c) ? quiet_nan : c;
  if (is_zero(c)) [[unlikely]]
    return mul(a, b);
  // Both significands end in at least 13 zeros, so aligning them loses bits only if their exponents are
  // further apart than that, and then little can cancel.
  const Scaled product = with_leading_bit(exact_product(a, b), 60);
  const Scaled addend = with_leading_bit(unpack(c), 60);
  const int exponent = std::max(product.exponent, addend.exponent);
  const Wide x = shift_right_sticky(product.significand, exponent - product.exponent);
  const Wide y = shift_right_sticky(addend.significand, exponent - addend.exponent);
  const auto sum = static_cast<std::int64_t>(x + negated_if_signs_differ(y, a ^ b, c));
  if (sum == 0) [[unlikely]]
    return 0;
  const Word sign = (a ^ b ^ static_cast<Word>(sum >> 63)) & sign_bit;
  return pack(sign, {static_cast<Wide>(std::abs(sum)), exponent});
}

Word sqrt(Word a) {
  if (is_zero(a) || a == infinity) [[unlikely]]
    return a;
  if (is_nan(a) || has_sign(a)) [[unlikely]]
    return quiet_nan;
  const Scaled x = with_leading_bit(unpack(a), 54);
  const int odd = x.exponent & 1;
  const Wide square = x.significand << odd;
  // Newton's method, from above: its first step is taken from 2^27, where dividing is a shift.
  Wide root = ((square >> 27) + (Wide{1} << 27)) / 2;
  while (root * root > square) root = (root + square / root) / 2;
  return pack(0, {root | static_cast<Wide>(root * root != square), (x.exponent - odd) / 2});
}

/// The nearest number of 24 significant bits, ties to even.
std::int64_t to_24_bits(std::int64_t x) {
  const int dropped = (64 - 24) - std::countl_zero(static_cast<Wide>(std::abs(x)) | Wide{1} << fraction_bits);
  const std::int64_t mask = (std::int64_t{1} << dropped) - 1;
  return (x + (mask >> 1) + (x >> dropped & mask & 1)) & ~mask;
}

/// Addends within a few dozen binades of each other are multiples of one unit, and are added as int64s.
Word add_in_order(Word sum, std::span<const Word> addends) {
  Word least_but_one = magnitude(sum) - 1;  // A zero wraps round, so `min` ignores it.
  Word most = magnitude(sum);
  Word signs = sum;
  for (const Word addend : addends) {
    least_but_one = std::min(least_but_one, magnitude(addend) - 1);
    most = std::max(most, magnitude(addend));
    signs &= addend;
  }
  if (most == 0) return signs;
  const int unit = unpack(least_but_one + 1).exponent;
  // Every partial sum is at most 2^top.
  const int top =
      unpack(most).exponent + fraction_bits + 1 + static_cast<int>(std::bit_width(addends.size()));
  if (top - unit > 62 || top > 127) {
    for (const Word addend : addends) sum = add(sum, addend);
    return sum;
  }
  const auto in_units = [unit](Word word) {
    const Scaled x = unpack(word);
    return static_cast<std::int64_t>(
        negated_if_signs_differ(x.significand << ((x.exponent - unit) & 63), word, 0));
  };
  std::int64_t total = in_units(sum);
  for (const Word addend : addends) total = to_24_bits(total + in_units(addend));
  return total == 0 ? 0 : pack(total < 0 ? sign_bit : 0, {static_cast<Wide>(std::abs(total)), unit});
}

Word from_count(Index count) {
  if (count == 0) return 0;
  const int excess = static_cast<int>(count >> 63);
  return pack(0, {shift_right_sticky(count, excess), excess});
}

Word round_to_half(Word a, Element dtype) {
  if (!is_finite(a)) return is_nan(a) ? quiet_nan : a;
  const DType& format = dtype_of(dtype);
  const Scaled x = unpack(a);
  const int last_place = std::max(x.exponent + fraction_bits - format.fraction_bits, format.least_exponent());
  const int dropped = std::min(last_place - x.exponent, 32);
  const Wide just_under_half = (Wide{1} << (dropped - 1)) - 1;
  const Wide kept = (x.significand + just_under_half + (x.significand >> dropped & 1)) >> dropped;
  const Word size = kept == 0 ? 0 : pack(0, {kept, last_place});
  return (a & sign_bit) | (size > format.largest ? infinity : size);
}

}  // namespace

constexpr Arithmetic integer_arithmetic{
    add,  sub,        mul,           div,          fma,
    sqrt, from_count, round_to_half, add_in_order, evaluate_with<integer_arithmetic>};

}  // namespace kernlaw::oracle
