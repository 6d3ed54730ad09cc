// A slab's operands, and the terms of its sums, a chunk at a time.
#pragma once

#include "oracle/bit_exact/judge/fast/walk.hpp"
#include "oracle/bit_exact/judge/fast/way.hpp"

namespace kernlaw::oracle::fast {

using Operands = std::array<const Word*, 3>;

/// Calls `visit(operands, first, count)` on each chunk of the space, in row-major order.
void for_each_chunk(const Bulk& slab, const Way& way,
                    const std::function<void(const Operands&, Index, Index)>& visit);

/// Term i is left[i], or if there is a `right` their exact product.
struct Terms {
  const Word* left;
  const Word* right;
  Index count;
  /// The cells that they belong to are those of this walk, from place `first` on.
  const Walk& cells;
  Index first;
};

/// Each cell meets its terms in the documented order.
void for_each_terms(const Bulk& slab, const Way& way, const std::function<void(const Terms&)>& visit);

}  // namespace kernlaw::oracle::fast
