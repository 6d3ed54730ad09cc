// A formula's value in the documented order, over any domain of values: single words, or sets of them.
#pragma once

#include <span>

#include "oracle/arithmetic.hpp"
#include "oracle/formula.hpp"

namespace kernlaw::oracle {

/// The specification's domain: every operation is rounded, and has one answer.
struct Words {
  using Value = Word;
  const Arithmetic& f32;

  static Word of(Word word) { return word; }
  static Word matrix_operand(Word word) { return word; }
  Word of_count(Index count) const { return f32.from_count(count); }
  Word add(Word a, Word b) const { return f32.add(a, b); }
  Word sub(Word a, Word b) const { return f32.sub(a, b); }
  Word mul(Word a, Word b) const { return f32.mul(a, b); }
  Word div(Word a, Word b) const { return f32.div(a, b); }
  Word add_product(Word sum, Word a, Word b) const { return add(sum, mul(a, b)); }
  Word add_quotient(Word sum, Word a, Word b) const { return add(sum, div(a, b)); }
  Word add_negated_product(Word sum, Word a, Word b) const { return add(sum, sub(0, mul(a, b))); }
  Word descend(Word p, Word lr, Word g) const { return sub(p, mul(lr, g)); }
};

template <class Domain, class Value = typename Domain::Value>
Value fold(const Domain& in, Value sum, std::span<const Term> terms, bool is_matrix_product) {
  for (const Term& term : terms) {
    switch (term.form) {
      case Term::Form::word:
        sum = in.add(sum, in.of(term.a));
        break;
      case Term::Form::negated:
        sum = in.add(sum, in.sub(in.of(0), in.of(term.a)));
        break;
      case Term::Form::product:
        sum = is_matrix_product ? in.add_product(sum, in.matrix_operand(term.a), in.matrix_operand(term.b))
                                : in.add_product(sum, in.of(term.a), in.of(term.b));
        break;
      case Term::Form::quotient:
        sum = in.add_quotient(sum, in.of(term.a), in.of(term.b));
        break;
      case Term::Form::divisor_gradient:
        sum = in.add_negated_product(sum, in.of(term.a),
                                     in.div(in.div(in.of(term.b), in.of(term.c)), in.of(term.c)));
        break;
    }
  }
  return sum;
}

/// Adds neighbours again and again. An odd last one moves up unchanged.
template <class Domain, class Value>
Value add_in_pairs(const Domain& in, std::vector<Value> sums) {
  if (sums.empty()) return in.of(0);
  while (sums.size() > 1) {
    std::vector<Value> next;
    for (std::size_t i = 0; i < sums.size(); i += 2)
      next.push_back(i + 1 < sums.size() ? in.add(sums[i], sums[i + 1]) : sums[i]);
    sums = std::move(next);
  }
  return sums.front();
}

template <class Domain, class Value = typename Domain::Value>
Value sum_of(const Domain& in, const Formula& formula) {
  // The only products that start from +0 and not from a gradient buffer are those of a matrix product.
  if (formula.grouping == nullptr) return fold(in, in.of(formula.a), formula.terms, !formula.from_buffer);
  std::span<const Term> rest = formula.terms;
  std::vector<Value> images;
  while (!rest.empty()) {
    std::vector<Value> ranges;
    for (const Index length : formula.grouping->range_lengths) {
      ranges.push_back(fold(in, in.of(0), rest.first(length), false));
      rest = rest.subspan(length);
    }
    images.push_back(add_in_pairs(in, std::move(ranges)));
  }
  return add_in_pairs(in, std::move(images));
}

template <class Domain, class Value = typename Domain::Value>
Value evaluate_in(const Domain& in, const Formula& formula) {
  Value value = in.of(formula.a);
  switch (formula.form) {
    case Formula::Form::copy:
    case Formula::Form::scalar:
      return value;
    case Formula::Form::add:
      return in.add(value, in.of(formula.b));
    case Formula::Form::sub:
      return in.sub(value, in.of(formula.b));
    case Formula::Form::mul:
      return in.mul(value, in.of(formula.b));
    case Formula::Form::div:
      return in.div(value, in.of(formula.b));
    case Formula::Form::descend:
      for (Index i = 0; i < formula.times; ++i) value = in.descend(value, in.of(formula.b), in.of(formula.c));
      return value;
    case Formula::Form::sum:
      value = sum_of(in, formula);
      break;
    case Formula::Form::share:
      break;
  }
  return formula.count ? in.div(value, in.of_count(*formula.count)) : value;
}

inline Word evaluate(const Formula& formula, const Arithmetic& f32) {
  return formula.form == Formula::Form::copy ? formula.a : evaluate_in(Words{f32}, formula);
}

}  // namespace kernlaw::oracle
