// The words that an evaluation in the documented order can reach, given some freedoms.
#pragma once

#include <span>

#include "kernlaw/oracle.hpp"
#include "oracle/bit_exact/models/formula.hpp"

namespace kernlaw::oracle {

/// A set of words. A small one is held exactly. A larger one is widened to all finite words from its lowest
/// to its highest; every operation is monotone in each operand, so following those two is enough.
/// The one exception, `approx-div` at a power of two, is allowed for where it divides.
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
  /// Its words, or for a wide set its infinities, NaN, ends and zeros.
  std::span<const Word> members() const { return {words_.data(), count_}; }
  /// Of its finite words, if it has any.
  std::optional<WordRange> finite_range() const;

 private:
  std::array<Word, 16> words_{};
  std::size_t count_ = 0;
  bool wide_ = false;
};

/// Float32 arithmetic on sets: each operation gives every word that it can, using each freedom or not.
struct SetArithmetic {
  using Value = WordSet;
  Freedoms allowed;
  Element element = Element::float32;

  bool has(Freedoms freedoms) const { return (allowed & freedoms) == freedoms; }
  static WordSet of(Word word) { return WordSet(word); }
  WordSet of_count(Index count) const;
  /// Rounded to a type.
  static WordSet stored(const WordSet& words, Element type);
  /// Rounded to the element type on the way to a result. A word stays as it is if it may not overflow.
  WordSet stored_in_a_step(const WordSet& words) const;
  /// With their roundings to the element type, under `half-steps`, and under `half-sums`.
  WordSet after_step(const WordSet& words) const;
  WordSet after_addition(const WordSet& words) const;
  WordSet matrix_operand(Word word) const;
  /// The words that arithmetic may take these for.
  WordSet as_operand(const WordSet& words) const;

  WordSet add(const WordSet& a, const WordSet& b) const;
  WordSet sub(const WordSet& a, const WordSet& b) const;
  WordSet mul(const WordSet& a, const WordSet& b) const;
  WordSet div(const WordSet& a, const WordSet& b) const;
  /// 1 / b, as the freedom `reciprocal` has it.
  WordSet inverse(const WordSet& b) const;
  WordSet add_product(const WordSet& sum, const WordSet& a, const WordSet& b) const;
  WordSet add_negated_product(const WordSet& sum, const WordSet& a, const WordSet& b) const;
  WordSet add_quotient(const WordSet& sum, const WordSet& a, const WordSet& b) const;
  WordSet fold(WordSet sum, std::span<const Term> terms, bool is_matrix_product) const;
  WordSet descend(const WordSet& p, const WordSet& lr, const WordSet& g) const;
};

WordSet negated(const WordSet& words);

}  // namespace kernlaw::oracle
