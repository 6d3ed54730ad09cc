// Whether a large tensor fits in this machine's memory.
#pragma once

#include "core/operations.hpp"

namespace kernlaw {

/// About what a cell costs in all: as a value, in a subject's buffer, and in the copies that judge it.
inline constexpr Index bytes_for_a_cell = 16;
/// A cell that repeats another lies only in the buffer, and in the kernel's own copies.
inline constexpr Index bytes_for_a_repeated_cell = 6;
/// A reference also keeps its steps, and is run in float64. A softmax takes 115, and a weight 58.
inline constexpr Index bytes_for_a_cell_of_a_reference = 128;

/// At most cell_limit, by the memory that is free now. Any machine is taken to have 4 GiB.
Index cells_that_fit(Index bytes_each = bytes_for_a_cell);

/// Throws InputError, which says how many cells would fit, if these do not.
void require_room(Index cells, std::string_view what, Index bytes_each = bytes_for_a_cell);

}  // namespace kernlaw
