// Interval arithmetic on one vector of doubles. Highway includes this once for each target.
#if defined(KERNLAW_VECTOR_RULES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNLAW_VECTOR_RULES_INL
#undef KERNLAW_VECTOR_RULES_INL
#else
#define KERNLAW_VECTOR_RULES_INL
#endif

// clang-format off
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

#include "oracle/intervals/fast/simd/op_loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::oracle::intervals::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<double, lane_padding>;
using Vec = hn::Vec<Tag>;
using Mask = hn::Mask<Tag>;
inline constexpr Tag d;

struct Lanes {
  Vec low;
  Vec high;
};

// `at_most` and `at_least` compare and select, which propagates NaN. Highway's Min and Max may not.
HWY_INLINE Vec all(double value) { return hn::Set(d, value); }
HWY_INLINE Vec at_most(Vec x, Vec limit) { return hn::IfThenElse(x > limit, limit, x); }
HWY_INLINE Vec at_least(Vec x, Vec limit) { return hn::IfThenElse(x < limit, limit, x); }
HWY_INLINE Vec finite_size(Vec x) { return at_most(hn::Abs(x), all(0x1p600)); }
HWY_INLINE Vec size_of(Lanes x) { return hn::Max(hn::Abs(x.low), hn::Abs(x.high)); }
HWY_INLINE Mask holds_zero(Lanes x) { return hn::And(x.low <= all(0), x.high >= all(0)); }
HWY_INLINE Mask either_is_nan(Vec a, Vec b) { return hn::Or(hn::IsNaN(a), hn::IsNaN(b)); }
HWY_INLINE Lanes chosen(Mask first, Lanes a, Lanes b) {
  return {hn::IfThenElse(first, a.low, b.low), hn::IfThenElse(first, a.high, b.high)};
}
HWY_INLINE Lanes nan_where(Mask mask, Lanes x) { return chosen(mask, {all(NAN), all(NAN)}, x); }
HWY_INLINE Lanes load(Ends x, Index cell) {
  return {hn::LoadU(d, x.low + cell), hn::LoadU(d, x.high + cell)};
}

/// The lanes past the first `cells` are those of `rest`.
HWY_INLINE Lanes load_or(Ends x, Index cell, Index cells, Lanes rest) {
  return cells >= hn::Lanes(d) ? load(x, cell) : chosen(hn::FirstN(d, cells), load(x, cell), rest);
}

HWY_INLINE Lanes negated(Lanes x) { return {hn::Neg(x.high), hn::Neg(x.low)}; }

HWY_INLINE Lanes sum_of(Lanes a, Lanes b) {
  return nan_where(either_is_nan(a.high + b.low, a.low + b.high), {a.low + b.low, a.high + b.high});
}

/// Both ends are right if all four of the operands' are finite. Otherwise the upper one is NaN.
HWY_INLINE Lanes product_of_finite(Lanes a, Lanes b) {
  const Vec corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
  const Vec most = hn::Max(hn::Max(corners[0], corners[1]), hn::Max(corners[2], corners[3]));
  return {hn::Min(hn::Min(corners[0], corners[1]), hn::Min(corners[2], corners[3])),
          hn::MulAdd(corners[0] + corners[3], all(0), most)};
}

HWY_INLINE Lanes product_of(Lanes a, Lanes b) {
  const Vec corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
  const Mask is_zero_by_infinity = hn::Or(hn::And(holds_zero(a), size_of(b) == all(HUGE_VAL)),
                                          hn::And(holds_zero(b), size_of(a) == all(HUGE_VAL)));
  return nan_where(hn::Or(is_zero_by_infinity, hn::IsNaN(corners[0])),
                   {hn::Min(hn::Min(corners[0], corners[1]), hn::Min(corners[2], corners[3])),
                    hn::Max(hn::Max(corners[0], corners[1]), hn::Max(corners[2], corners[3]))});
}

HWY_INLINE Lanes abs_of(Lanes x) {
  return nan_where(hn::IsNaN(x.low),
                   {hn::IfThenZeroElse(holds_zero(x), hn::Min(hn::Abs(x.low), hn::Abs(x.high))), size_of(x)});
}

HWY_INLINE Lanes square_of(Lanes x) {
  const Lanes size = abs_of(x);
  return {size.low * size.low, size.high * size.high};
}

HWY_INLINE Lanes reciprocal_of(Lanes x) {
  return chosen(holds_zero(x), {all(-HUGE_VAL), all(HUGE_VAL)}, {all(1) / x.high, all(1) / x.low});
}

