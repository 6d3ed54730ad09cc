// Arithmetic on intervals of real numbers and infinities. Nothing here knows of any kernel's errors.
#pragma once

#include <cmath>

#include "oracle/enclosure/real.hpp"

namespace kernlaw::oracle::enclosure {

struct Interval {
  Real low;
  Real high;
  /// Then its ends mean nothing, and so it is with whatever is made from it.
  bool may_be_nan = false;

  static Interval point(double number) { return std::isnan(number) ? nan() : Interval{number, number}; }
  static Interval nan() { return {{}, {}, true}; }
  static Interval everything() { return {-HUGE_VAL, HUGE_VAL}; }

  bool is_point() const { return low == high; }
  bool holds_zero() const { return low.sign() <= 0 && high.sign() >= 0; }
  bool reaches_infinity() const { return low.is_infinite() || high.is_infinite(); }
  Real magnitude() const {
    if (low.sign() >= 0) return high;
    return high.sign() <= 0 ? -low : std::max(-low, high);
  }
};

Interval hull(const Interval& a, const Interval& b);
Interval operator-(const Interval& x);
Interval operator+(const Interval& a, const Interval& b);
Interval operator*(const Interval& a, const Interval& b);
Interval abs(const Interval& x);
Interval squared(const Interval& x);
/// A zero may have either sign.
Interval reciprocal(const Interval& x);
Interval maximum(const Interval& a, const Interval& b);
Interval minimum(const Interval& a, const Interval& b);

/// Of a function that never falls. Outside its domain it gives NaN.
Interval rising(Real::Unary function, const Interval& x);
Interval sine(const Interval& x);
Interval cosine(const Interval& x);
/// The base is never negative.
Interval power(const Interval& base, const Interval& exponent);

}  // namespace kernlaw::oracle::enclosure
