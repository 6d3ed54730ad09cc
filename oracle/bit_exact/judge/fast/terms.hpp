// A slab's operands, and the terms of its sums, a chunk at a time.
#pragma once

#include "oracle/bit_exact/judge/fast/eval_mode.hpp"
#include "oracle/bit_exact/judge/fast/walk.hpp"

namespace kernlaw::oracle::fast {

using Operands = std::array<const Word*, 3>;

/// Calls `visit(operands, first, count)` on each chunk of the iteration space, in row-major order.
void for_each_chunk(const Bulk& slab, const EvalMode& mode,
                    const std::function<void(const Operands&, Index, Index)>& visit);

/// Consecutive terms of a slab's sums. Term i is left[i], or the exact left[i] * right[i] if `right` is set.
struct TermChunk {
  const Word* left;
  const Word* right;
  Index count;
  /// Term i belongs to the cell at position first + i of this walk.
  const Walk& cells;
  Index first;
};

/// Visits all the terms of the slab's sums, so that each cell gets its own in the documented order.
void for_each_term_chunk(const Bulk& slab, const EvalMode& mode,
                         const std::function<void(const TermChunk&)>& visit);

}  // namespace kernlaw::oracle::fast
