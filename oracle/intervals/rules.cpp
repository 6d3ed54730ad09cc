#include "oracle/intervals/rules.hpp"

#include <algorithm>

#include "oracle/arithmetic/rounding.hpp"

namespace kernlaw::oracle::intervals {
namespace {

/// Clips the widened interval x at zero where `exact` has one sign, since no rounding changes a sign.
Interval with_sign_of(const Interval& exact, Interval x) {
  if (exact.low.sign() >= 0 && x.low.sign() < 0) x.low = 0;
  if (exact.high.sign() <= 0 && x.high.sign() > 0) x.high = 0;
  return x;
}

/// Extends x to infinity where `exact` may pass `largest`. The other end stays finite, as a wider type would.
Interval with_overflow(const Interval& exact, double largest, Interval x) {
  if (exact.high > largest) x.high = HUGE_VAL;
  if (exact.low < -largest) x.low = -HUGE_VAL;
  if (!x.low.is_infinite() && x.low > ceiling) x.low = ceiling;
  if (!x.high.is_infinite() && x.high < -ceiling) x.high = -ceiling;
  return x;
}

bool is_one_value_of(const FloatFormat& type, const Interval& x) {
  if (!x.is_point()) return false;
  if (x.low.sign() == 0 || x.low.is_infinite()) return true;
  return x.low.bits() <= type.precision && x.low.last_bit() >= std::ilogb(type.least()) &&
         abs(x.low) <= type.largest;
}

/// Whether every partial sum is exact, in any order.
bool is_exact_sum(const ExactTotals& terms, const SumErrorBound& error) {
  if (terms.nonzero == 0) return true;
  return terms.are_points &&
         error.is_exact(std::ldexp(1.0, static_cast<int>(terms.last_bit)),
                        std::max(terms.positive, terms.negative).toward(up), terms.magnitude.toward(down));
}

}  // namespace

Word nearest_word(const Real& x, Element element) {
  // Round to odd: of the two doubles around x, the odd one rounds to a narrower type as x itself does.
  const double toward_zero = x.toward(MPFR_RNDZ);
  const double odd =
      (std::bit_cast<std::uint64_t>(toward_zero) & 1U) != 0 ? toward_zero : x.toward(MPFR_RNDA);
  if (std::isinf(odd)) return word_of(static_cast<float>(odd));
  return round_word(Exact(std::clamp(odd, -ceiling, ceiling)), element);
}

Word stored_word(Word rounded, Element element) {
  const DType& format = dtype_of(element);
  if (is_nan(rounded)) return format.has_nan() ? quiet_nan : 0;
  if (format.has_infinity()) return rounded;
  const auto [least, most] = limits_of(element);
  const float value = std::clamp(float_of(rounded), least, most);
  return is_float(element) ? cut_to(word_of(value), element) : word_of(value + 0.0F);
}

Interval IntervalRules::off_by(const Interval& x, const Real& relative, double least_value) const {
  if (errors_.is_true_value()) return x;
  const auto error_at = [&](const Real& end) {
    return end.is_infinite() ? Real() : times(relative, std::max<Real>(abs(end), least_value), up);
  };
  return {minus(x.low, error_at(x.low), down), plus(x.high, error_at(x.high), up), x.may_be_nan};
}

Interval IntervalRules::moved_out(const Interval& x, const Real& distance) const {
  if (errors_.is_true_value()) return x;
  return {x.low.is_infinite() ? x.low : minus(x.low, distance, down),
          x.high.is_infinite() ? x.high : plus(x.high, distance, up), x.may_be_nan};
}

Interval IntervalRules::narrowed(const Interval& x, const FloatFormat& to) const {
  if (errors_.is_true_value() || is_one_value_of(to, x)) return x;
  return with_overflow(x, to.largest, with_sign_of(x, off_by(x, to.relative(), to.least_normal)));
}

Interval IntervalRules::flushed(Interval x, double limit) {
  if (x.low.sign() > 0 && x.low < limit) x.low = 0;
  if (x.high.sign() < 0 && x.high > -limit) x.high = 0;
  return x;
}

Interval IntervalRules::flushed(const Interval& x) const {
  return errors_.has(freedom::flush) ? flushed(x, float32_format.least_normal) : x;
}

Interval IntervalRules::finished(const Interval& x) const {
  if (errors_.is_true_value()) return x;
  const Interval stored = with_overflow(x, float32_format.largest, x);
  return flushed(errors_.has_half_steps() ? narrowed(stored, errors_.intermediate_format()) : stored);
}

Interval IntervalRules::rounded(const Interval& exact) const {
  return finished(is_one_value_of(float32_format, exact) ? exact : with_sign_of(exact, off_by(exact, u)));
}

Interval IntervalRules::cell(Word word) const { return flushed(Interval::point(float_of(word))); }

Interval IntervalRules::number(double value) const {
  if (errors_.is_true_value()) return Interval::point(value);
  return finished(hull(Interval::point(value), Interval::point(static_cast<float>(value))));
}

Interval IntervalRules::divide(const Interval& a, const Interval& b) const {
  const bool is_undefined = (a.is_zero() && b.is_zero()) || (a.is_infinity() && b.is_infinity());
  if (is_undefined && !a.may_be_nan && !b.may_be_nan) return Interval::nan();
  const Interval quotient = a * rounded(reciprocal(b));
  if (!errors_.has(freedom::approx_div)) return rounded(quotient);
  return finished(with_sign_of(quotient, off_by(quotient, errors_.quotient())));
}

Interval IntervalRules::sqrt(const Interval& x) const {
  const Interval root = rising(mpfr_sqrt, x);
  if (!errors_.is_approximate()) return rounded(root);
  return finished(with_sign_of(root, off_by(root, errors_.approximate_sqrt())));
}

Interval IntervalRules::rsqrt(const Interval& x) const {
  const Interval exact = reciprocal(rising(mpfr_sqrt, x));
  return finished(with_sign_of(exact, off_by(exact, errors_.function())));
}

Interval IntervalRules::exp(const Interval& x) const {
  if (errors_.is_true_value() || x.is_nan()) return rising(mpfr_exp, x);
  const auto at = [&](const Real& end) {
    const Real limited = std::clamp<Real>(end, -exp_limit, exp_limit);
    const Real relative = plus(errors_.function(), times(errors_.exp_growth(), abs(limited), up), up);
    return off_by(rising(mpfr_exp, {limited, limited}), relative);
  };
  Interval result = at(x.low);
  if (!x.is_point()) result.high = at(x.high).high;
  if (result.low < exp_floor) result.low = 0;
  return finished({result.low, std::max<Real>(result.high, exp_floor), x.may_be_nan});
}

Interval IntervalRules::log(const Interval& x) const {
  return finished(moved_out(off_by(rising(mpfr_log, x), errors_.function()), errors_.log_absolute()));
}

Interval IntervalRules::log2(const Interval& x) const {
  const Interval exact = rising(mpfr_log2, x);
  if (exact.is_point() && !errors_.is_approximate()) return finished(exact);
  return finished(moved_out(off_by(exact, errors_.log2()), 2 * errors_.log_absolute()));
}

Interval IntervalRules::exp2(const Interval& x) const {
  if (errors_.is_true_value() || x.is_nan()) return rising(mpfr_exp2, x);
  if (x.is_point() && x.low.is_whole() && abs(x.low) < 128 && !errors_.is_approximate())
    return finished(rising(mpfr_exp2, x));
  const auto at = [&](const Real& end) {
    const Real limited = std::clamp<Real>(end, -exp_limit, exp_limit);
    return off_by(rising(mpfr_exp2, {limited, limited}), errors_.exp2(abs(limited).toward(up)));
  };
  const Real low = at(x.low).low;
  return finished({low < exp_floor ? Real() : low, std::max<Real>(at(x.high).high, exp_floor), x.may_be_nan});
}

Interval IntervalRules::pow_of_magnitude(const Interval& base, const Interval& exponent) const {
  const Interval exact = power(base, exponent);
  const Interval result = finished(with_sign_of(exact, off_by(exact, errors_.function())));
  return errors_.is_approximate() ? hull(result, exp(multiply(exponent, log(base)))) : result;
}

Interval IntervalRules::pow(const Interval& base, const Interval& exponent) const {
  if (base.may_be_nan || exponent.may_be_nan) {
    // pow(NaN, 0) and pow(1, NaN) are 1.
    if (exponent.holds_zero() || (base.low <= 1 && base.high >= 1)) return Interval::everything_or_nan();
    if (base.is_nan() || exponent.is_nan()) return Interval::nan();
    return pow({base.low, base.high}, {exponent.low, exponent.high}).or_nan_if(true);
  }
  if (base.low.sign() >= 0) return pow_of_magnitude(abs(base), exponent);
  if (!exponent.is_point() || !exponent.low.is_whole()) {
    const bool is_fraction = Real::of(mpfr_rint_ceil, exponent.low, up) > exponent.high;
    const bool is_negative = base.high.sign() < 0 && !base.reaches_infinity();
    return is_fraction && is_negative ? Interval::nan() : Interval::everything_or_nan();
  }
  const bool is_odd = !times(exponent.low, 0.5, up).is_whole();
  if (!is_odd) return pow_of_magnitude(abs(base), exponent);
  const Interval below = -pow_of_magnitude(abs(minimum(base, {})), exponent);
  return base.high.sign() < 0 ? below : hull(below, pow_of_magnitude({0, abs(base.high)}, exponent));
}

Interval IntervalRules::curve(const Interval& exact, double relative, const Real& argument) const {
  if (exact.is_nan() || exact.reaches_infinity()) return exact;
  const Real absolute = times(errors_.curve_absolute(), std::max<Real>(argument, 1), up);
  return finished(moved_out(off_by(exact, relative), absolute));
}

Interval IntervalRules::cast(const Interval& x, Element element) const {
  return is_narrow_float(element) ? flushed(narrowed(x, float_format(element))) : x;
}

Interval IntervalRules::quantise(const Interval& x, Element dtype) const {
  const DType& format = dtype_of(dtype);
  if (x.may_be_nan && !format.has_nan()) return Interval::everything_or_nan();
  if (x.is_nan()) return x;
  const double low = float_of(nearest_word(x.low, dtype));
  const double high = float_of(nearest_word(x.high, dtype));
  const auto [least, most] = limits_of(dtype);
  const Interval saturated{std::clamp<double>(low, least, most), std::clamp<double>(high, least, most),
                           x.may_be_nan};
  if (errors_.is_true_value()) return format.has_infinity() ? Interval{low, high, x.may_be_nan} : saturated;
  if (format.has_infinity()) return hull(saturated, {low, high});
  // Libraries differ on what a negative value becomes in a float with no sign.
  if (is_integer(dtype) ? low < least || high > most : !format.is_signed && x.low.sign() < 0)
    return Interval::everything_or_nan();
  const bool has_no_code = std::isinf(low) || std::isinf(high) || (!format.has_zero() && x.low.sign() == 0);
  return saturated.or_nan_if(has_no_code && format.has_nan());
}

Interval IntervalRules::within(const Interval& x, const Interval& relative, const Interval& absolute) const {
  if (errors_.is_true_value() || x.is_nan()) return x;
  if (relative.is_nan() || absolute.is_nan() || relative.reaches_infinity())
    return Interval::everything_or_nan();
  const Interval further = hull(off_by({x.low, x.low}, relative.magnitude(), 0),
                                off_by({x.high, x.high}, relative.magnitude(), 0));
  const Interval result = moved_out(hull(x, further), absolute.magnitude());
  return with_overflow(result, float32_format.largest, result)
      .or_nan_if(relative.may_be_nan || absolute.may_be_nan);
}

Interval IntervalRules::by_tanh(const Interval& x, const Interval& centre) const {
  if (!errors_.has(freedom::approx_tanh) || x.is_nan()) return x;
  if (centre.is_nan()) return Interval::everything_or_nan();
  const Real part = x.reaches_infinity() || centre.reaches_infinity() ? HUGE_VAL : (x + -centre).magnitude();
  const Real error = times(errors_.scaled_tanh(), part, up);
  return within(x, {}, {error, error, centre.may_be_nan});
}

void ExactTotals::add(const Interval& term, const Real& size) {
  total = total + term;
  ++count;
  if (term.is_nan() || size.sign() == 0) return;
  ++nonzero;
  if (term.high.sign() > 0) positive = plus(positive, term.high, up);
  if (term.low.sign() < 0) negative = minus(negative, term.low, up);
  magnitude = plus(magnitude, size, up);
  are_points = are_points && term.is_point() && !term.reaches_infinity() && !term.may_be_nan;
  if (are_points) last_bit = std::min(last_bit, term.low.last_bit());
}

void RunningMax::add(const Interval& term) {
  all_may_be_nan_ = all_may_be_nan_ && term.may_be_nan;
  of_numbers_.may_be_nan = of_numbers_.may_be_nan || term.may_be_nan;
  if (term.is_nan()) return;
  of_numbers_.low = std::max(of_numbers_.low, term.low);
  of_numbers_.high = std::max(of_numbers_.high, term.high);
  least_ = std::min(least_, term.low);
}

Interval RunningMax::interval() const {
  // A kernel that drops every term is left with whatever it started from.
  if (all_may_be_nan_) return Interval::everything_or_nan();
  // The maximum instruction of x86 drops the running maximum along with the NaN, so any term may be left.
  return of_numbers_.may_be_nan ? Interval{least_, of_numbers_.high, true} : of_numbers_;
}

/// A matrix unit aligns a subnormal factor as if it were the least normal one.
Real IntervalRules::aligned_size(const Interval& factor) const {
  const Real size = factor.magnitude();
  if (size.sign() == 0 || !errors_.has(freedom::truncate)) return size;
  return std::max<Real>(size, float_format(errors_.element).least_normal);
}

void IntervalRules::add_product(ExactTotals& terms, const Interval& a, const Interval& b) const {
  const Interval left = errors_.has(freedom::tf32) ? narrowed(a, tf32_format) : a;
  const Interval right = errors_.has(freedom::tf32) ? narrowed(b, tf32_format) : b;
  const Interval product = left * right;
  if (left.reaches_infinity() || right.reaches_infinity()) return terms.add(product);
  terms.add(product, times(aligned_size(left), aligned_size(right), up));
}

void IntervalRules::add_square(ExactTotals& terms, const Interval& x) const {
  terms.add(squared(x), times(aligned_size(x), aligned_size(x), up));
}

Interval IntervalRules::in_any_order(const ExactTotals& terms, SumKind kind) const {
  if (errors_.is_true_value() || terms.total.is_nan()) return terms.total;
  const SumErrorBound error = errors_.of_sum(kind, terms.nonzero, terms.count);
  if (kind.is_mean ? terms.nonzero == 0 : is_exact_sum(terms, error)) return terms.total;
  const Real slack = error.relative == 0 ? Real() : times(error.relative, terms.magnitude, up);
  const Interval signs{-terms.negative, terms.positive};
  const Interval result = with_sign_of(signs, moved_out(terms.total, plus(slack, error.absolute, up)));
  const Interval partial_sums = off_by(signs, error.relative, 0);
  if (partial_sums.low < -error.partial.largest && partial_sums.high > error.partial.largest)
    return Interval::everything_or_nan();
  return with_overflow(partial_sums, error.partial.largest, result);
}

Interval IntervalRules::mean(const ExactTotals& terms, SumKind kind) const {
  const double as_float32 = errors_.is_true_value() ? terms.count : static_cast<float>(terms.count);
  return divide(in_any_order(terms, kind), hull(Interval::point(terms.count), Interval::point(as_float32)));
}

}  // namespace kernlaw::oracle::intervals