HWY_INLINE Lanes root_of(Lanes x) { return nan_where(x.low < all(0), {hn::Sqrt(x.low), hn::Sqrt(x.high)}); }

HWY_INLINE Lanes maximum_of(Lanes a, Lanes b) {
  return nan_where(either_is_nan(a.low, b.low), {hn::Max(a.low, b.low), hn::Max(a.high, b.high)});
}

HWY_INLINE Lanes truth_of(Mask must_hold, Mask may_hold, Lanes a, Lanes b) {
  return nan_where(either_is_nan(a.low, b.low),
                   {hn::IfThenElseZero(must_hold, all(1)), hn::IfThenElseZero(may_hold, all(1))});
}

HWY_INLINE Lanes branch_of(Lanes condition, Lanes a, Lanes b) {
  const Lanes both = nan_where(either_is_nan(a.low, b.low), {hn::Min(a.low, b.low), hn::Max(a.high, b.high)});
  return nan_where(hn::IsNaN(condition.low),
                   chosen(condition.low == all(1), a, chosen(condition.high == all(0), b, both)));
}

/// Rounds to the type's precision, ties to even. The caller handles overflow.
HWY_INLINE Vec nearest_in(const FloatFormat& type, Vec x) {
  const Vec binade = hn::Clamp(hn::And(x, all(HUGE_VAL)), all(type.least_normal), all(0x1p600));
  const Vec pad = binade * all(type.ulp_at_one() * 0x1.8p52);
  return (x + pad) - pad;
}

HWY_INLINE Mask is_one_value_of(const FloatFormat& type, Lanes x) {
  return hn::And(x.low == x.high, nearest_in(type, x.low) == x.low);
}

HWY_INLINE Lanes with_overflow(Lanes exact, double largest, Lanes x) {
  const Vec low = hn::IfThenElse(x.low == all(HUGE_VAL), x.low, at_most(x.low, all(ceiling)));
  const Vec high = hn::IfThenElse(x.high == all(-HUGE_VAL), x.high, at_least(x.high, all(-ceiling)));
  return {hn::IfThenElse(exact.low < all(-largest), all(-HUGE_VAL), low),
          hn::IfThenElse(exact.high > all(largest), all(HUGE_VAL), high)};
}

/// Whether every end is a normal number of the type, and far from overflow. Most vectors are so, and their
/// rounding needs none of the rules for NaN, infinity, zero and underflow.
HWY_INLINE bool is_ordinary_in(const FloatFormat& type, Lanes x) {
  const Lanes sizes{hn::Abs(x.low), hn::Abs(x.high)};
  return hn::AllTrue(d, hn::And(hn::Min(sizes.low, sizes.high) >= all(type.least_normal),
                                sizes.low + sizes.high < all(type.largest / 2)));
}

/// The SIMD versions of IntervalRules. Its `finished` is a separate loop, `finish`.
struct VectorRules {
  const ErrorModel errors;

  /// Moves each end outward by a relative error, but never across zero.
  HWY_INLINE Lanes off_by(Lanes x, double relative, double least_value = least_full_value) const {
    const Vec low = x.low - all(relative * errors.scale) * at_least(finite_size(x.low), all(least_value));
    const Vec high = x.high + all(relative * errors.scale) * at_least(finite_size(x.high), all(least_value));
    return {hn::IfThenElse(x.low >= all(0), at_least(low, all(0)), low),
            hn::IfThenElse(x.high <= all(0), at_most(high, all(0)), high)};
  }

  /// A double may have lost the bits that make a value inexact, so the outer tier takes none to be exact.
  HWY_INLINE Mask is_exact_in(const FloatFormat& type, Lanes x) const {
    return errors.is_outer() ? hn::FirstN(d, 0) : is_one_value_of(type, x);
  }

  HWY_INLINE Lanes rounded(Lanes exact) const {
    return chosen(is_exact_in(float32_format, exact), exact, off_by(exact, u));
  }

  /// One rounding to the type, of ends that are ordinary in it.
  HWY_INLINE Lanes rounded_ordinary(Lanes x, const FloatFormat& type) const {
    const hn::RebindToUnsigned<Tag> du;
    const auto dropped_bits = hn::Set(du, (std::uint64_t{1} << (DBL_MANT_DIG - type.precision)) - 1);
    const Mask fits = hn::RebindMask(d, hn::And(hn::BitCast(du, x.low), dropped_bits) == hn::Zero(du));
    const Mask is_exact = errors.is_outer() ? hn::FirstN(d, 0) : hn::And(x.low == x.high, fits);
    const Vec relative = hn::IfThenZeroElse(is_exact, all(type.relative() * errors.scale));
    return {x.low - relative * hn::Abs(x.low), x.high + relative * hn::Abs(x.high)};
  }

