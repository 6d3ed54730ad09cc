// The words that an evaluation in the documented order can reach, given some freedoms.
#pragma once

#include <span>

#include "kernlaw/oracle.hpp"
#include "oracle/formula.hpp"

namespace kernlaw::oracle {

/// A set of words. A small one is held exactly. A larger one is widened to all finite words from its lowest
/// to its highest; every operation is monotone in each operand, so following those two is enough.
class Reach {
 public:
  Reach() = default;
  explicit Reach(Word word) { insert(word); }
  static Reach between(Word low, Word high);

  void insert(Word word);
  void insert(const Reach& other);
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

/// The domain of evaluate_in whose values are sets. Each operation may or may not use each freedom.
struct Reaches {
  using Value = Reach;
  Freedoms allowed;

  bool has(Freedoms freedoms) const { return (allowed & freedoms) == freedoms; }
  static Reach of(Word word) { return Reach(word); }
  static Reach of_count(Index count);
  Reach matrix_operand(Word word) const;
  /// The words that arithmetic may take these for.
  Reach as_operand(const Reach& words) const;

  Reach add(const Reach& a, const Reach& b) const;
  Reach sub(const Reach& a, const Reach& b) const;
  Reach mul(const Reach& a, const Reach& b) const;
  Reach div(const Reach& a, const Reach& b) const;
  /// 1 / b, as the freedom `reciprocal` has it.
  Reach inverse(const Reach& b) const;
  Reach add_product(const Reach& sum, const Reach& a, const Reach& b) const;
  Reach add_negated_product(const Reach& sum, const Reach& a, const Reach& b) const;
  Reach add_quotient(const Reach& sum, const Reach& a, const Reach& b) const;
  Reach fold(Reach sum, std::span<const Term> terms, bool is_matrix_product) const;
  Reach descend(const Reach& p, const Reach& lr, const Reach& g) const;
};

Reach negated(const Reach& words);

}  // namespace kernlaw::oracle
