// How far each op may be off: the table of docs/formulas.md. Both tiers of the intervals read it, and so does
// the bit-exact operations' fast judge. bit_exact/judge/any_order.cpp defines the error of a sum in
// rationals.
#pragma once

#include <cfloat>
#include <cmath>

#include "core/dtype.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw::oracle {

inline constexpr double u = 0x1p-24;
inline constexpr double ulp = 2 * u;
/// An error of some ulps is never less than they are of this value, which makes one ulp at least 2^-149.
inline constexpr double least_full_value = 0x1p-126;
/// Below this, exp may give anything from 0 to it.
inline constexpr double exp_floor = 0x1p-125;
/// Past this, in either direction, exp's argument makes no difference to its enclosure.
inline constexpr double exp_limit = 200;
/// An interval's nearer end is brought down to this, so that doubles can hold any product of two.
inline constexpr double ceiling = 0x1p256;

/// The fast tier takes a little less than each permitted error to accept, and a little more to reject. Either
/// margin is far more than the rounding of its doubles.
inline constexpr double inner_share = 1 - 0x1p-10;
inline constexpr double outer_share = 1 + 0x1p-10;

/// A format that a value may be rounded to.
struct FloatFormat {
  int precision;
  double least_normal;
  double largest;
  /// 1 for a rounding to nearest, and 2 for a cut.
  double half_steps_off = 1;

  double step_at_one() const { return 2 / static_cast<double>(1 << precision); }
  double relative() const { return half_steps_off * step_at_one() / 2; }
  double least() const { return least_normal * step_at_one(); }
};
inline constexpr FloatFormat float32_format{24, 0x1p-126, FLT_MAX};
inline constexpr FloatFormat tf32_format{11, 0x1p-126, FLT_MAX, 2};
inline FloatFormat float_format(Element element) {
  const DType& format = dtype_of(element);
  return {format.precision(), float_of(format.least_normal), float_of(format.largest)};
}

/// The largest power of two that divides the number, which is infinity for 0.
inline double grain_of(double number) {
  const double size = std::abs(number);
  const auto bits = std::bit_cast<std::uint64_t>(size);
  if (bits << 12 == 0) return size == 0 ? HUGE_VAL : size;
  return size - std::bit_cast<double>(bits & (bits - 1));
}

struct SumKind {
  bool has_products = false;
  bool has_start = false;
  bool is_mean = false;
};

/// The roundings that one of n terms may pass through: one at each addition, and that of its own product.
constexpr double roundings_in_sum(bool has_products, double n) {
  return has_products ? n : std::max(0.0, n - 1);
}

/// What the order of its additions can do to a sum whose terms have the total magnitude A.
struct SumError {
  /// It moves by at most relative * A + absolute.
  double relative = 0;
  double absolute = 0;
  /// The narrowest type of a partial sum. A sum is exact if that holds every one of them.
  FloatFormat partial = float32_format;
  /// No sum with a finer grain is exact.
  double least_grain = 0;
  /// A matrix unit adds it up.
  bool is_cut = false;

  /// Whether no partial sum is rounded or cut. `grain` is a power of two that divides every term, and
  /// `larger_side` the magnitude of the positive terms or of the negative ones, whichever is more.
  bool is_exact(double grain, double larger_side, double magnitude) const {
    const double limit = grain * static_cast<double>(1 << partial.precision);
    return (is_cut ? magnitude < limit : larger_side <= limit) && grain >= least_grain &&
           larger_side <= partial.largest;
  }
};

/// The error that `verify` expects of a sum, in shares of its terms' total magnitude and of itself.
struct UsualError {
  double of_magnitude = 0;
  double of_sum = 0;
};

struct ErrorModel {
  /// The run's type.
  Element element = Element::float32;
  Freedoms allowed = freedom::none;
  /// Every error is multiplied by this. With 0 there is no overflow either, which gives the true value.
  double share = 1;
  /// For the fast tier, whose intervals are either numbers or NaN: where a value may be both, it gives the
  /// numbers.
  bool prefers_numbers = false;

  bool operator==(const ErrorModel&) const = default;
  bool has(Freedoms some) const { return (allowed & some) != 0; }
  bool is_true_value() const { return share == 0; }
  /// The fast tier then gives intervals that hold the definition's, and NaN where it cannot tell.
  bool is_outer() const { return share == outer_share; }
  bool is_approximate() const { return has(freedom::approx_math); }
  bool has_half_steps() const { return has(freedom::half_steps) && is_narrow_float(element); }
  /// What `half-steps` and `half-sums` round to.
  FloatFormat half_step() const {
    FloatFormat type = float_format(element);
    if (!may_overflow_in_a_step(element, allowed)) type.largest = float32_format.largest;
    return type;
  }

  /// A quotient is the product with a reciprocal that is off by u, and then off by this.
  double quotient() const { return has(freedom::approx_div) ? 2.5 * ulp : u; }
  double approximate_sqrt() const { return 3 * ulp; }
  /// Of exp, log, rsqrt and pow.
  double function() const { return 4 * ulp; }
  /// What exp gains for each unit of its argument.
  double exp_growth() const { return is_approximate() ? 2 * ulp : 0; }
  double log_absolute() const { return is_approximate() ? 0x1p-21 : 0; }
  /// Of tanh, erf, sin and cos.
  double curve() const { return 5 * ulp; }
  double curve_absolute() const { return is_approximate() ? 0x1p-20 : 0; }

  /// `live` of its `terms` may be other than 0. `share` is not applied.
  SumError of_sum(SumKind kind, double live, double terms) const;
  UsualError usual_in_sum(SumKind kind, double live) const;
};

}  // namespace kernlaw::oracle
