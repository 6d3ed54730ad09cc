// The ops with no SIMD loop. Each finds its function's range with libm, and widens it by the permitted error.
#include "oracle/intervals/fast/fast_tier.hpp"

namespace kernlaw::oracle::intervals {
namespace {

struct Span {
  double low;
  double high;

  static Span around(double a, double b) {
    return std::isnan(a) || std::isnan(b) ? Span{NAN, NAN} : Span{std::min(a, b), std::max(a, b)};
  }
  void take(double value) {
    *this = std::isnan(value) ? Span{NAN, NAN} : Span{std::min(low, value), std::max(high, value)};
  }
};

Span at_ends(double (*function)(double), Span x) {
  const double first = function(x.low);
  return Span::around(first, x.low == x.high ? first : function(x.high));
}

Span moved_out(Span x, double relative, double absolute, const ErrorModel& errors) {
  const auto error_at = [&](double end) {
    return std::isinf(end) ? 0
                           : errors.scale * (relative * std::max(std::abs(end), least_full_value) + absolute);
  };
  return {x.low - error_at(x.low), x.high + error_at(x.high)};
}

/// The interval of sin or cos, whose derivative is `slope`. Within a width of 3, it turns at most once.
Span wave_over(double (*function)(double), double (*slope)(double), Span x, const ErrorModel& errors) {
  Span reached = at_ends(function, x);
  if (std::isnan(reached.low)) return reached;
  // The definition gives [-1, 1] from a width of 3. A width that rounds to 3 may be on either side of that.
  if (errors.is_outer() ? x.high - x.low >= 3 : x.high - x.low > 3) {
    reached = {-1, 1};
  } else if (x.low != x.high) {
    const double at_low = slope(x.low);
    const double at_high = slope(x.high);
    if (at_low > 0 && at_high < 0) reached.high = 1;
    if (at_low < 0 && at_high > 0) reached.low = -1;
  }
  return moved_out(reached, errors.curve(), errors.curve_absolute() * std::max({1.0, -x.low, x.high}),
                   errors);
}

Span power_over(Span base, Span exponent, const ErrorModel& errors) {
  if (std::isnan(base.low) || std::isnan(exponent.low)) return {NAN, NAN};
  if (base.low < 0 &&
      (exponent.low != exponent.high || exponent.low != std::floor(exponent.low) || std::isinf(exponent.low)))
    return {NAN, NAN};
  // The outer tier leaves an approximate power to the definition.
  if (errors.is_outer() && errors.is_approximate()) return {NAN, NAN};
  const bool holds_zero = base.low <= 0 && base.high >= 0;
  if (holds_zero && exponent.low < 0) return {-HUGE_VAL, HUGE_VAL};
  Span reached{HUGE_VAL, -HUGE_VAL};
  for (const double x : {base.low, base.high, holds_zero ? 0 : base.low}) {
    for (const double y : {exponent.low, exponent.high}) {
      // The value is clamped, since a double's own overflow would make even the end nearer to zero infinite.
      const double value = std::pow(x, y);
      reached.take(std::isinf(x) || std::isinf(y) || errors.is_true_value()
                       ? value
                       : std::clamp(value, -2 * ceiling, 2 * ceiling));
    }
  }
  Span result = moved_out(reached, errors.function(), 0, errors);
  // A 0 here may be a double's own underflow, which says nothing of the sign.
  if (errors.is_outer()) return result;
  if (reached.low >= 0) result.low = std::max(result.low, 0.0);
  if (reached.high <= 0) result.high = std::min(result.high, 0.0);
  if (errors.is_approximate() && base.low > 0 && std::isfinite(base.low) && std::isfinite(exponent.low)) {
    const double logarithm = exponent.low * std::log(base.low);
    const double error = errors.scale * (std::abs(exponent.low) * errors.log_absolute() +
                                         errors.function() * std::abs(logarithm));
    for (const double end : {logarithm - error, logarithm + error})
      result.take(std::exp(std::min(end, exp_limit)));
  }
  return result;
}

/// A double may have lost the bits that make a value inexact, so the outer tier takes none to be exact.
bool may_be_exact(Span x, const ErrorModel& errors) {
  return x.low == x.high && !errors.is_approximate() && !errors.is_outer();
}

Span log2_over(Span x, const ErrorModel& errors) {
  const Span reached = at_ends(std::log2, x);
  if (may_be_exact(x, errors) && grain_of(x.low) == x.low) return reached;
  return moved_out(reached, errors.log2(), 2 * errors.log_absolute(), errors);
}

Span exp2_over(Span x, const ErrorModel& errors) {
  const bool is_exact = may_be_exact(x, errors) && x.low == std::floor(x.low) && std::abs(x.low) < 128;
  if (is_exact || errors.is_true_value() || std::isnan(x.low)) return at_ends(std::exp2, x);
  const auto at = [&](double end) {
    const double limited = std::clamp(end, -exp_limit, exp_limit);
    return moved_out(at_ends(std::exp2, {limited, limited}), errors.exp2(std::abs(limited)), 0, errors);
  };
  const double low = at(x.low).low;
  return {low < exp_floor ? 0 : low, std::max(at(x.high).high, exp_floor)};
}

}  // namespace

void library_op(formulas::Op op, const ErrorModel& errors, Ends a, Ends b, Index cells, Ends out) {
  for (Index cell = 0; cell < cells; ++cell) {
    const Span x{a.low[cell], a.high[cell]};
    Span result{};
    if (op == formulas::Op::log) {
      result = moved_out(at_ends(std::log, x), errors.function(), errors.log_absolute(), errors);
    } else if (op == formulas::Op::log2) {
      result = log2_over(x, errors);
    } else if (op == formulas::Op::exp2) {
      result = exp2_over(x, errors);
    } else if (op == formulas::Op::pow) {
      result = power_over(x, {b.low[cell], b.high[cell]}, errors);
    } else if (op == formulas::Op::tanh) {
      result = moved_out(at_ends(std::tanh, x), errors.tanh(), errors.curve_absolute(), errors);
    } else if (op == formulas::Op::erf) {
      result = moved_out(at_ends(std::erf, x), errors.curve(), errors.curve_absolute(), errors);
    } else if (op == formulas::Op::sin) {
      result = wave_over(std::sin, std::cos, x, errors);
    } else {
      result = wave_over(
          std::cos, [](double at) { return -std::sin(at); }, x, errors);
    }
    out.low[cell] = result.low;
    out.high[cell] = result.high;
  }
}

}  // namespace kernlaw::oracle::intervals
