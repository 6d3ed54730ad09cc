// Every threshold and tile size. None of them changes a result: see tests/laws/spec/tuned_calls.hpp.
#pragma once

#include <cstdint>

namespace kernlaw::impl::tuning {

/// A call with fewer cells stays on the caller's thread and does not touch oneTBB.
inline constexpr std::int64_t parallel_cells = 3 << 14;
/// The most cells in a block, the unit of work that a thread takes.
inline constexpr std::int64_t block_cells = 1 << 14;
/// The width of a block that is transposed, so that it also spans many rows.
inline constexpr std::int64_t transposed_block_columns = 128;
/// The rows that a transposition finishes together: one cache line of each source column. In a 16-bit
/// type there are twice as many.
inline constexpr std::int64_t transposed_rows = 16;
/// Shorter rows do not pay for a loop of their own, so such a block is walked down its columns.
inline constexpr std::int64_t short_row = 4;
/// From this many cells on, the C library copies a contiguous row faster than a vector loop.
inline constexpr std::int64_t library_copy_cells = 1 << 13;
/// Arithmetic on a block with fewer cells goes cell by cell, whatever its strides.
inline constexpr std::int64_t vector_cells = 16;
/// The cells of a tile on the stack, where arithmetic makes an awkward operand contiguous.
inline constexpr std::int64_t tile_cells = 1 << 11;
/// From this many cells on, a result that is not also read is written past the caches.
inline constexpr std::int64_t uncached_cells = 1 << 22;
/// Shorter rows hold too few whole cache lines for that.
inline constexpr std::int64_t uncached_row = 64;
/// The rows and the columns that such a transposition gathers on the stack before it writes them.
inline constexpr std::int64_t staged_side = 128;
/// The cells that pass through several kernels in turn while they are in a near cache.
inline constexpr std::int64_t reread_cells = 1 << 15;
/// The fewest consecutive cells of dz that a thread takes when it serves both gradients in one pass.
inline constexpr std::int64_t shared_run = 512;
/// A result whose rows have several sources is written row by row, given so many cells in a row and so many
/// rows for each thread.
inline constexpr std::int64_t joined_row = 32;
inline constexpr std::int64_t joined_rows = 4;
/// The cells that a scatter of step 2 copies before it clears the gaps between them.
inline constexpr std::int64_t spread_cells = 1 << 10;
/// The most levels of a build that are really split.
inline constexpr std::uint64_t split_levels = 6;

/// The most sums that a thread advances together. They stay in the nearest cache while rows stream past.
inline constexpr std::int64_t folded_columns = 1 << 12;
/// The fewest rows that are added to sums in registers before those are stored.
inline constexpr std::int64_t folded_rows = 8;
/// Threads share sums in these units, and a tile holds a multiple of them.
inline constexpr std::int64_t transposed_sums = 16;
/// The sums that advance together where the terms of each are contiguous. More streams than this read slower.
inline constexpr std::int64_t interleaved_sums = 8;
/// Both gradients are served cell by cell if rows have at least this many.
inline constexpr std::int64_t paired_row = 32;
/// An axis of sums this long is worth vectors, so memory order decides between such axes.
inline constexpr std::int64_t vector_sums = 8;
/// The planes whose ranges the bias gradient sums together, and the most channels that they are of.
inline constexpr std::int64_t bias_planes = 64;
inline constexpr std::int64_t bias_channels = 16;
/// The most ranges of one plane that it sums together.
inline constexpr std::int64_t bias_ranges = 64;

/// This many multiply-adds count as one cell towards parallel_cells.
inline constexpr std::int64_t products_per_cell = 8;
/// Matrices of the result with fewer cells are folded, with lanes across the batch.
inline constexpr std::int64_t folded_product_cells = 4;
/// A result with fewer columns is computed transposed, if that makes it wider.
inline constexpr std::int64_t narrow_product = 8;
/// Threads share the rows or columns of one product in these units.
inline constexpr std::int64_t product_share = 16;
/// A product of less depth is bound by its stores: nothing is fetched ahead, and threads take whole rows if
/// each gets this many.
inline constexpr std::int64_t shallow_product = 64;
/// The rows of a register tile. With two vectors in each, it fills the 16 registers of AVX2.
inline constexpr std::int64_t product_tile_rows = 6;
/// The same for the 32 registers of AVX-512 and Arm. Such a tile reads the right factor half as often.
inline constexpr std::int64_t tall_tile_rows = 12;
/// Bounds on the rows and the columns of the right factor that are packed at a time. The caches decide.
inline constexpr std::int64_t least_packed_side = 64;
inline constexpr std::int64_t most_packed_depth = 256;
inline constexpr std::int64_t most_packed_columns = 1024;
/// The rows that are read side by side while it is packed.
inline constexpr std::int64_t packed_band = 8;
/// A right factor that spans at most this many cells is read in place.
inline constexpr std::int64_t unpacked_cells = 1 << 12;
/// So is one whose left factor has at most this many rows.
inline constexpr std::int64_t unpacked_rows = 12;
/// The rows of a large right factor that are streamed side by side.
inline constexpr std::int64_t streamed_depth = 16;
/// How far they are streamed before the next rows.
inline constexpr std::int64_t streamed_columns = 1 << 11;
/// A left factor whose columns are this far apart is packed, if the result has reused_columns.
inline constexpr std::int64_t far_stride = 128;
inline constexpr std::int64_t reused_columns = 64;
/// With this many columns, a product that is not shallow packs any left factor, and may have tall tiles.
inline constexpr std::int64_t wide_product = 128;
/// The most rows and columns of a 16-bit product whose sums are held in float32 together. Each such band of
/// rows widens the right factor again.
inline constexpr std::int64_t widened_rows = 264;
inline constexpr std::int64_t widened_columns = 256;

}  // namespace kernlaw::impl::tuning
