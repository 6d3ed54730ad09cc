// "The usual error" of docs/verdicts.md. It never rejects a cell, so doubles are enough.
#pragma once

#include "oracle/bit_exact/judge/fast/bounds.hpp"

namespace kernlaw::oracle::fast {

/// Adds to `found` the cells that are beyond the usual error in every mode. `bounds` must hold the totals of
/// the first mode. The slab starts at cell `first`.
void add_unusual_cells(const Bulk& slab, Index first, const Word* answer, const std::vector<EvalMode>& modes,
                       Freedoms allowed, AnyOrderBounds& bounds, UnusualCells& found);

}  // namespace kernlaw::oracle::fast
