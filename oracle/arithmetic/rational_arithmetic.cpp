// The definition of each operation: IEEE 754's special cases, then the exact value rounded once.
#include "oracle/arithmetic/rounding.hpp"
#include "oracle/bit_exact/models/evaluate.hpp"

namespace kernlaw::oracle {
namespace rational {
namespace {

using Integer = boost::multiprecision::mpz_int;

Word rounded(const Exact& value) { return static_cast<Word>(round_to(value)); }
Word product_sign(Word a, Word b) { return (a ^ b) & sign_bit; }

/// A sum that is exactly zero is -0 only if both terms are negative.
Word rounded_sum(const Exact& sum, bool both_negative) {
  return sum.is_zero() && both_negative ? sign_bit : rounded(sum);
}

Word add(Word a, Word b) {
  if (is_nan(a) || is_nan(b)) return quiet_nan;
  if (is_infinite(a) && is_infinite(b)) return a == b ? a : quiet_nan;
  if (is_infinite(a)) return a;
  if (is_infinite(b)) return b;
  return rounded_sum(decode(a) + decode(b), has_sign(a) && has_sign(b));
}

Word sub(Word a, Word b) { return add(a, b ^ sign_bit); }

Word mul(Word a, Word b) {
  if (is_nan(a) || is_nan(b)) return quiet_nan;
  if (is_infinite(a) || is_infinite(b)) {
    return is_zero(a) || is_zero(b) ? quiet_nan : product_sign(a, b) | infinity;
  }
  return product_sign(a, b) | rounded(decode(a) * decode(b));
}

Word div(Word a, Word b) {
  if (is_nan(a) || is_nan(b)) return quiet_nan;
  if ((is_infinite(a) && is_infinite(b)) || (is_zero(a) && is_zero(b))) return quiet_nan;
  if (is_infinite(a) || is_zero(b)) return product_sign(a, b) | infinity;
  if (is_infinite(b)) return product_sign(a, b);
  return product_sign(a, b) | rounded(decode(a) / decode(b));
}

Word fma(Word a, Word b, Word c) {
  if (!is_finite(a) || !is_finite(b)) return add(mul(a, b), c);
  if (!is_finite(c)) return is_nan(c) ? quiet_nan : c;
  return rounded_sum(decode(a) * decode(b) + decode(c), has_sign(product_sign(a, b)) && has_sign(c));
}

Word sqrt(Word a) {
  if (is_zero(a) || a == infinity) return a;
  if (is_nan(a) || has_sign(a)) return quiet_nan;
  // Every word, and every midpoint of two words, is a multiple of 2^-150. A root that lies strictly between
  // two such multiples therefore rounds as the point halfway between them does.
  const Integer scale = Integer(1) << 150;
  const Exact scaled = decode(a) * Exact(scale * scale);
  const Integer square = numerator(scaled);
  Integer rest;
  const Integer root = boost::multiprecision::sqrt(square, rest);
  const Integer halves = 2 * root + (rest.is_zero() ? 0 : 1);
  return rounded(Exact(halves) / Exact(2 * scale));
}

Word add_in_order(Word sum, std::span<const Word> addends) {
  for (const Word addend : addends) sum = add(sum, addend);
  return sum;
}

Word from_count(Index count) { return rounded(Exact(count)); }

Word round_to_half(Word a, Element element) {
  if (is_nan(a)) return quiet_nan;
  return is_infinite(a) || is_zero(a) ? a : round_word(decode(a), element);
}

}  // namespace
}  // namespace rational

constexpr Arithmetic rational_arithmetic{rational::add,          rational::sub,
                                         rational::mul,          rational::div,
                                         rational::fma,          rational::sqrt,
                                         rational::from_count,   rational::round_to_half,
                                         rational::add_in_order, evaluate_with<rational_arithmetic>};

}  // namespace kernlaw::oracle
