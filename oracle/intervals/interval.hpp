// Arithmetic on intervals of real numbers and infinities. Nothing here knows of any kernel's errors.
#pragma once

#include <cmath>

#include "oracle/intervals/real.hpp"

namespace kernlaw::oracle::intervals {

/// The numbers from `low` to `high`, and perhaps NaN. If NaN is the only value, `low` is above `high`.
struct Interval {
  Real low;
  Real high;
  bool may_be_nan = false;

  static Interval point(double number) { return std::isnan(number) ? nan() : Interval{number, number}; }
  static Interval nan() { return {HUGE_VAL, -HUGE_VAL, true}; }
  static Interval everything() { return {-HUGE_VAL, HUGE_VAL}; }
  /// Where a NaN arises in some evaluations only, nothing is said of the others.
  static Interval everything_or_nan() { return {-HUGE_VAL, HUGE_VAL, true}; }

  Interval or_nan_if(bool may) const { return {low, high, may_be_nan || may}; }
  bool is_nan() const { return may_be_nan && low > high; }
  bool is_zero() const { return low.sign() == 0 && high.sign() == 0; }
  bool is_infinity() const { return is_point() && low.is_infinite(); }
  bool is_point() const { return low == high; }
  bool holds_zero() const { return low.sign() <= 0 && high.sign() >= 0; }
  /// True of NaN too.
  bool reaches_infinity() const { return low.is_infinite() || high.is_infinite(); }
  Real magnitude() const {
    if (low.sign() >= 0) return high;
    return high.sign() <= 0 ? -low : std::max(-low, high);
  }
};

Interval hull(const Interval& a, const Interval& b);
Interval operator-(const Interval& x);
Interval operator+(const Interval& a, const Interval& b);
/// A kernel may skip a product with an exact 0, so 0 times NaN or infinity is 0 or NaN.
Interval operator*(const Interval& a, const Interval& b);
Interval abs(const Interval& x);
Interval squared(const Interval& x);
/// A zero may have either sign.
Interval reciprocal(const Interval& x);
/// A maximum or a minimum may pass a NaN on or drop it.
Interval maximum(const Interval& a, const Interval& b);
Interval minimum(const Interval& a, const Interval& b);

/// Of a function that never falls. Outside its domain it gives NaN.
Interval rising(Real::Unary function, const Interval& x);
Interval sine(const Interval& x);
Interval cosine(const Interval& x);
/// The base is never negative, and neither operand may be NaN.
Interval power(const Interval& base, const Interval& exponent);

}  // namespace kernlaw::oracle::intervals
