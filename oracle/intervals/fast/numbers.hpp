// The numbers that a step may give besides NaN, for a fast tier that `prefers_numbers`.
#pragma once

#include "oracle/intervals/fast/simd/op_loops.hpp"

namespace kernlaw::oracle::intervals {

/// Where the step's loop has given NaN and the definition permits numbers too, puts some of those numbers.
/// An operand that is NaN may be NaN by the definition too, and may have numbers that were not found. `out`
/// is no operand.
void replace_nan_by_numbers(formulas::Op op, const std::array<Ends, 3>& operands, Index cells, Ends out);

}  // namespace kernlaw::oracle::intervals
