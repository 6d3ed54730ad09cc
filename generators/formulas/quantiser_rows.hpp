#pragma once

#include "generators/formulas/rows.hpp"

namespace kernlaw::gen {

/// Fills rows of that length, a group at a time, with what quantisers get wrong: ties, groups that are zero
/// or tiny, a largest cell that is negative, and scales at either side of a power of two.
void fill_quantiser_rows(Draw& draw, const RowStyle& style, Index length, std::span<float> cells);

}  // namespace kernlaw::gen
