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
  static Interval nan() { return {.low = HUGE_VAL, .high = -HUGE_VAL, .may_be_nan = true}; }
  static Interval everything() { return {-HUGE_VAL, HUGE_VAL}; }
  /// For an op that gives NaN in only some evaluations: any number is then permitted too.
  static Interval everything_or_nan() { return everything().or_nan_if(true); }

  Interval or_nan_if(bool may) const { return {low, high, may_be_nan || may}; }
  bool is_nan() const { return may_be_nan && low > high; }
  bool is_zero() const { return low.sign() == 0 && high.sign() == 0; }
  bool is_infinity() const { return is_point() && low.is_infinite(); }
  bool is_point() const { return low == high; }
  bool holds_zero() const { return low.sign() <= 0 && high.sign() >= 0; }
  /// Also true of an interval that is only NaN.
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
/// A zero may have either sign, so the reciprocal of an interval that holds 0 is unbounded on both sides.
Interval reciprocal(const Interval& x);
/// A kernel's maximum or minimum may propagate a NaN or drop it, so both are permitted.
Interval maximum(const Interval& a, const Interval& b);
Interval minimum(const Interval& a, const Interval& b);

/// The image of x under a non-decreasing function, which gives NaN outside its domain.
Interval rising(Real::Unary function, const Interval& x);
Interval sine(const Interval& x);
Interval cosine(const Interval& x);
/// The base must not be negative, and neither operand may be NaN.
Interval power(const Interval& base, const Interval& exponent);

}  // namespace kernlaw::oracle::intervals