  HWY_INLINE Lanes overflowed(Lanes x) const {
    return errors.is_true_value() ? x : with_overflow(x, FLT_MAX, x);
  }

  HWY_INLINE Lanes narrowed(Lanes x, const FloatFormat& to) const {
    if (is_ordinary_in(to, x)) return rounded_ordinary(x, to);
    return with_overflow(x, to.largest,
                         chosen(is_exact_in(to, x), x, off_by(x, to.relative(), to.least_normal)));
  }

  static HWY_INLINE Lanes flushed(Lanes x, Vec least) {
    return {hn::IfThenZeroElse(hn::And(x.low > all(0), x.low < least), x.low),
            hn::IfThenZeroElse(hn::And(x.high<all(0), x.high> hn::Neg(least)), x.high)};
  }

  /// What exp's error multiplies an end by: the lower if `side` is -1, and the upper if it is 1.
  HWY_INLINE Vec exp_error(Vec x, double side) const {
    const Vec relative = all(errors.function()) + all(errors.exp_growth()) * hn::Abs(x);
    return all(1) + all(side * errors.scale) * relative;
  }

  HWY_INLINE Vec exp_end(Vec x, double side) const {
    const double limit = errors.is_true_value() ? 700 : exp_limit;
    const Vec limited = hn::IfThenZeroElse(hn::IsNaN(x), at_least(at_most(x, all(limit)), all(-limit)));
    const Vec end = hn::Exp(d, limited) * exp_error(limited, side);
    if (errors.is_true_value())
      return hn::IfThenElse(x > limited, all(HUGE_VAL), hn::IfThenZeroElse(x < limited, end));
    return side < 0 ? hn::IfThenZeroElse(end < all(exp_floor), end) : at_least(end, all(exp_floor));
  }

  /// Across a narrow interval, five terms of exp's series take one end to the other. They are off by under
  /// 2^-36, and each tier's margin on this error is 2^-31.
  HWY_INLINE Lanes exp_of(Lanes x) const {
    const Vec width = x.high - x.low;
    if (!hn::AllTrue(d, hn::And(hn::Abs(x.low) < all(80), width < all(0x1p-6))))
      return overflowed(nan_where(hn::IsNaN(x.low), {exp_end(x.low, -1), exp_end(x.high, 1)}));
    Vec growth = all(1.0 / 24);
    for (const double coefficient : {1.0 / 6, 0.5, 1.0, 1.0})
      growth = hn::MulAdd(growth, width, all(coefficient));
    const Vec least = hn::Exp(d, x.low);
    return {least * exp_error(x.low, -1), least * growth * exp_error(x.high, 1)};
  }

  HWY_INLINE Lanes within(Lanes x, Lanes relative, Lanes absolute) const {
    const Vec factor = abs_of(relative).high * all(errors.scale);
    const Vec distance = finite_size(abs_of(absolute).high) * all(errors.scale);
    // The allowance may be as small as a double's own rounding, which `scale` alone would not cover.
    const auto allowance = [&](Vec end) HWY_ATTR {
      if (errors.is_outer()) return (factor + all(0x1p-52)) * finite_size(size_of(x)) + distance;
      return at_least((factor - all(0x1p-52)) * finite_size(end) + distance, all(0));
    };
    const Lanes result{x.low - allowance(x.low), x.high + allowance(x.high)};
    return nan_where(hn::Or(factor == all(HUGE_VAL), either_is_nan(result.low, result.high)),
                     with_overflow(result, FLT_MAX, result));
  }

  HWY_INLINE Lanes by_tanh(Lanes x, Lanes centre) const {
    const Mask is_unbounded = hn::Or(size_of(x) == all(HUGE_VAL), size_of(centre) == all(HUGE_VAL));
    const Vec part = hn::IfThenElse(is_unbounded, all(HUGE_VAL), size_of(sum_of(x, negated(centre))));
    const Vec error = all(errors.scaled_tanh()) * part;
    return nan_where(hn::IsNaN(centre.low), within(x, {all(0), all(0)}, {error, error}));
  }
};

}  // namespace kernlaw::oracle::intervals::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
