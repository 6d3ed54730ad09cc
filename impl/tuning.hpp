// Every threshold and tile size. None of them changes a result.
#pragma once

#include <cstdint>

namespace kernlaw::impl::tuning {

/// A call with fewer cells stays on the caller's thread and does not touch oneTBB.
inline constexpr std::int64_t parallel_cells = 1 << 16;
/// The most cells in a block, the unit of work that a thread takes.
inline constexpr std::int64_t block_cells = 1 << 14;
/// The width of a block that is transposed, so that it also spans many rows.
inline constexpr std::int64_t transposed_block_columns = 128;
/// The rows that a transposition finishes together: one cache line of each source column.
inline constexpr std::int64_t transposed_rows = 16;
/// Shorter rows do not pay for a loop of their own, so such a block is walked down its columns.
inline constexpr std::int64_t short_row = 4;
/// From this many cells on, the C library copies a contiguous row faster than a vector loop.
inline constexpr std::int64_t library_copy_cells = 1 << 10;
/// Arithmetic on a block with fewer cells goes cell by cell, whatever its strides.
inline constexpr std::int64_t vector_cells = 16;
/// The cells of a tile on the stack, where arithmetic makes an awkward operand contiguous.
inline constexpr std::int64_t tile_cells = 1 << 11;
/// The most levels of a build that are really split.
inline constexpr std::uint64_t split_levels = 6;

}  // namespace kernlaw::impl::tuning
