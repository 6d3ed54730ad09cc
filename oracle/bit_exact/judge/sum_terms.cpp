#include "oracle/bit_exact/judge/sum_terms.hpp"

#include <optional>

#include "oracle/arithmetic/arithmetic.hpp"
#include "oracle/bit_exact/judge/word_set.hpp"

namespace kernlaw::oracle {
namespace {

/// The values that one term may have as it enters its addition.
struct TermValues {
  ValueKinds kinds = 0;
  /// The lowest and the highest finite value, or zero if there is none. `varies` says that they differ.
  Dyadic low;
  Dyadic high;
  bool varies = false;
  int q = INT32_MAX;
  bool is_exact_product = false;

  void include(const Dyadic& value) {
    if ((kinds & value_kind::finite) == 0) {
      low = value;
      high = value;
    } else if (const Fixed number = fixed(value); number < fixed(low)) {
      low = value;
      varies = true;
    } else if (number > fixed(high)) {
      high = value;
      varies = true;
    }
    kinds |= value_kind::finite;
    if (value.significand == 0 && value.negative) kinds |= value_kind::minus_zero;
    if (value.significand != 0) q = std::min(q, value.grain());
  }
  void include(Word word) {
    if (is_finite(word)) {
      include(Dyadic::of(word));
    } else if (is_nan(word)) {
      kinds |= value_kind::nan;
    } else {
      kinds |= has_sign(word) ? value_kind::minus_infinity : value_kind::plus_infinity;
    }
  }
  void include(const WordSet& words) {
    for (const Word word : words.members()) include(word);
  }

  /// Products are exact under `fma`, and rounded without it.
  void include_product(Word a, Word b, const SetArithmetic& in) {
    is_exact_product = in.has(freedom::fma);
    if (is_exact_product && is_finite(a) && is_finite(b)) {
      include(Dyadic::product(a, b));
    } else {
      include(integer_arithmetic.mul(a, b));
    }
    if (in.has(freedom::half_steps)) include(in.mul(WordSet(a), WordSet(b)));
  }
  void include_products(const WordSet& a, const WordSet& b, const SetArithmetic& in) {
    if (in.has(freedom::fma)) {
      const WordSet left = in.as_operand(a);
      const WordSet right = in.as_operand(b);
      for (const Word x : left.members()) {
        for (const Word y : right.members()) include_product(x, y, in);
      }
    } else {
      include(in.mul(a, b));
    }
  }
};

TermValues values_of(const Term& term, const SetArithmetic& in, bool is_matrix_product) {
  TermValues values;
  switch (term.form) {
    case Term::Form::word:
      values.include(term.a);
      break;
    case Term::Form::negated:
      values.include(integer_arithmetic.sub(0, term.a));
      break;
    case Term::Form::product:
      if (!in.has(freedom::flush) && !in.has(freedom::tf32) && !in.has(freedom::half_flush)) {
        values.include_product(term.a, term.b, in);
      } else if (is_matrix_product) {
        values.include_products(in.matrix_operand(term.a), in.matrix_operand(term.b), in);
      } else {
        values.include_products(WordSet(term.a), WordSet(term.b), in);
      }
      break;
    case Term::Form::quotient:
      values.include(in.div(WordSet(term.a), WordSet(term.b)));
      if (in.has(freedom::fma | freedom::reciprocal))
        values.include_products(WordSet(term.a), in.inverse(WordSet(term.b)), in);
      break;
    case Term::Form::divisor_gradient: {
      const WordSet slope = in.div(in.div(WordSet(term.b), WordSet(term.c)), WordSet(term.c));
      if (in.has(freedom::fma)) {
        values.include_products(WordSet(term.a ^ sign_bit), slope, in);
      } else {
        values.include(in.sub(WordSet(0), in.mul(WordSet(term.a), slope)));
      }
      break;
    }
  }
  return values;
}

/// A product's part of SumTerms::L: zero unless a factor is subnormal, which then counts as the least normal.
Dyadic lifted(const Term& product, Element dtype) {
  const Word least_normal = dtype_of(dtype).least_normal;
  const Word a = magnitude(product.a);
  const Word b = magnitude(product.b);
  if (std::min(a, b) == 0 || std::min(a, b) >= least_normal || !is_finite(std::max(a, b))) return {};
  return Dyadic::product(std::max(a, least_normal), std::max(b, least_normal));
}

/// The magnitudes of some values, added up by sign.
struct Magnitudes {
  LongAccumulator positive;
  LongAccumulator negative;

  void add(const Dyadic& value) {
    LongAccumulator& side = value.negative ? negative : positive;
    side.add(value);
  }
};

}  // namespace

SumTerms::SumTerms(const CellExpr& sum, Freedoms allowed) {
  const SetArithmetic in{allowed, sum.element};
  Magnitudes lowest;
  // The totals of the terms' highest values. Left empty while they equal `lowest`.
  std::optional<Magnitudes> highest;
  const auto collect = [&](const TermValues& term) {
    kinds_seen_ |= 1U << term.kinds;
    if (term.low.significand == 0 && term.high.significand == 0) return;
    ++n;
    q = std::min(q, term.q);
    has_exact_products = has_exact_products || term.is_exact_product;
    if (term.varies && !highest) highest = lowest;
    lowest.add(term.low);
    if (highest) highest->add(term.high);
  };
  if (sum.from_buffer) collect(values_of({Term::Form::word, sum.a}, in, false));
  for (const Term& term : sum.terms) collect(values_of(term, in, !sum.from_buffer));
  if (in.has(freedom::truncate)) {
    LongAccumulator total;
    for (const Term& term : sum.terms) total.add(lifted(term, sum.element));
    L = total.total();
  }
  P = (highest ? *highest : lowest).positive.total();
  N = lowest.negative.total();
  // total() is slow beside a short sum, so P and N are reused where no term varies.
  S.low = (highest ? lowest.positive.total() : P) - N;
  S.high = P - (highest ? highest->negative.total() : N);
}

bool SumTerms::some_may_be(ValueKinds kinds) const {
  for (std::uint32_t rest = kinds_seen_; rest != 0; rest &= rest - 1) {
    if ((std::countr_zero(rest) & kinds) != 0) return true;
  }
  return false;
}

bool SumTerms::all_may_be(ValueKinds kinds) const {
  for (std::uint32_t rest = kinds_seen_; rest != 0; rest &= rest - 1) {
    if ((std::countr_zero(rest) & kinds) == 0) return false;
  }
  return true;
}

}  // namespace kernlaw::oracle
