// Compiled once for each SIMD target.
#include "oracle/intervals/fast/simd/op_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oracle/intervals/fast/simd/op_loops.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include "oracle/intervals/fast/simd/vector_rules-inl.hpp"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace kernlaw::oracle::intervals::HWY_NAMESPACE {
namespace {

using formulas::Op;

template <class Function>
HWY_INLINE void each(Index cells, Ends out, Function rule) {
  for (Index cell = 0; cell < cells; cell += hn::Lanes(d)) {
    const Lanes result = rule(cell);
    hn::StoreU(result.low, d, out.low + cell);
    hn::StoreU(result.high, d, out.high + cell);
  }
}

void narrow(const ErrorModel& errors, const FloatFormat& type, Ends x, Index cells, Ends out) {
  const VectorRules rules{errors};
  each(cells, out, [&, to = type](Index i) HWY_ATTR { return rules.narrowed(load(x, i), to); });
}

void flush_below(double limit, Ends x, Index cells, Ends out) {
  each(cells, out, [&](Index i) HWY_ATTR { return VectorRules::flushed(load(x, i), all(limit)); });
}

void flush(const ErrorModel& errors, Index cells, Ends x) {
  if (errors.has(freedom::flush)) flush_below(float32_format.least_normal, x, cells, x);
}

/// The part of `finish` that follows overflow.
void apply_freedoms(const ErrorModel& errors, Index cells, Ends x) {
  if (errors.is_true_value()) return;
  if (errors.has_half_steps()) narrow(errors, errors.intermediate_format(), x, cells, x);
  flush(errors, cells, x);
}

void finish(const ErrorModel& errors, Ends x, Index cells, Ends out) {
  if (errors.is_true_value() && x.low == out.low) return;
  const VectorRules rules{errors};
  each(cells, out, [&](Index i) HWY_ATTR {
    const Lanes own = load(x, i);
    return is_ordinary_in(float32_format, own) ? own : rules.overflowed(own);
  });
  apply_freedoms(errors, cells, out);
}

/// Applies an op that has no rounding error. Returns false, having done nothing, for any other op.
bool exact_op(Op op, const Ends* operands, Index cells, Ends out) {
  const auto a = [x = operands[0]](Index i) HWY_ATTR { return load(x, i); };
  const auto b = [x = operands[1]](Index i) HWY_ATTR { return load(x, i); };
  if (op == Op::negate) {
    each(cells, out, [&](Index i) HWY_ATTR { return negated(a(i)); });
  } else if (op == Op::abs) {
    each(cells, out, [&](Index i) HWY_ATTR { return abs_of(a(i)); });
  } else if (op == Op::floor) {
    each(cells, out, [&](Index i) HWY_ATTR { return Lanes{hn::Floor(a(i).low), hn::Floor(a(i).high)}; });
  } else if (op == Op::round) {
    each(cells, out, [&](Index i) HWY_ATTR { return Lanes{hn::Round(a(i).low), hn::Round(a(i).high)}; });
  } else if (op == Op::maximum) {
    each(cells, out, [&](Index i) HWY_ATTR { return maximum_of(a(i), b(i)); });
  } else if (op == Op::minimum) {
    each(cells, out, [&](Index i) HWY_ATTR { return negated(maximum_of(negated(a(i)), negated(b(i)))); });
  } else if (op == Op::where) {
    each(cells, out, [&](Index i) HWY_ATTR { return branch_of(a(i), b(i), load(operands[2], i)); });
  } else if (op == Op::less) {
    each(cells, out,
         [&](Index i) HWY_ATTR { return truth_of(a(i).high < b(i).low, a(i).low < b(i).high, a(i), b(i)); });
  } else if (op == Op::less_or_equal) {
    each(cells, out, [&](Index i) HWY_ATTR {
      return truth_of(a(i).high <= b(i).low, a(i).low <= b(i).high, a(i), b(i));
    });
  } else if (op == Op::equal || op == Op::lands_at) {
    each(cells, out, [&](Index i) HWY_ATTR {
      return truth_of(hn::And(a(i).high <= b(i).low, b(i).high <= a(i).low),
                      hn::And(a(i).low <= b(i).high, b(i).low <= a(i).high), a(i), b(i));
    });
  } else {
    return false;
  }
  return true;
}

/// Rounds each exact result to float32. `if_finite` is a quicker `exact`, which need be right only if its own
/// ends are finite.
template <class IfFinite, class Exact>
HWY_INLINE void each_rounded(const VectorRules& rules, Index cells, Ends out, IfFinite if_finite,
                             Exact exact) {
  each(cells, out, [&](Index i) HWY_ATTR {
    const Lanes quick = if_finite(i);
    if (HWY_LIKELY(is_ordinary_in(float32_format, quick)))
      return rules.rounded_ordinary(quick, float32_format);
    return rules.overflowed(rules.rounded(exact(i)));
  });
}

/// Applies an op that has a rounding error. For a division, the second operand is the divisor's reciprocal.
void rounding_op(Op op, const VectorRules rules, const Ends* operands, Index cells, Ends out) {
  const auto a = [x = operands[0]](Index i) HWY_ATTR { return load(x, i); };
  const auto b = [x = operands[1]](Index i) HWY_ATTR { return load(x, i); };
  const auto each_off_by = [&](double relative, auto exact) HWY_ATTR {
    each(cells, out, [&](Index i) HWY_ATTR { return rules.overflowed(rules.off_by(exact(i), relative)); });
  };
  const auto product = [&](Index i) HWY_ATTR { return product_of(a(i), b(i)); };
  const auto square = [&](Index i) HWY_ATTR { return square_of(a(i)); };
  const auto root = [&](Index i) HWY_ATTR { return root_of(a(i)); };
  const ErrorModel& errors = rules.errors;
  if (op == Op::add) {
    each_rounded(
        rules, cells, out,
        [&](Index i) HWY_ATTR {
          return Lanes{a(i).low + b(i).low, a(i).high + b(i).high};
        },
        [&](Index i) HWY_ATTR { return sum_of(a(i), b(i)); });
  } else if (op == Op::subtract) {
    each_rounded(
        rules, cells, out,
        [&](Index i) HWY_ATTR {
          return Lanes{a(i).low - b(i).high, a(i).high - b(i).low};
        },
        [&](Index i) HWY_ATTR { return sum_of(a(i), negated(b(i))); });
  } else if (op == Op::divide && errors.has(freedom::approx_div)) {
    each_off_by(errors.quotient(), product);
  } else if (op == Op::multiply || op == Op::divide) {
    each_rounded(
        rules, cells, out, [&](Index i) HWY_ATTR { return product_of_finite(a(i), b(i)); }, product);
  } else if (op == Op::square) {
    each_rounded(rules, cells, out, square, square);
  } else if (op == Op::sqrt && errors.is_approximate()) {
    each_off_by(errors.approximate_sqrt(), root);
  } else if (op == Op::sqrt) {
    each_rounded(rules, cells, out, root, root);
  } else if (op == Op::rsqrt) {
    each_off_by(errors.function(), [&](Index i) HWY_ATTR { return reciprocal_of(root(i)); });
  } else {
    each(cells, out, [&](Index i) HWY_ATTR { return rules.exp_of(a(i)); });
  }
  apply_freedoms(errors, cells, out);
}

void reciprocal(const ErrorModel& errors, Ends x, Index cells, Ends out) {
  const auto exact = [&](Index i) HWY_ATTR { return reciprocal_of(load(x, i)); };
  each_rounded(VectorRules{errors}, cells, out, exact, exact);
  apply_freedoms(errors, cells, out);
}

void apply(Op op, const ErrorModel& errors, Element to, const Ends* operands, Index cells, Ends out) {
  const VectorRules rules{errors};
  if (op == Op::cast) {
    narrow(errors, float_format(to), operands[0], cells, out);
    flush(errors, cells, out);
  } else if (op == Op::within) {
    each(cells, out, [&](Index i) HWY_ATTR {
      return rules.within(load(operands[0], i), load(operands[1], i), load(operands[2], i));
    });
  } else if (op == Op::by_tanh) {
    each(cells, out,
         [&](Index i) HWY_ATTR { return rules.by_tanh(load(operands[0], i), load(operands[1], i)); });
  } else if (!exact_op(op, operands, cells, out)) {
    rounding_op(op, rules, operands, cells, out);
  }
}

void within_one_allowance(const ErrorModel& errors, Ends x, Ends relative, Ends absolute, Index cells,
                          Ends out) {
  const VectorRules rules{errors};
  const Lanes share{all(*relative.low), all(*relative.high)};
  const Lanes distance{all(*absolute.low), all(*absolute.high)};
  each(cells, out, [&](Index i) HWY_ATTR { return rules.within(load(x, i), share, distance); });
}

void confine(double least, double most, Ends x, Index cells) {
  each(cells, x, [&](Index i) HWY_ATTR {
    const Lanes own = load(x, i);
    const Vec low = at_most(at_least(own.low, all(least)), own.high);
    return Lanes{low, at_least(at_most(own.high, all(most)), low)};
  });
}

void widen(const float* from, Index cells, double* to) {
  const hn::Rebind<float, Tag> floats;
  Index i = 0;
  for (; i + hn::Lanes(d) <= cells; i += hn::Lanes(d))
    hn::StoreU(hn::PromoteTo(d, hn::LoadU(floats, from + i)), d, to + i);
  for (; i < cells; ++i) to[i] = from[i];
}

void exact_product(Ends a, Ends b, Index cells, Ends out) {
  if (b.low == nullptr) return each(cells, out, [&](Index i) HWY_ATTR { return square_of(load(a, i)); });
  each(cells, out, [&](Index i) HWY_ATTR {
    const Lanes quick = product_of_finite(load(a, i), load(b, i));
    return hn::AllFalse(d, hn::IsNaN(quick.high)) ? quick : product_of(load(a, i), load(b, i));
  });
}

void round_ends(const FloatFormat& type, Ends x, Index cells, Ends out) {
  const auto stored = [to = type](Vec end) HWY_ATTR {
    const Vec nearest = nearest_in(to, end);
    return hn::IfThenElse(hn::Abs(nearest) > all(to.largest), hn::CopySign(all(HUGE_VAL), end), nearest);
  };
  each(cells, out, [&](Index i) HWY_ATTR { return Lanes{stored(load(x, i).low), stored(load(x, i).high)}; });
}

void quantise(const ErrorModel& errors, Element dtype, Ends x, Index cells, Ends out) {
  const DType format = dtype_of(dtype);
  const FloatFormat type = float_format(dtype);
  const Vec least = all(limits_of(dtype).first);
  const Vec most = all(limits_of(dtype).second);
  const bool is_true_value = errors.is_true_value();
  const bool prefers_numbers = errors.prefers_numbers;
  const Lanes anything = prefers_numbers ? Lanes{all(-HUGE_VAL), all(HUGE_VAL)} : Lanes{all(NAN), all(NAN)};
  each(cells, out, [&](Index i) HWY_ATTR {
    const Lanes exact = load(x, i);
    const Lanes nearest{nearest_in(type, exact.low), nearest_in(type, exact.high)};
    const Lanes saturated{at_least(at_most(nearest.low, most), least),
                          at_least(at_most(nearest.high, most), least)};
    const Mask rises = nearest.high > most;
    const Mask falls = format.has_zero() ? nearest.low < least : exact.low <= all(0);
    if (format.has_infinity()) {
      const Lanes ends{hn::IfThenElse(falls, all(-HUGE_VAL), saturated.low),
                       hn::IfThenElse(rises, all(HUGE_VAL), saturated.high)};
      const Vec true_value = hn::IfThenElse(rises, ends.high, ends.low);
      return is_true_value ? Lanes{true_value, true_value} : ends;
    }
    if (is_true_value) return saturated;
    if (format.kind != DType::Class::floating)
      return chosen(hn::Or(hn::Or(rises, falls), hn::IsNaN(exact.low)), anything, saturated);
    if (!format.has_nan()) return chosen(hn::IsNaN(exact.low), anything, saturated);
    if (!prefers_numbers) return nan_where(hn::Or(rises, falls), saturated);
    return format.is_signed ? saturated : chosen(exact.low < all(0), anything, saturated);
  });
}

/// The grain of a nonzero magnitude: what clearing the lowest set bit of its fraction subtracts.
HWY_INLINE Vec grain_of(Vec size) {
  const hn::RebindToUnsigned<Tag> du;
  const auto bits = hn::BitCast(du, size);
  const Vec cleared = hn::BitCast(d, hn::And(bits, bits - hn::Set(du, 1)));
  return hn::IfThenElse(hn::And(size, all(HUGE_VAL)) == size, size, size - cleared);
}

void add_terms(Ends terms, Index rows, Index length, TermTotals* totals) {
  const auto total = [](Vec lanes) HWY_ATTR { return hn::GetLane(hn::SumOfLanes(d, lanes)); };
  for (Index row = 0; row < rows; ++row) {
    Lanes sums{all(0), all(0)};
    Lanes signed_sums = sums;
    Vec magnitude = all(0);
    Vec nonzero = all(0);
    Vec grain = all(HUGE_VAL);
    // A grain of 0 stays so, and is what any term that is no single value gives.
    bool has_grain = totals[row].grain > 0;
    for (Index i = 0; i < length; i += hn::Lanes(d)) {
      const Lanes term = load_or(terms, row * length + i, length - i, {all(0), all(0)});
      const Vec size = size_of(term);
      const Mask is_nonzero = size > all(0);
      sums = {sums.low + term.low, sums.high + term.high};
      signed_sums = {signed_sums.low + hn::Min(all(0), term.low),
                     signed_sums.high + hn::Max(all(0), term.high)};
      magnitude = magnitude + size;
      nonzero = nonzero + hn::IfThenElseZero(is_nonzero, all(1));
      if (!has_grain) continue;
      const Vec own = hn::IfThenElseZero(term.low == term.high, grain_of(size));
      grain = hn::Min(grain, hn::IfThenElse(is_nonzero, own, grain));
      has_grain = hn::AllFalse(d, term.low < term.high);
    }
    TermTotals& to = totals[row];
    to = {.low = to.low + total(sums.low),
          .high = to.high + total(sums.high),
          .positive = to.positive + total(signed_sums.high),
          .negative = to.negative - total(signed_sums.low),
          .magnitude = to.magnitude + total(magnitude),
          .nonzero = to.nonzero + total(nonzero),
          .grain = std::min(to.grain, hn::GetLane(hn::MinOfLanes(d, grain)))};
  }
}

/// Mirrors SumRule::slack_of.
bool plain_sums(ProductTotals totals, const SumSlack& given, double most_magnitude, Index cells, Ends out) {
  const SumSlack slack = given;
  const UsualError usual =
      slack.usual && slack.relative < HUGE_VAL ? *slack.usual : UsualError{slack.relative};
  const hn::RebindToUnsigned<Tag> du;
  const auto bits_past_float32 = hn::Set(du, (1 << 29) - 1);
  bool are_all_plain = true;
  for (Index i = 0; i < cells; i += hn::Lanes(d)) {
    const Vec middle = hn::LoadU(d, totals.middles + i);
    const Vec radius = hn::LoadU(d, totals.radii + i);
    const Vec magnitude = hn::LoadU(d, totals.magnitudes + i);
    const auto low_bits = hn::And(hn::BitCast(du, magnitude + middle), bits_past_float32);
    const Mask has_both_signs = hn::Abs(middle) + all(3) * radius < magnitude * all(1 - 0x1p-30);
    const Mask is_plain = hn::AndNot(hn::RebindMask(d, low_bits == hn::Zero(du)),
                                     hn::And(has_both_signs, magnitude <= all(most_magnitude)));
    const Vec error = hn::Min(all(slack.relative) * magnitude,
                              all(usual.of_magnitude) * magnitude + all(usual.of_sum) * hn::Abs(middle));
    const Vec reach =
        radius + all(slack.scale) * (error + all(slack.least_relative) * magnitude + all(slack.absolute));
    const Mask is_cell = hn::FirstN(d, std::min<Index>(cells - i, hn::Lanes(d)));
    hn::BlendedStore(hn::IfThenElse(is_plain, middle - reach, all(NAN)), is_cell, d, out.low + i);
    hn::BlendedStore(middle + reach, is_cell, d, out.high + i);
    are_all_plain &= hn::AllFalse(d, hn::AndNot(is_plain, is_cell));
  }
  return are_all_plain;
}

void take_maxima(Ends terms, Index rows, Index length, Ends maxima) {
  for (Index row = 0; row < rows; ++row) {
    Lanes most{all(maxima.low[row]), all(maxima.high[row])};
    Mask is_nan = hn::IsNaN(most.low);
    for (Index i = 0; i < length; i += hn::Lanes(d)) {
      const Lanes term = load_or(terms, row * length + i, length - i, most);
      most = {hn::Max(most.low, term.low), hn::Max(most.high, term.high)};
      is_nan = hn::Or(is_nan, hn::IsNaN(term.low));
    }
    const bool has_nan = !hn::AllFalse(d, is_nan);
    maxima.low[row] = has_nan ? NAN : hn::GetLane(hn::MaxOfLanes(d, most.low));
    maxima.high[row] = has_nan ? NAN : hn::GetLane(hn::MaxOfLanes(d, most.high));
  }
}

}  // namespace

const OpLoops* target_op_loops() {
  static const OpLoops table{
      apply,      reciprocal, finish,    narrow,      flush_below, within_one_allowance, exact_product,
      round_ends, quantise,   add_terms, take_maxima, confine,     plain_sums,           widen};
  return &table;
}

}  // namespace kernlaw::oracle::intervals::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kernlaw::oracle::intervals {

HWY_EXPORT(target_op_loops);
const OpLoops& op_loops() { return *HWY_DYNAMIC_DISPATCH(target_op_loops)(); }

}  // namespace kernlaw::oracle::intervals
#endif
