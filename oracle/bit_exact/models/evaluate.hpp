// Evaluates a cell's expression in the documented order, on single words or on sets of words.
#pragma once

#include <span>

#include "oracle/arithmetic/arithmetic.hpp"
#include "oracle/bit_exact/models/cell_expr.hpp"

namespace kernlaw::oracle {

/// The arithmetic of the specification: every operation is rounded, and has one answer.
template <const Arithmetic& f32>
struct Words {
  using Value = Word;

  static Word of(Word word) { return word; }
  Word of_count(Index count) const { return f32.from_count(count); }
  Word add(Word a, Word b) const { return f32.add(a, b); }
  Word sub(Word a, Word b) const { return f32.sub(a, b); }
  Word mul(Word a, Word b) const { return f32.mul(a, b); }
  Word div(Word a, Word b) const { return f32.div(a, b); }
  static Word after_op(Word word) { return word; }
  Word stored(Word word, Element dtype) const {
    return is_narrow_float(dtype) ? f32.round_to_half(word, dtype) : word;
  }
  Word descend(Word p, Word lr, Word g) const { return sub(p, mul(lr, g)); }

  Word addend(const Term& term) const {
    if (term.form == Term::Form::word) return term.a;
    if (term.form == Term::Form::product) return mul(term.a, term.b);
    if (term.form == Term::Form::quotient) return div(term.a, term.b);
    return sub(0, term.form == Term::Form::negated ? term.a : mul(term.a, div(div(term.b, term.c), term.c)));
  }

  Word fold(Word sum, std::span<const Term> terms, bool /*is_matrix_product*/) const {
    if (terms.size() == 1) return add(sum, addend(terms[0]));
    std::array<Word, 64> addends;
    while (!terms.empty()) {
      const std::size_t count = std::min(terms.size(), addends.size());
      for (std::size_t i = 0; i < count; ++i) addends[i] = addend(terms[i]);
      sum = f32.add_in_order(sum, {addends.data(), count});
      terms = terms.subspan(count);
    }
    return sum;
  }
};

/// Pairwise summation. At each level, an odd last value moves up unchanged.
template <class Domain, class Value>
Value add_in_pairs(const Domain& in, std::vector<Value> sums) {
  if (sums.empty()) return in.of(0);
  while (sums.size() > 1) {
    for (std::size_t i = 0; i < sums.size(); i += 2)
      sums[i / 2] = i + 1 < sums.size() ? in.add(sums[i], sums[i + 1]) : sums[i];
    sums.resize((sums.size() + 1) / 2, sums.front());
  }
  return sums.front();
}

template <class Domain, class Value = typename Domain::Value>
Value sum_of(const Domain& in, const CellExpr& expr) {
  // A sum of products that starts from +0, and not from a gradient buffer, is always a matrix product.
  if (expr.grouping == nullptr) return in.fold(in.of(expr.a), expr.terms, !expr.from_buffer);
  std::span<const Term> rest = expr.terms;
  std::vector<Value> images;
  while (!rest.empty()) {
    std::vector<Value> ranges;
    ranges.reserve(expr.grouping->range_lengths.size());
    for (const Index length : expr.grouping->range_lengths) {
      ranges.push_back(in.fold(in.of(0), rest.first(length), false));
      rest = rest.subspan(length);
    }
    images.push_back(add_in_pairs(in, std::move(ranges)));
  }
  return add_in_pairs(in, std::move(images));
}

template <class Domain, class Value = typename Domain::Value>
Value evaluate_in(const Domain& in, const CellExpr& expr) {
  const auto stored = [&](const Value& result) { return in.stored(result, expr.element); };
  Value value = in.of(expr.a);
  switch (expr.form) {
    case CellExpr::Form::copy:
    case CellExpr::Form::scalar:
      return value;
    case CellExpr::Form::add:
      return stored(in.add(value, in.of(expr.b)));
    case CellExpr::Form::sub:
      return stored(in.sub(value, in.of(expr.b)));
    case CellExpr::Form::mul:
      return stored(in.mul(value, in.of(expr.b)));
    case CellExpr::Form::div:
      return stored(in.div(value, in.of(expr.b)));
    case CellExpr::Form::descend:
      for (Index i = 0; i < expr.times; ++i) value = stored(in.descend(value, in.of(expr.b), in.of(expr.c)));
      return value;
    case CellExpr::Form::sum:
      value = sum_of(in, expr);
      break;
    case CellExpr::Form::over_count:
      break;
  }
  return stored(expr.count ? in.div(in.after_op(value), in.of_count(*expr.count)) : value);
}

/// Instantiated in the file of each Arithmetic, so that its operations are inlined into the loops.
template <const Arithmetic& f32>
Word evaluate_with(const CellExpr& expr) {
  return evaluate_in(Words<f32>{}, expr);
}

inline Word evaluate(const CellExpr& expr, const Arithmetic& f32) {
  return expr.form == CellExpr::Form::copy ? expr.a : f32.evaluate(expr);
}

}  // namespace kernlaw::oracle
