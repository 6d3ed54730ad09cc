// The rule for a sum in any order, on tallies, and the two ways of making those.
#pragma once

#include "oracle/enclosure/fast/fast_tier.hpp"

namespace kernlaw::oracle::enclosure {

class SumRule {
 public:
  SumRule(const Errors& errors, SumBound bound, SumKind kind, double terms)
      : errors_(errors), bound_(bound), kind_(kind), terms_(terms) {}

  bool is_exact(const Tally& tally) {
    if (tally.live == 0) return true;
    const SumError& error = error_for(tally.live);
    const double room = tally.grain * (2 / error.partial.step_at_one());
    const double larger = std::max(tally.positive, tally.negative);
    return !kind_.is_mean && tally.grain >= error.least_grain && larger <= error.partial.largest &&
           (error.is_cut ? tally.magnitude < room : larger <= room);
  }

  /// `in_order` is the float32 sum in the order of the indices, where that has been worked out.
  void apply(const Tally& tally, double& low, double& high, double in_order = NAN);

 private:
  /// Neighbouring cells mostly have as many terms, so the last answer is kept.
  const SumError& error_for(double live) {
    if (live != live_) error_ = errors_.of_sum(kind_, live, terms_);
    live_ = live;
    return error_;
  }

  const Errors& errors_;
  const SumBound bound_;
  const SumKind kind_;
  const double terms_;
  double live_ = -1;
  SumError error_;
};

/// Takes one more term into the tally.
void add_term(Tally& tally, double low, double high);

/// The largest power of two that divides the number, which is infinity for 0.
double grain_of(double number);

/// Cuts the reduction's indices into chunks of so many terms, and visits with each in the place's box.
template <class Visit>
void for_each_chunk(const formulas::Node& reduction, FastTier::Place& place, Index terms,
                    const Visit& visit) {
  Steps chunk{};
  fit_tile(place.box, reduction.reduced, terms, chunk);
  place.reducing |= reduction.reduced;
  for_each_tile(place.box, reduction.reduced, chunk, visit);
  place.reducing &= ~reduction.reduced;
}

/// One factor of a sum's terms, over those indices, as a kernel may have rounded it.
Block factor_of(FastTier& tier, const formulas::Node& sum, std::size_t which, Indices indices,
                FastTier::Place& place);

/// A sum that is a matrix product, before `finish`. `start` is over the sum's indices, or has no cells.
void matrix_product(FastTier& tier, const formulas::Node& sum, FastTier::Place& place, const Block& start,
                    SumRule& rule, Ends out);

}  // namespace kernlaw::oracle::enclosure
