// Evaluation modes: the ways to compute an output in which each freedom is used everywhere or nowhere.
#pragma once

#include "oracle/bit_exact/models/bulk.hpp"

namespace kernlaw::oracle::fast {

enum class Tf32 : std::uint8_t { unused, cut, nearest_even, nearest_away };

/// The default mode is the specification's.
struct EvalMode {
  /// A product and an addition are one fused multiply-add.
  bool fuses = false;
  /// An SGD update, or a division by a count that is not first rounded to float32, is done in float64.
  bool via_float64 = false;
  bool uses_reciprocal = false;
  /// Subnormal operands and final results become zero.
  bool flushes = false;
  /// For `half-flush`: an operand whose magnitude is under this word becomes zero.
  Word least_operand = 0;
  /// For `approx-div`: how many ulps from zero a cell's or term's last quotient is moved, and the one before.
  int ulp_offset = 0;
  int inner_ulp_offset = 0;
  Tf32 tf32 = Tf32::unused;
  /// The dtype of each product or quotient, and of a sum before its gradient buffer or divisor is applied.
  Element op_dtype = Element::float32;
  Element sum_dtype = Element::float32;
  /// The dtype of the count that a mean or its gradient divides by.
  Element count_dtype = Element::float32;
  /// If false, a value that would overflow in those dtypes is left unrounded.
  bool may_overflow = true;

  bool changes_operands() const { return flushes || least_operand != 0 || tf32 != Tf32::unused; }
};

/// The modes that need only the common freedoms, the likeliest first. They include the specification's.
std::vector<EvalMode> common_modes(const Bulk& bulk, Freedoms allowed);
/// The modes that need some other allowed freedom.
std::vector<EvalMode> uncommon_modes(const Bulk& bulk, Freedoms allowed);

// In the functions below, `to` may alias an input.

/// Applies the mode's changes to operands: rounding to tf32, and flushing subnormals.
void take_as_operands(const Word* words, Index count, const EvalMode& mode, Word* to);
void flush_subnormals(const Word* words, Index count, Word* to);
/// Rounds intermediates in place to `element`, which is the mode's `op_dtype` or `sum_dtype`.
void round_intermediates(Word* cells, Index count, const EvalMode& mode, Element element);
void multiply_pairs(const Word* a, const Word* b, Index count, const EvalMode& mode, Word* to);
/// a / b, moved by `ulp_offset` ulps. `count` is at most `chunk_size`.
void divide(const Word* a, const Word* b, Index count, const EvalMode& mode, int ulp_offset, Word* to);

template <class Function>
void map_pairs(const Word* a, const Word* b, Index count, Word* to, Function function) {
  for (Index i = 0; i < count; ++i) to[i] = word_of(function(float_of(a[i]), float_of(b[i])));
}

}  // namespace kernlaw::oracle::fast
