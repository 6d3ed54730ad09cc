// The ways of tallying a sum's terms.
#pragma once

#include "oracle/intervals/fast/sum_rule.hpp"

namespace kernlaw::oracle::intervals {

/// Cuts the reduction's indices into chunks of so many terms, and visits with each in the place's box.
template <class Visit>
void for_each_chunk(const formulas::Node& reduction, FastTier::Place& place, Index terms,
                    const Visit& visit) {
  IndexSteps chunk{};
  fit_tile(place.box, reduction.reduced, terms, chunk);
  place.reducing |= reduction.reduced;
  for_each_tile(place.box, reduction.reduced, chunk, visit);
  place.reducing &= ~reduction.reduced;
}

/// One factor of a sum's terms, over those indices, as a kernel may have rounded it.
IntervalArray factor_of(FastTier& tier, const formulas::Node& sum, std::size_t which, Indices indices,
                        FastTier::Place& place);

/// The terms of any sum, over those indices. A product is not rounded.
IntervalArray terms_of(FastTier& tier, const formulas::Node& sum, Indices indices, FastTier::Place& place);

/// The terms of a sum of products, before their rounding. With no `b`, of a sum of squares.
void multiply_terms(const ErrorModel& errors, Ends a, Ends b, Index cells, Ends out);

/// A sum that is a matrix product, before `finish`. `start` is over the sum's indices, or has no cells.
void matrix_product(FastTier& tier, const formulas::Node& sum, FastTier::Place& place,
                    const IntervalArray& start, SumRule& rule, Ends out);

/// The same for a running sum.
void running_sum(FastTier& tier, const formulas::Node& sum, FastTier::Place place, const IntervalArray& start,
                 SumRule& rule, Ends out);

}  // namespace kernlaw::oracle::intervals
