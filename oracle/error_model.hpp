// How far each op may be off: the table of docs/formulas.md. Both interval tiers and the bit-exact fast judge
// read it. bit_exact/judge/any_order.cpp defines the error of a sum in rationals.
#pragma once

#include <cfloat>
#include <cmath>

#include "core/dtype.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw::oracle {

/// The unit roundoff of float32.
inline constexpr double u = 0x1p-24;
inline constexpr double ulp = 2 * u;
/// A relative error is taken of at least this magnitude, so that one ulp is never less than 2^-149.
inline constexpr double least_full_value = 0x1p-126;
/// Where the true exp is below this value, a kernel may give anything from 0 up to it.
inline constexpr double exp_floor = 0x1p-125;
/// The argument of exp is clamped to this magnitude, far past where float32 overflows or underflows.
inline constexpr double exp_limit = 200;
/// The end of an interval that is nearer to zero is capped at this, so that products fit in a double.
inline constexpr double ceiling = 0x1p256;

/// The relative error that PTX promises of tanh.approx.f32.
inline constexpr double hardware_tanh_error = 0x1p-11;

/// The fast tier takes a little less than each permitted error to accept, and a little more to reject. Either
/// margin is far more than the rounding of its doubles.
inline constexpr double inner_scale = 1 - 0x1p-10;
inline constexpr double outer_scale = 1 + 0x1p-10;

/// A format that a value may be rounded to.
struct FloatFormat {
  int precision;
  double least_normal;
  double largest;
  /// 1 for rounding to nearest, and 2 for truncation.
  double half_ulps_off = 1;

  double ulp_at_one() const { return 2 / static_cast<double>(1 << precision); }
  double relative() const { return half_ulps_off * ulp_at_one() / 2; }
  double least() const { return least_normal * ulp_at_one(); }
};
inline constexpr FloatFormat float32_format{.precision = 24, .least_normal = 0x1p-126, .largest = FLT_MAX};
inline constexpr FloatFormat tf32_format{
    .precision = 11, .least_normal = 0x1p-126, .largest = FLT_MAX, .half_ulps_off = 2};
/// Integers are the subnormals of a format whose last place is 1.
inline FloatFormat float_format(Element element) {
  if (is_integer(element)) return {.precision = 24, .least_normal = 0x1p23, .largest = FLT_MAX};
  const DType& format = dtype_of(element);
  return {format.precision(), float_of(format.least_normal), float_of(format.largest)};
}

/// A number's grain is the largest power of two that divides it. The grain of 0 is infinity.
inline double grain_of(double number) {
  const double size = std::abs(number);
  const auto bits = std::bit_cast<std::uint64_t>(size);
  if (bits << 12 == 0) return size == 0 ? HUGE_VAL : size;
  return size - std::bit_cast<double>(bits & (bits - 1));
}

/// Whether both factors of a sum's products are 8-bit floats, perhaps scaled, and whether some may be
/// subnormal.
enum class Fp8Factors : std::uint8_t { none, normal, subnormal };
/// A matrix unit keeps so many fraction bits of a sum of those. A careful kernel moves it to float32 after so
/// many terms, and no unit takes fewer than the last number in one block.
inline constexpr int fp8_sum_fraction_bits = 13;
inline constexpr double fp8_promotion_terms = 128;
inline constexpr double fp8_block_terms = 16;

struct SumKind {
  bool has_products = false;
  bool has_start = false;
  bool is_mean = false;
  /// It is a sum in integers, and so exact.
  bool is_whole = false;
  Fp8Factors fp8_factors = Fp8Factors::none;
};

/// The most roundings that one of n terms passes through: one for each addition, and one for its product.
constexpr double roundings_in_sum(bool has_products, double n) {
  return has_products ? n : std::max(0.0, n - 1);
}

/// A bound on the error of a sum in any order, where the magnitudes of the terms add up to A.
struct SumErrorBound {
  /// The error is at most relative * A + absolute.
  double relative = 0;
  double absolute = 0;
  /// The narrowest format that a partial sum may be rounded to.
  FloatFormat partial = float32_format;
  /// A sum whose terms have a finer grain than this is never taken as exact.
  double least_grain = 0;
  /// A matrix unit (tensor core) may add the terms, and truncate instead of rounding.
  bool is_truncated = false;

