#include "oracle/intervals/interval.hpp"

#include <algorithm>
#include <cfloat>

namespace kernlaw::oracle::intervals {
namespace {

/// The image of two intervals under a function that is monotonic in each operand.
Interval over_corners(Real::Binary function, const Interval& a, const Interval& b) {
  if (a.is_point() && b.is_point())
    return {Real::of(function, a.low, b.low, down), Real::of(function, a.low, b.low, up)};
  Interval result{HUGE_VAL, -HUGE_VAL};
  for (const Real* x : {&a.low, &a.high}) {
    for (const Real* y : {&b.low, &b.high}) {
      result.low = std::min(result.low, Real::of(function, *x, *y, down));
      result.high = std::max(result.high, Real::of(function, *x, *y, up));
      if (b.is_point()) break;
    }
    if (a.is_point()) break;
  }
  return result;
}

/// The image of x under sin or cos. `slope` times `slope_sign` is the derivative. Over a width under 3, the
/// function has at most one turning point.
Interval wave(Real::Unary function, Real::Unary slope, int slope_sign, const Interval& x) {
  if (x.is_nan() || x.is_infinity()) return Interval::nan();
  if (x.reaches_infinity()) return Interval::everything_or_nan();
  // An argument past a double's range, which only a true value can be, would take too long to reduce.
  if (minus(x.high, x.low, up) >= 3 || x.magnitude() > DBL_MAX) return {-1, 1, x.may_be_nan};
  Interval result = hull(rising(function, {x.low, x.low}), rising(function, {x.high, x.high}));
  const int at_low = slope_sign * Real::of(slope, x.low, MPFR_RNDA).sign();
  const int at_high = slope_sign * Real::of(slope, x.high, MPFR_RNDA).sign();
  if (at_low > 0 && at_high < 0) result.high = 1;
  if (at_low < 0 && at_high > 0) result.low = -1;
  return result.or_nan_if(x.may_be_nan);
}

}  // namespace

Interval hull(const Interval& a, const Interval& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.may_be_nan || b.may_be_nan};
}

Interval operator-(const Interval& x) { return {-x.high, -x.low, x.may_be_nan}; }

Interval operator+(const Interval& a, const Interval& b) {
  const auto cancel = [](const Real& high, const Real& low) {
    return high.is_infinite() && low.is_infinite() && high.sign() > low.sign();
  };
  if (a.is_nan() || b.is_nan()) return Interval::nan();
  if (cancel(a.high, b.low) || cancel(b.high, a.low))
    return a.is_point() && b.is_point() ? Interval::nan() : Interval::everything_or_nan();
  return {plus(a.low, b.low, down), plus(a.high, b.high, up), a.may_be_nan || b.may_be_nan};
}

Interval operator*(const Interval& a, const Interval& b) {
  const Interval zero_or_nan{.low = 0, .high = 0, .may_be_nan = true};
  if (a.is_nan() || b.is_nan()) return a.holds_zero() || b.holds_zero() ? zero_or_nan : Interval::nan();
  if ((a.holds_zero() && b.reaches_infinity()) || (b.holds_zero() && a.reaches_infinity()))
    return a.is_zero() || b.is_zero() ? zero_or_nan : Interval::everything_or_nan();
  return over_corners(mpfr_mul, a, b).or_nan_if(a.may_be_nan || b.may_be_nan);
}

Interval abs(const Interval& x) {
  if (x.is_nan()) return x;
  return {x.holds_zero() ? Real() : std::min(abs(x.low), abs(x.high)), x.magnitude(), x.may_be_nan};
}

Interval squared(const Interval& x) { return rising(mpfr_sqr, abs(x)); }

Interval reciprocal(const Interval& x) {
  if (x.is_nan()) return x;
  if (x.holds_zero()) return Interval::everything().or_nan_if(x.may_be_nan);
  return {Real::of(mpfr_div, 1, x.high, down), Real::of(mpfr_div, 1, x.low, up), x.may_be_nan};
}

Interval maximum(const Interval& a, const Interval& b) {
  if (a.may_be_nan && b.may_be_nan) return Interval::everything_or_nan();
  // If a NaN operand is dropped, the maximum is the other operand.
  const Real& low = a.may_be_nan ? b.low : b.may_be_nan ? a.low : std::max(a.low, b.low);
  return {low, std::max(a.high, b.high), a.may_be_nan || b.may_be_nan};
}

Interval minimum(const Interval& a, const Interval& b) { return -maximum(-a, -b); }

Interval rising(Real::Unary function, const Interval& x) {
  if (x.is_nan()) return x;
  const Interval result{Real::of(function, x.low, down), Real::of(function, x.high, up), x.may_be_nan};
  if (result.high.is_nan()) return Interval::nan();
  return result.low.is_nan() ? Interval::everything_or_nan() : result;
}

Interval sine(const Interval& x) { return wave(mpfr_sin, mpfr_cos, 1, x); }
Interval cosine(const Interval& x) { return wave(mpfr_cos, mpfr_sin, -1, x); }

Interval power(const Interval& base, const Interval& exponent) {
  if (base.holds_zero() && exponent.low.sign() < 0) return Interval::everything();
  return over_corners(mpfr_pow, base, exponent);
}

}  // namespace kernlaw::oracle::intervals
