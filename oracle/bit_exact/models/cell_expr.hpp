// One cell of a bit-exact result, as an expression over input words. Models only state these expressions, so
// each model is written once for every arithmetic and every freedom.
#pragma once

#include <functional>

#include "oracle/output.hpp"

namespace kernlaw::oracle {

/// One addend of a sum.
struct Term {
  // The enum is as wide as a Word, so that a Term has no padding and is copied in one move.
  enum class Form : Word {
    word,              // a
    negated,           // 0 - a
    product,           // a * b
    quotient,          // a / b
    divisor_gradient,  // 0 - a * ((b / c) / c)
  };
  Form form = Form::word;
  Word a = 0;
  Word b = 0;
  Word c = 0;
};

/// The bias gradient's order: each range of a plane from left to right, then ranges and images pairwise.
struct Grouping {
  std::vector<Index> range_lengths;
};

struct CellExpr {
  enum class Form : std::uint8_t { copy, add, sub, mul, div, descend, sum, over_count, scalar };

  Form form = Form::copy;
  /// The dtype that the result is rounded to, unless it is a copy.
  Element element = Element::float32;
  Word a = 0;
  Word b = 0;
  Word c = 0;
  Index times = 0;

  std::vector<Term> terms;
  /// The sum starts from `a`, a gradient buffer's cell. Otherwise `a` is +0 and does not count as a term.
  bool from_buffer = false;
  /// The divisor of a mean, or of a mean's gradient (`over_count`).
  std::optional<Index> count;
  /// The order of a grouped sum. Null for a sum from left to right.
  const Grouping* grouping = nullptr;

  /// The range of a `scalar` that a kernel computes in float64. Empty if it could be anything.
  std::function<std::optional<WordRange>()> in_float64;

  void copy(Word word) { set(Form::copy, word); }
  void binary(Form operation, Word left, Word right) { set(operation, left, right); }
  /// p - lr * g, `updates` times over. Each update is stored, and so rounded to the type.
  void descend(Word p, Word lr, Word g, Index updates) {
    set(Form::descend, p, lr, g);
    times = updates;
  }
  /// A sum of `length` terms, which the caller then fills in.
  void sum(Index length, std::optional<Word> buffer = std::nullopt) {
    set(Form::sum, buffer.value_or(0));
    from_buffer = buffer.has_value();
    terms.resize(length);
  }
  /// word / float32(among), as in the gradient of a mean.
  void over_count(Word word, Index among) {
    set(Form::over_count, word);
    count = among;
  }
  /// A real number that has already been rounded.
  void scalar(Word word, decltype(in_float64) range) {
    set(Form::scalar, word);
    in_float64 = std::move(range);
  }

 private:
  void set(Form to, Word first, Word second = 0, Word third = 0) {
    form = to;
    a = first;
    b = second;
    c = third;
  }
};

}  // namespace kernlaw::oracle
