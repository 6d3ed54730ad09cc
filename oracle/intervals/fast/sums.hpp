// What the fast tier's kinds of sum share: term by term, matrix product, running sum and scatter-add.
#pragma once

#include "oracle/intervals/fast/sum_rule.hpp"

namespace kernlaw::oracle::intervals {

/// Cuts the reduction into chunks of at most `terms` terms, and calls visit() with `scope.box` set to each.
template <class Visit>
void for_each_chunk(const formulas::Node& reduction, FastTier::Scope& scope, Index terms,
                    const Visit& visit) {
  TileShape chunk{};
  fit_tile(scope.box, reduction.reduced, terms, chunk);
  scope.reducing |= reduction.reduced;
  for_each_tile(scope.box, reduction.reduced, chunk, visit);
  scope.reducing &= ~reduction.reduced;
}

/// Factor `which` of a sum of products, broadcast to `indices`, and widened for `half-flush` and `tf32`.
IntervalArray factor_of(FastTier& tier, const formulas::Node& sum, std::size_t which, Indices indices,
                        FastTier::Scope& scope);

/// The terms of any sum, broadcast to `indices`. A product is left unrounded.
IntervalArray terms_of(FastTier& tier, const formulas::Node& sum, Indices indices, FastTier::Scope& scope);

/// The unrounded terms a * b of a sum of products, or a * a if `b` is empty.
void multiply_terms(const ErrorModel& errors, Ends a, Ends b, Index cells, Ends out);

/// The intervals of a matrix product, before `finish`. `start` has the sums' start values, or no cells.
void matrix_product(FastTier& tier, const formulas::Node& sum, FastTier::Scope& scope,
                    const IntervalArray& start, SumRule& rule, Ends out);

/// The intervals of a running sum, with the same arguments as matrix_product.
void running_sum(FastTier& tier, const formulas::Node& sum, FastTier::Scope scope, const IntervalArray& start,
                 SumRule& rule, Ends out);

}  // namespace kernlaw::oracle::intervals
