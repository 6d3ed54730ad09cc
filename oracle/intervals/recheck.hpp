// The definition's check on the fast tier, for a sample of the intervals that it accepts answers with.
#pragma once

#include "oracle/intervals/screening.hpp"

namespace kernlaw::oracle::intervals {

/// Rechecks the sample, and one cell of each definition behind it, as far as a small share of the call's time
/// goes. Gives how many it rechecked. Throws std::logic_error if one is not inside the definition's interval.
Index recheck(const Call& call, const formulas::Sizes& sizes, FastTier& fast, const FastCell& sample,
              std::uint64_t seed);

}  // namespace kernlaw::oracle::intervals
