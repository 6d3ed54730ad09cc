// The numbers that an op may give besides NaN, for a fast tier that `prefers_numbers`.
#pragma once

#include "oracle/intervals/fast/simd/op_loops.hpp"

namespace kernlaw::oracle::intervals {

/// Replaces each NaN in `out` by numbers that the definition also permits there, if any are known. A NaN
/// operand may stand for numbers too, which were not found. `out` must not alias an operand.
void replace_nan_by_numbers(formulas::Op op, const std::array<Ends, 3>& operands, Index cells, Ends out);

}  // namespace kernlaw::oracle::intervals
