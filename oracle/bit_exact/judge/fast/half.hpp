// Conversions between the fast judge's float32 cells and the values of a 16-bit type.
#pragma once

#include "core/dtype.hpp"

namespace kernlaw::oracle::fast {

/// Rounds each word to the type, to nearest. A NaN stays as it is. In float32 it does nothing.
void round_cells(Word* cells, Index count, Element element);

/// Undoes a rounding to 16 bits: among the float32 words that round to `answer`, returns the nearest to
/// `target`, give or take one. In float32, or if either is NaN, returns `answer`.
Word unrounded_near(Word answer, double target, Element element);

}  // namespace kernlaw::oracle::fast
