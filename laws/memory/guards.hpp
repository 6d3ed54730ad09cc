// The marked cells of a buffer: guards around tensors, and poison in results.
#pragma once

#include "laws/memory/buffer_plan.hpp"

namespace kernlaw {

/// Fills the ranges of the buffer at `base` with guards.
void fill_guards(const BufferPlan& plan, std::byte* base, std::span<const CellRange> ranges);

void fill_poison(const BufferPlan& plan, std::byte* base, const Position& position, const View& result);

/// A narrow cell that still holds its poison becomes poison_word, by which the judge knows it. A narrow float
/// has so few NaNs that an input may hold that one too, and then the cell may be a copy of the input's.
void mark_unwritten(const Call& call, Tensor& result);

}  // namespace kernlaw
