// The definition of a formula's intervals: for each op, every value that a permitted evaluation can give.
#pragma once

#include <climits>

#include "oracle/error_model.hpp"
#include "oracle/intervals/interval.hpp"

namespace kernlaw::oracle::intervals {

/// The totals over a sum's terms that its error bound needs, in MPFR.
struct ExactTotals {
  Interval total;
  /// Upper bounds on the total magnitude of the positive terms, of the negative terms, and of all terms.
  Real positive;
  Real negative;
  Real magnitude;
  double count = 0;
  double nonzero = 0;
  bool are_points = true;
  /// While every term is a single value (`are_points`), 2 to this power divides them all.
  long last_bit = LONG_MAX;

  /// `size` is the magnitude that the error bound counts for the term, which is at least the term's own.
  void add(const Interval& term, const Real& size);
  void add(const Interval& term) { add(term, term.magnitude()); }
};

/// The interval of a max reduction, built up one term at a time.
class RunningMax {
 public:
  void add(const Interval& term);
  Interval interval() const;

 private:
  Interval of_numbers_{-HUGE_VAL, -HUGE_VAL};
  Real least_ = HUGE_VAL;
  bool all_may_be_nan_ = true;
};

class IntervalRules {
 public:
  explicit IntervalRules(const ErrorModel& errors) : errors_(errors) {}

  Interval cell(Word word) const;
  /// A literal, a scalar or an index used as a value. A kernel may keep it exact, or round it to float32.
  Interval number(double value) const;

  Interval add(const Interval& a, const Interval& b) const { return rounded(a + b); }
  Interval multiply(const Interval& a, const Interval& b) const { return rounded(a * b); }
  Interval square(const Interval& x) const { return rounded(squared(x)); }
  Interval divide(const Interval& a, const Interval& b) const;
  Interval sqrt(const Interval& x) const;
  Interval rsqrt(const Interval& x) const;
  Interval exp(const Interval& x) const;
  Interval log(const Interval& x) const;
  /// These two are exact on powers of two and on whole numbers, as a quantiser's scale needs.
  Interval log2(const Interval& x) const;
  Interval exp2(const Interval& x) const;
  Interval pow(const Interval& base, const Interval& exponent) const;
  Interval tanh(const Interval& x) const { return curve(rising(mpfr_tanh, x), errors_.tanh(), 1); }
  Interval erf(const Interval& x) const { return curve(rising(mpfr_erf, x), errors_.curve(), 1); }
  Interval sin(const Interval& x) const { return curve(sine(x), errors_.curve(), x.magnitude()); }
  Interval cos(const Interval& x) const { return curve(cosine(x), errors_.curve(), x.magnitude()); }
  Interval cast(const Interval& x, Element element) const;
  /// Rounds to nearest. An overflow may saturate, or give the type's infinity or NaN, or else anything.
  Interval quantise(const Interval& x, Element dtype) const;
  Interval within(const Interval& x, const Interval& relative, const Interval& absolute) const;
  /// x, which a kernel may work out as `centre` plus a multiple of a tanh.
  Interval by_tanh(const Interval& x, const Interval& centre) const;
  /// Extends x to 0 if some of its values are nearer to that than `limit`.
  static Interval flushed(Interval x, double limit);

  /// These add the unrounded product as a term. The sum's error bound covers its rounding.
  void add_product(ExactTotals& terms, const Interval& a, const Interval& b) const;
  void add_square(ExactTotals& terms, const Interval& x) const;
  Interval sum(const ExactTotals& terms, SumKind kind) const { return finished(in_any_order(terms, kind)); }
  Interval mean(const ExactTotals& terms, SumKind kind) const;

 private:
  /// Moves each end outward by `relative` times its magnitude, or times `least_value` if that is more.
  Interval off_by(const Interval& x, const Real& relative, double least_value = least_full_value) const;
  Interval moved_out(const Interval& x, const Real& distance) const;
  Interval narrowed(const Interval& x, const FloatFormat& to) const;
  Interval flushed(const Interval& x) const;
  /// Applies what may happen to the result of any op: overflow, `flush` and `half-steps`.
  Interval finished(const Interval& x) const;
  Interval rounded(const Interval& exact) const;
  Interval curve(const Interval& exact, double relative, const Real& argument) const;
  Interval pow_of_magnitude(const Interval& base, const Interval& exponent) const;
  Real aligned_size(const Interval& factor) const;
  Interval in_any_order(const ExactTotals& terms, SumKind kind) const;

  const ErrorModel errors_;
};

/// The word of the type's nearest value, or what lies past its range as `round_word` gives that.
Word nearest_word(const Real& x, Element element);
/// The cell that stands for a rounded value or NaN. A type that lacks the value saturates, and gives 0 for
/// NaN.
Word stored_word(Word rounded, Element element);

}  // namespace kernlaw::oracle::intervals