  /// Whether every partial sum is exact. `grain` is a power of two that divides every term, and `larger_side`
  /// the total magnitude of the positive terms or of the negative ones, whichever is more.
  bool is_exact(double grain, double larger_side, double magnitude) const {
    const double limit = grain * static_cast<double>(1 << partial.precision);
    return (is_truncated ? magnitude < limit : larger_side <= limit) && grain >= least_grain &&
           larger_side <= partial.largest;
  }
};

/// The usual error counts at least this many terms, so for a shorter sum it covers the worst case.
inline constexpr Index usual_error_min_terms = 16;

/// The error that `verify` expects of a sum: of_magnitude * (the terms' total magnitude) + of_sum * |sum|.
struct UsualError {
  double of_magnitude = 0;
  double of_sum = 0;
};

struct ErrorModel {
  /// The dtype that the kernel is being checked in.
  Element element = Element::float32;
  Freedoms allowed = freedom::none;
  /// Multiplies every permitted error. 0 also turns off overflow, and so gives the true value.
  double scale = 1;
  /// A fast interval is either numbers or NaN. Where the definition permits both, this chooses the numbers.
  bool prefers_numbers = false;

  bool operator==(const ErrorModel&) const = default;
  bool has(Freedoms some) const { return (allowed & some) != 0; }
  bool is_true_value() const { return scale == 0; }
  /// The outer tier's intervals contain the definition's, and are NaN where doubles cannot tell.
  bool is_outer() const { return scale == outer_scale; }
  bool is_approximate() const { return has(freedom::approx_math); }
  bool has_half_steps() const { return has(freedom::half_steps) && is_narrow_float(element); }
  /// What `half-steps` and `half-sums` round to.
  FloatFormat intermediate_format() const {
    FloatFormat type = float_format(element);
    if (!intermediate_may_overflow(element, allowed)) type.largest = float32_format.largest;
    return type;
  }

  /// The relative error of one rounding to the working type.
  double roundoff() const {
    return std::max(float_format(element).relative(), has(freedom::tf32) ? tf32_format.relative() : u);
  }

  /// a / b is modelled as a * (1 / b). The reciprocal has the relative error u, and the product this one.
  double quotient() const { return has(freedom::approx_div) ? 2.5 * ulp : u; }
  double approximate_sqrt() const { return 3 * ulp; }
  /// The relative error of exp, log, rsqrt and pow.
  double function() const { return 4 * ulp; }
  /// The further relative error of exp, for each unit of its argument's magnitude.
  double exp_growth() const { return is_approximate() ? 2 * ulp : 0; }
  double log_absolute() const { return is_approximate() ? 0x1p-21 : 0; }
  /// A kernel may take log2 as a multiple of log, and exp2 as exp of a multiple.
  double log2() const { return function() + 2 * ulp; }
  double exp2(double size) const { return function() + (2 * ulp + exp_growth()) * size; }
  /// The relative error of tanh, erf, sin and cos.
  double curve() const { return 5 * ulp; }
  double curve_absolute() const { return is_approximate() ? 0x1p-20 : 0; }
  double tanh() const { return curve() + (has(freedom::approx_tanh) ? hardware_tanh_error : 0); }
  /// For `by_tanh`: the relative error of a multiple of a tanh. `half-steps` may round both.
  double scaled_tanh() const {
    const double step = has_half_steps() ? float_format(element).relative() : 0;
    return (1 + tanh()) * (1 + step) * (1 + step) - 1;
  }

  /// The quotient, if it is a power of two that every kernel gets for a node with `is_scale`. Otherwise 0.
  double exact_scale(double dividend, double divisor) const {
    const double size = std::abs(dividend / divisor);
    const bool is_power = grain_of(size) == size && size >= FLT_MIN && size <= FLT_MAX &&
                          size * std::abs(divisor) == std::abs(dividend);
    return is_power && !has(freedom::approx_div) && !has_half_steps() ? dividend / divisor : 0;
  }

  /// How many terms of such a sum may meet in a matrix unit's accumulator of 14 bits.
  double fp8_run(SumKind kind, double terms) const {
    if (kind.fp8_factors == Fp8Factors::none) return 0;
    return has(freedom::fp8_sums) ? terms : has(freedom::truncate) ? std::min(terms, fp8_promotion_terms) : 0;
  }

  /// The sum has `terms` terms, of which `nonzero` may be other than 0. The caller applies `scale`.
  SumErrorBound of_sum(SumKind kind, double nonzero, double terms) const;
  UsualError usual_in_sum(SumKind kind, double nonzero) const;
};

}  // namespace kernlaw::oracle
