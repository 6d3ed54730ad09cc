// Float32 arithmetic on words: each answer is the exact value rounded once, to nearest, ties to even.
#pragma once

#include <span>

#include "core/dtype.hpp"

namespace kernlaw::oracle {

struct CellExpr;

/// A table of float32 operations. Neither implementation uses hardware floating point, so no rounding mode or
/// compiler flag can change an answer. Every NaN result is `quiet_nan`.
struct Arithmetic {
  Word (*add)(Word a, Word b);
  Word (*sub)(Word a, Word b);
  Word (*mul)(Word a, Word b);
  Word (*div)(Word a, Word b);
  /// a * b + c.
  Word (*fma)(Word a, Word b, Word c);
  Word (*sqrt)(Word a);
  Word (*from_count)(Index count);
  /// Rounds to the nearest value of a type narrower than float32.
  Word (*round_to_half)(Word a, Element element);
  /// Adds the words to the sum one after another, rounding each time.
  Word (*add_in_order)(Word sum, std::span<const Word> addends);
  /// Evaluates one cell's expression with the operations above.
  Word (*evaluate)(const CellExpr& expr);
};

/// The definition: words become rationals, and the rational answer is rounded.
extern const Arithmetic rational_arithmetic;
/// Gives the same answers as `rational_arithmetic` from machine integers, many times as fast.
extern const Arithmetic integer_arithmetic;

}  // namespace kernlaw::oracle
