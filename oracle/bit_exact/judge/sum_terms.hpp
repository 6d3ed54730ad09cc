// What the rule for a sum in any order knows of the terms, under the names of docs/verdicts.md.
#pragma once

#include "oracle/arithmetic/long_accumulator.hpp"
#include "oracle/bit_exact/models/formula.hpp"

namespace kernlaw::oracle {

/// A set of kinds of value. A term has several values where a freedom acts on it before it is added.
using ValueKinds = unsigned;
namespace value_kind {
inline constexpr ValueKinds finite = 1U << 0;
inline constexpr ValueKinds minus_zero = 1U << 1;  // It is finite too.
inline constexpr ValueKinds plus_infinity = 1U << 2;
inline constexpr ValueKinds minus_infinity = 1U << 3;
inline constexpr ValueKinds nan = 1U << 4;
}  // namespace value_kind

struct FixedInterval {
  Fixed low;
  Fixed high;
};

struct SumTerms {
  SumTerms(const Formula& sum, Freedoms allowed);

  /// Whether some term, or each term, has a value of one of these kinds.
  bool some_may_be(ValueKinds kinds) const;
  bool all_may_be(ValueKinds kinds) const;

  /// How many terms have a finite value that is not zero. The members below are of those terms and values.
  Index n = 0;
  /// Their exact sum, from that of the lowest values to that of the highest.
  FixedInterval S;
  /// The most that the magnitudes of the positive ones, and of the negative ones, add up to.
  Fixed P;
  Fixed N;
  /// The magnitudes of the products with a subnormal factor, which here counts as the least normal value.
  Fixed L;
  /// The largest q for which all are multiples of 2^q.
  int q = INT32_MAX;
  /// Some of them are products that enter their addition unrounded.
  bool has_exact_products = false;

 private:
  /// Bit k is set if k is the ValueKinds of some term.
  std::uint32_t kinds_seen_ = 0;
};

}  // namespace kernlaw::oracle
