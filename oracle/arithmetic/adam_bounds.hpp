// Arbitrary-precision floats with directed rounding, which give lower and upper bounds on a real number.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw::oracle::adam {

/// digits * 2^exponent. The exponent is wide enough for (2^-4096)^(10^9).
struct Binary {
  Natural digits;
  std::int64_t exponent = 0;
};

std::int64_t bit_length(const Natural& number);
/// The least e with |x| < 2^e, for an x that is not 0.
inline std::int64_t ceiling_exponent(const Binary& x) { return bit_length(x.digits) + x.exponent; }

/// Arithmetic that rounds each result to about `bits` bits: upward if `up`, and otherwise downward.
class Directed {
 public:
  Directed(std::int64_t bits, bool up) : bits_(bits), up_(up) {}
  Directed opposite() const { return {bits_, !up_}; }

  Binary of(const Rational& x) const { return quotient({x.get_num()}, {x.get_den()}); }
  Binary sum(Binary a, Binary b) const;
  Binary difference(Binary a, Binary b) const;
  Binary product(const Binary& a, const Binary& b) const;
  Binary quotient(const Binary& a, const Binary& b) const;
  /// The square root. x must not be negative.
  Binary root(const Binary& x) const;
  /// `base` must not be negative, and t must be at least 1.
  Binary power(const Binary& base, Index t) const;

 private:
  void shorten(Binary& x) const;

  std::int64_t bits_;
  bool up_;
};

}  // namespace kernlaw::oracle::adam
