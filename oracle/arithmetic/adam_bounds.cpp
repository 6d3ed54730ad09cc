#include "oracle/arithmetic/adam_bounds.hpp"

namespace kernlaw::oracle::adam {

std::int64_t bit_length(const Natural& number) {
  return static_cast<std::int64_t>(mpz_sizeinbase(number.get_mpz_t(), 2));
}

void Directed::shorten(Binary& x) const {
  const std::int64_t excess = bit_length(x.digits) - bits_;
  if (excess <= 0) return;
  const auto shift_right = up_ ? mpz_cdiv_q_2exp : mpz_fdiv_q_2exp;
  shift_right(x.digits.get_mpz_t(), x.digits.get_mpz_t(), excess);
  x.exponent += excess;
}

Binary Directed::sum(Binary a, Binary b) const {
  if (a.digits == 0) return b;
  if (b.digits == 0) return a;
  if (ceiling_exponent(a) < ceiling_exponent(b)) std::swap(a, b);
  // Aligning a far smaller addend could take terabytes, so a bound on it stands in.
  const std::int64_t negligible = ceiling_exponent(a) - bits_;
  if (ceiling_exponent(b) < negligible) {
    if ((b.digits > 0) != up_) return a;
    b = {sgn(b.digits), negligible};
  }
  if (a.exponent < b.exponent) std::swap(a, b);
  a.digits <<= a.exponent - b.exponent;
  b.digits += a.digits;
  shorten(b);
  return b;
}

Binary Directed::difference(Binary a, Binary b) const {
  b.digits = -b.digits;
  return sum(std::move(a), std::move(b));
}

Binary Directed::product(const Binary& a, const Binary& b) const {
  Binary result{a.digits * b.digits, a.exponent + b.exponent};
  shorten(result);
  return result;
}

Binary Directed::quotient(const Binary& a, const Binary& b) const {
  const std::int64_t shift = std::max<std::int64_t>(bits_ + bit_length(b.digits) - bit_length(a.digits), 0);
  Binary result{a.digits << shift, a.exponent - b.exponent - shift};
  const auto divide = up_ ? mpz_cdiv_q : mpz_fdiv_q;
  divide(result.digits.get_mpz_t(), result.digits.get_mpz_t(), b.digits.get_mpz_t());
  shorten(result);
  return result;
}

Binary Directed::root(const Binary& x) const {
  if (x.digits == 0) return {};
  std::int64_t shift = std::max<std::int64_t>(2 * bits_ - bit_length(x.digits), 0);
  if ((x.exponent - shift) % 2 != 0) ++shift;
  Binary result{sqrt(x.digits << shift), (x.exponent - shift) / 2};
  if (up_) ++result.digits;
  return result;
}

Binary Directed::power(const Binary& base, Index t) const {
  Binary result = base;
  Natural scratch;
  const auto multiply_by = [&](const Binary& factor) {
    scratch = result.digits * factor.digits;
    result.digits.swap(scratch);
    result.exponent += factor.exponent;
    shorten(result);
  };
  for (Index bit = std::bit_floor(t) / 2; bit != 0; bit /= 2) {
    multiply_by(result);
    if ((t & bit) != 0) multiply_by(base);
  }
  return result;
}

}  // namespace kernlaw::oracle::adam
