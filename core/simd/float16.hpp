// Runs of float16 cells to and from float32, by the processor's own instructions where it has them.
#pragma once

#include "kernlaw/tensor.hpp"

namespace kernlaw {

/// Each count is a multiple of this.
inline constexpr Index float16_run = 32;

// Those instructions change a signalling NaN, and what stands in for them elsewhere knows no infinity. So
// each gives false if it meets a cell that is not finite, or cannot help, and what it wrote is then of no
// use.
bool widen_float16_numbers(const HalfBits* bits, Index count, Word* words);
/// The words must be values of float16.
bool narrow_float16_numbers(const Word* words, Index count, HalfBits* bits);

}  // namespace kernlaw
