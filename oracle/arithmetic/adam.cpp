#include "oracle/arithmetic/adam.hpp"

#include "oracle/arithmetic/adam_bounds.hpp"
#include "oracle/arithmetic/rounding.hpp"

namespace kernlaw::oracle::adam {
namespace {

/// Powers of up to this many bits are computed exactly, which costs no more than bounding them.
constexpr Index small_powers = 256;
/// Raising to a power loses up to 32 bits, which leaves bounds far closer than a float32 ulp.
constexpr std::int64_t working_bits = 96;
/// Bounds on float64 arithmetic are worked out in far more bits than its 53.
constexpr std::int64_t float64_bound_bits = 128;
constexpr std::int64_t float64_largest_exponent = 1023;

Word rounded(const Binary& x) {
  Exact value;
  mpq_set_z(value.backend().data(), x.digits.get_mpz_t());
  scale_by_power_of_two(value, x.exponent);
  return static_cast<Word>(round_to(value));
}

/// Rounds top / bottom to float32 without the gcd that an Exact would take. No float32 midpoint lies strictly
/// between the quotient's two 64-bit neighbours, so their mean rounds as the quotient does.
Word rounded(Natural top, Natural bottom) {
  const Binary a{std::move(top)};
  const Binary b{std::move(bottom)};
  const Directed down(64, false);
  Binary mean = Directed(128, false).sum(down.quotient(a, b), down.opposite().quotient(a, b));
  --mean.exponent;
  return rounded(mean);
}

/// 1 - beta^t, exactly.
struct Gap {
  Gap(const Rational& beta, Index t) {
    mpz_pow_ui(bottom.get_mpz_t(), beta.get_den_mpz_t(), t);
    mpz_pow_ui(top.get_mpz_t(), beta.get_num_mpz_t(), t);
    top = bottom - top;
  }
  Natural top;
  Natural bottom;
};

/// The subtraction in 1 - beta^t loses as many bits as beta has leading 1s.
std::int64_t bits_needed(const Corrected& x) {
  const auto leading_ones = [](const Rational& beta) {
    return bit_length(beta.get_den()) - bit_length(beta.get_den() - beta.get_num());
  };
  return working_bits + std::max(leading_ones(x.beta1), leading_ones(x.beta2));
}

Binary power_bound(const Rational& beta, Index t, const Directed& rounding) {
  return beta == 0 ? Binary{} : rounding.power(rounding.of(beta), t);
}

Binary gap_bound(const Rational& beta, Index t, const Directed& rounding) {
  return rounding.difference({1}, power_bound(beta, t, rounding.opposite()));
}

WordRange directed_bounds(const Corrected& x) {
  const auto end = [&](const Directed& rounding) {
    const Binary top =
        rounding.product(rounding.of(x.scale), rounding.root(gap_bound(x.beta2, x.t, rounding)));
    return rounded(rounding.quotient(top, gap_bound(x.beta1, x.t, rounding.opposite())));
  };
  const Directed down(bits_needed(x), false);
  return {end(down), end(down.opposite())};
}

/// The sign of x - midpoint. With a = beta1^t, b = beta2^t and r = (scale / midpoint)^2, it is the sign of
/// r (1 - b) - (1 - a)^2 = (r - 1) + a (2 - a) - r b. On the right the leading 1s have cancelled, so a few
/// bits decide even where r = 1 and the powers are below 2^-(10^9).
int side_of(const Corrected& x, const Rational& midpoint) {
  const Rational ratio = x.scale / midpoint;
  const Rational r = ratio * ratio;
  const auto bound_sign = [&](const Directed& rounding) {
    const Directed other = rounding.opposite();
    const Binary a = power_bound(x.beta1, x.t, rounding);  // a (2 - a) rises with a, as far as a = 1
    const Binary gain = rounding.product(a, rounding.difference({2}, a));
    const Binary loss = other.product(other.of(r), power_bound(x.beta2, x.t, other));
    return sgn(rounding.difference(rounding.sum(rounding.of(r - 1), gain), loss).digits);
  };
  for (std::int64_t bits = bits_needed(x); static_cast<Index>(bits) * 8 < exact_bits(x); bits *= 2) {
    if (bound_sign({bits, false}) > 0) return 1;
    if (bound_sign({bits, true}) < 0) return -1;
  }
  const Gap first(x.beta1, x.t);
  const Gap second(x.beta2, x.t);
  return cmp(Natural(r.get_num() * second.top * first.bottom * first.bottom),
             Natural(r.get_den() * second.bottom * first.top * first.top));
}

/// Moves x up or down by a relative 2^-52 for each of `operations` float64 operations.
Binary widened(Binary x, int operations, bool up) {
  const Directed rounding(float64_bound_bits, up);
  const Binary factor{(std::int64_t{1} << 52) + (up ? 1 : -1), -52};
  for (int i = 0; i < operations; ++i) x = rounding.product(x, factor);
  return x;
}

/// A bound on 1 - beta^t as float64 computes it. Widening beta also covers the error of a running product.
Binary float64_gap(const Rational& beta, Index t, bool up) {
  const Directed inner(float64_bound_bits, !up);
  const Binary power = widened(inner.power(widened(inner.of(beta), 1, !up), t), 1, !up);
  return widened(inner.opposite().difference({1}, power), 1, up);
}

}  // namespace

Corrected scalar_of(const Call& call, std::size_t output) {
  static const Rational zero;
  if (output == 0)
    return {call.rational("lr"), call.rational("beta1"), call.rational("beta2"), call.index("t")};
  return {call.rational("eps"), zero, call.rational("beta2"), call.index("t")};
}

Index exact_bits(const Corrected& value) {
  return value.t * (bit_length(value.beta1.get_den()) + bit_length(value.beta2.get_den()) - 2);
}

WordRange document_interval(const Corrected& value, Index root_bits) {
  const Gap first(value.beta1, value.t);
  const Gap second(value.beta2, value.t);
  const Natural root = sqrt((second.top * second.bottom) << (2 * root_bits));
  const Natural top = value.scale.get_num() * first.bottom;
  const Natural bottom = (value.scale.get_den() * first.top * second.bottom) << root_bits;
  return {rounded(top * root, bottom), rounded(top * (root + 1), bottom)};
}

Rational midpoint_above(Word word) {
  const Exact next = word == largest_finite ? 2 * decode(word) - decode(word - 1) : decode(word + 1);
  const Exact middle = (decode(word) + next) / 2;
  return Rational(middle.backend().data());
}

Word nearest_word(const Corrected& value) {
  auto [word, highest] =
      exact_bits(value) <= small_powers ? document_interval(value, 32) : directed_bounds(value);
  for (; word < highest; ++word) {
    const int side = side_of(value, midpoint_above(word));
    if (side < 0 || (side == 0 && word % 2 == 0)) break;
  }
  return word;
}

std::optional<WordRange> in_float64(const Call& call, std::size_t output) {
  const Corrected x = scalar_of(call, output);
  for (const Rational* beta : {&call.rational("beta1"), &x.beta2}) {
    if (float64_gap(*beta, x.t, false).digits <= 0) return std::nullopt;
  }
  // The root is at most about 1, so in any order of evaluation no intermediate exceeds scale / (1 - beta1^t).
  const auto ratio = [&](bool up) {
    const Directed rounding(float64_bound_bits, up);
    if (output == 1) return widened(rounding.of(x.scale), 1, up);
    // Three roundings: of the input, and of a division that may be a reciprocal and a product.
    return widened(rounding.quotient(rounding.of(x.scale), float64_gap(x.beta1, x.t, !up)), 3, up);
  };
  const Binary largest = ratio(true);
  if (largest.digits != 0 && ceiling_exponent(largest) > float64_largest_exponent) return std::nullopt;
  // Float64 underflow needs no allowance: a value that small rounds to 0 in float32, or vanishes beside 1.
  const auto end = [&](const Binary& factor, bool up) {
    const Directed rounding(float64_bound_bits, up);
    return rounded(widened(rounding.product(factor, rounding.root(float64_gap(x.beta2, x.t, up))), 2, up));
  };
  return WordRange{end(ratio(false), false), end(largest, true)};
}

}  // namespace kernlaw::oracle::adam
