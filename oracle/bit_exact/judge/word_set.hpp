// The words that an evaluation in the documented order can reach, given some freedoms.
#pragma once

#include <span>

#include "kernlaw/oracle.hpp"
#include "oracle/bit_exact/models/cell_expr.hpp"

namespace kernlaw::oracle {

/// A set of words. A small set is held exactly. A larger one is widened to the range from its lowest finite
/// word to its highest. Operations are monotonic in each operand, so they need only follow those two ends.
/// The one exception is `approx-div` at a power of two, which the division handles.
class WordSet {
 public:
  WordSet() = default;
  explicit WordSet(Word word) { insert(word); }
  static WordSet between(Word low, Word high);

  void insert(Word word);
  void insert(const WordSet& other);
  void widen();

  bool contains(Word word) const;
  bool is_wide() const { return wide_; }
  /// Every word of an exact set. Of a widened set, only its ends, zeros, infinities and NaN.
  std::span<const Word> members() const { return {words_.data(), count_}; }
  /// The lowest and the highest finite member, if there is one.
  std::optional<WordRange> finite_range() const;

 private:
  std::array<Word, 16> words_{};
  std::size_t count_ = 0;
  bool wide_ = false;
};

/// Float32 arithmetic on sets: each operation gives every result that the allowed freedoms permit.
struct SetArithmetic {
  using Value = WordSet;
  Freedoms allowed;
  Element element = Element::float32;

  bool has(Freedoms freedoms) const { return (allowed & freedoms) == freedoms; }
  static WordSet of(Word word) { return WordSet(word); }
  WordSet of_count(Index count) const;
  /// Rounds each word to `type`, as storing a result does.
  static WordSet stored(const WordSet& words, Element type);
  /// Rounds an intermediate to `element`. Unless overflow is permitted, a word too large is left alone.
  WordSet rounded_intermediate(const WordSet& words) const;
  /// The set and its roundings to `element`, if `half-steps` (after an op) or `half-sums` is allowed.
  WordSet after_op(const WordSet& words) const;
  WordSet after_addition(const WordSet& words) const;
  WordSet matrix_operand(Word word) const;
  /// The set, with the zeros that its subnormals become if `flush` is allowed.
  WordSet as_operand(const WordSet& words) const;

  WordSet add(const WordSet& a, const WordSet& b) const;
  WordSet sub(const WordSet& a, const WordSet& b) const;
  WordSet mul(const WordSet& a, const WordSet& b) const;
  WordSet div(const WordSet& a, const WordSet& b) const;
  /// 1 / b, as a kernel computes it under the freedom `reciprocal`.
  WordSet inverse(const WordSet& b) const;
  WordSet add_product(const WordSet& sum, const WordSet& a, const WordSet& b) const;
  WordSet add_negated_product(const WordSet& sum, const WordSet& a, const WordSet& b) const;
  WordSet add_quotient(const WordSet& sum, const WordSet& a, const WordSet& b) const;
  WordSet fold(WordSet sum, std::span<const Term> terms, bool is_matrix_product) const;
  WordSet descend(const WordSet& p, const WordSet& lr, const WordSet& g) const;
};

WordSet negated(const WordSet& words);

}  // namespace kernlaw::oracle
