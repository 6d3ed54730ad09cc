// The statistics of a sum's terms that the any-order rule needs, under the names of docs/verdicts.md.
#pragma once

#include "oracle/arithmetic/long_accumulator.hpp"
#include "oracle/bit_exact/models/cell_expr.hpp"

namespace kernlaw::oracle {

/// A set of kinds of value. A term has several possible values if a freedom acts on it before it is added.
using ValueKinds = unsigned;
namespace value_kind {
inline constexpr ValueKinds finite = 1U << 0;
inline constexpr ValueKinds minus_zero = 1U << 1;  // Always set together with `finite`.
inline constexpr ValueKinds plus_infinity = 1U << 2;
inline constexpr ValueKinds minus_infinity = 1U << 3;
inline constexpr ValueKinds nan = 1U << 4;
}  // namespace value_kind

struct FixedInterval {
  Fixed low;
  Fixed high;
};

struct SumTerms {
  SumTerms(const CellExpr& sum, Freedoms allowed);

  /// Whether some term, or each term, has a value of one of these kinds.
  bool some_may_be(ValueKinds kinds) const;
  bool all_may_be(ValueKinds kinds) const;

  /// How many terms can be finite and nonzero. The members below count only those terms' finite values.
  Index n = 0;
  /// The exact sum: from the sum of the terms' lowest values to the sum of their highest.
  FixedInterval S;
  /// Upper bounds on the total magnitude of the positive terms, and of the negative terms.
  Fixed P;
  Fixed N;
  /// The total magnitude of the products with a subnormal factor, which counts as the least normal value.
  Fixed L;
  /// The largest q for which every term is a multiple of 2^q.
  int q = INT32_MAX;
  /// Some terms are products that are added unrounded, as by an FMA.
  bool has_exact_products = false;

 private:
  /// Bit k is set if k is the ValueKinds of some term.
  std::uint32_t kinds_seen_ = 0;
};

}  // namespace kernlaw::oracle
