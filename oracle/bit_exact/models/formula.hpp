// What one result cell is, as an expression over input words.
// Models only state formulas, so each model is written once for every arithmetic and every freedom.
#pragma once

#include <functional>

#include "oracle/output.hpp"

namespace kernlaw::oracle {

/// One addend of a sum.
struct Term {
  // As wide as the words, so that a term has no padding and moves in one piece.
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

/// The bias gradient's order: ranges of a plane are folded, then paired, and then the images are paired.
struct Grouping {
  std::vector<Index> range_lengths;
};

struct Formula {
  enum class Form : std::uint8_t { copy, add, sub, mul, div, descend, sum, share, scalar };

  Form form = Form::copy;
  /// What the result is rounded to, unless it is a copy.
  Element element = Element::float32;
  Word a = 0;
  Word b = 0;
  Word c = 0;
  Index times = 0;

  std::vector<Term> terms;
  /// The sum starts from `a`, a gradient buffer's cell. Otherwise `a` is +0 and no term of it.
  bool from_buffer = false;
  /// What a mean's sum, or a share, is divided by.
  std::optional<Index> count;
  /// Null for a left fold.
  const Grouping* grouping = nullptr;

  /// Where float64 arithmetic could leave a scalar. Nothing if it could be anything.
  std::function<std::optional<WordRange>()> in_float64;

  void copy(Word word) { set(Form::copy, word); }
  void binary(Form operation, Word left, Word right) { set(operation, left, right); }
  /// p - lr * g, `updates` times over. Each update is stored, and so rounded to the type.
  void descend(Word p, Word lr, Word g, Index updates) {
    set(Form::descend, p, lr, g);
    times = updates;
  }
  /// A sum of so many terms, which the caller then sets.
  void sum(Index length, std::optional<Word> buffer = std::nullopt) {
    set(Form::sum, buffer.value_or(0));
    from_buffer = buffer.has_value();
    terms.resize(length);
  }
  /// The word divided by the count rounded to float32.
  void share(Word word, Index among) {
    set(Form::share, word);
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
