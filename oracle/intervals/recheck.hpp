// Checks a sample of the fast tier's intervals against the definition in MPFR.
#pragma once

#include "oracle/intervals/screening.hpp"

namespace kernlaw::oracle::intervals {

/// Rechecks `sample`, and one cell of each definition that it depends on, within a small budget. Returns the
/// number of cells rechecked. Throws std::logic_error if a fast interval is not inside the definition's,
/// which may take `most_ops` ops to confirm that.
Index recheck(const Call& call, const formulas::Sizes& sizes, FastTier& fast, const FastCell& sample,
              std::uint64_t seed, Index most_ops = UINT64_MAX);

}  // namespace kernlaw::oracle::intervals
