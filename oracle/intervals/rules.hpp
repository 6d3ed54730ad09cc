// The definition of the enclosure: for each step of a formula, whatever any evaluation of it can give.
#pragma once

#include <climits>

#include "oracle/error_model.hpp"
#include "oracle/intervals/interval.hpp"

namespace kernlaw::oracle::intervals {

/// What the rule for a sum needs of its terms.
struct Terms {
  Interval total;
  /// The magnitudes of the positive ones, of the negative ones, and of all.
  Real positive;
  Real negative;
  Real magnitude;
  double count = 0;
  double live = 0;
  bool are_points = true;
  /// 2 to this power divides them all.
  long last_bit = LONG_MAX;

  /// `size` is its magnitude, or more.
  void add(const Interval& term, const Real& size);
  void add(const Interval& term) { add(term, term.magnitude()); }
};

/// The maximum of some terms.
class Largest {
 public:
  void add(const Interval& term);
  Interval interval() const;

 private:
  Interval of_numbers_{-HUGE_VAL, -HUGE_VAL};
  Real least_ = HUGE_VAL;
  bool all_may_be_nan_ = true;
};

class Rules {
 public:
  explicit Rules(const ErrorModel& errors) : errors_(errors) {}

  Interval cell(Word word) const;
  /// A literal, a scalar or a converted position.
  Interval number(double value) const;

  Interval add(const Interval& a, const Interval& b) const { return rounded(a + b); }
  Interval multiply(const Interval& a, const Interval& b) const { return rounded(a * b); }
  Interval square(const Interval& x) const { return rounded(squared(x)); }
  Interval divide(const Interval& a, const Interval& b) const;
  Interval sqrt(const Interval& x) const;
  Interval rsqrt(const Interval& x) const;
  Interval exp(const Interval& x) const;
  Interval log(const Interval& x) const;
  Interval pow(const Interval& base, const Interval& exponent) const;
  Interval tanh(const Interval& x) const { return curve(rising(mpfr_tanh, x), 1); }
  Interval erf(const Interval& x) const { return curve(rising(mpfr_erf, x), 1); }
  Interval sin(const Interval& x) const { return curve(sine(x), x.magnitude()); }
  Interval cos(const Interval& x) const { return curve(cosine(x), x.magnitude()); }
  Interval cast(const Interval& x, Element element) const;
  Interval within(const Interval& x, const Interval& relative, const Interval& absolute) const;

  /// These add a term as it is before its rounding, which the rule for the sum allows for.
  void add_product(Terms& terms, const Interval& a, const Interval& b) const;
  void add_square(Terms& terms, const Interval& x) const;
  Interval sum(const Terms& terms, SumKind kind) const { return finished(in_any_order(terms, kind)); }
  Interval mean(const Terms& terms, SumKind kind) const;

 private:
  /// Each end moves out by `relative` of itself, or of `least_value` if that is more.
  Interval off_by(const Interval& x, const Real& relative, double least_value = least_full_value) const;
  Interval moved_out(const Interval& x, const Real& distance) const;
  Interval narrowed(const Interval& x, const FloatFormat& to) const;
  Interval flushed(Interval x) const;
  /// What may befall the result of any step: overflow, `flush` and `half-steps`.
  Interval finished(const Interval& x) const;
  Interval rounded(const Interval& exact) const;
  Interval curve(const Interval& exact, const Real& argument) const;
  Interval pow_of_magnitude(const Interval& base, const Interval& exponent) const;
  Real aligned_size(const Interval& factor) const;
  Interval in_any_order(const Terms& terms, SumKind kind) const;

  const ErrorModel errors_;
};

/// The word of the type's nearest value.
Word nearest_word(const Real& x, Element element);

}  // namespace kernlaw::oracle::intervals
