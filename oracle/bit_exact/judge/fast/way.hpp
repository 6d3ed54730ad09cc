// Single evaluations that the freedoms permit: each uses a freedom everywhere or nowhere.
#pragma once

#include "oracle/bit_exact/models/bulk.hpp"

namespace kernlaw::oracle::fast {

enum class Tf32 : std::uint8_t { unused, cut, nearest_even, nearest_away };

/// By default, the specification's.
struct Way {
  bool fuses = false;
  /// The SGD cell, or a share of the exact count, by way of float64.
  bool is_wide = false;
  bool uses_reciprocal = false;
  /// Subnormal operands and final results become zero.
  bool flushes = false;
  /// How many words away from zero the last quotient of a cell or term is moved, and the one before it.
  int nudge = 0;
  int inner_nudge = 0;
  Tf32 tf32 = Tf32::unused;
  /// What each product and quotient is rounded to, and a sum before it meets its buffer or its count.
  Element steps = Element::float32;
  Element total = Element::float32;
  /// Otherwise a value that would overflow in those types is not rounded.
  bool steps_overflow = true;

  bool changes_operands() const { return flushes || tf32 != Tf32::unused; }
};

/// The ways that need no more than the common freedoms, the likeliest first. The specification's is one.
std::vector<Way> common_ways(const Bulk& bulk, Freedoms allowed);
/// Those that need another.
std::vector<Way> uncommon_ways(const Bulk& bulk, Freedoms allowed);

// In all of these, `to` may be an operand.

/// What arithmetic takes the words for.
void take_as_operands(const Word* words, Index count, const Way& way, Word* to);
void flush_subnormals(const Word* words, Index count, Word* to);
/// Rounds to `steps` or `total`.
void round_steps(Word* cells, Index count, const Way& way, Element element);
void multiply_pairs(const Word* a, const Word* b, Index count, const Way& way, Word* to);
/// Of at most a chunk.
void divide(const Word* a, const Word* b, Index count, const Way& way, int nudge, Word* to);

template <class Function>
void map_pairs(const Word* a, const Word* b, Index count, Word* to, Function function) {
  for (Index i = 0; i < count; ++i) to[i] = word_of(function(float_of(a[i]), float_of(b[i])));
}

}  // namespace kernlaw::oracle::fast
