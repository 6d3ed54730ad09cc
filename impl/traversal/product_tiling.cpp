#include "impl/traversal/product_tiling.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "impl/tuning.hpp"

namespace kernlaw::impl {
namespace {

std::optional<ProductTiling> forced_tiling;

Caches caches_of_this_machine() {
  // Where the C library does not tell, sizes that nearly every processor has.
  Caches caches{32 << 10, 512 << 10};
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (const long bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0) caches.first = bytes;
  if (const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) caches.second = bytes;
#endif
  return caches;
}

/// The most lines of so many cells that fit, as a power of two.
std::int64_t lines_in(std::int64_t bytes, std::int64_t cells) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes / cells) / sizeof(float)));
}

}  // namespace

ProductTiling tiling_for(const Registers& registers, const Caches& caches) {
  // A row of a tile is two vectors. The factors and a product take four more.
  const bool tall = registers.count >= 2 * tuning::tall_tile_rows + 4;
  const std::int64_t rows = tall ? tuning::tall_tile_rows : tuning::product_tile_rows;
  // A tile's rows of the left factor stay in the first cache while a strip of the right one passes through.
  const std::int64_t depth = std::clamp(lines_in(caches.first, rows + 2 * registers.lanes),
                                        tuning::least_packed_side, tuning::most_packed_depth);
  // The packed part of the right factor leaves half the second cache to the rest.
  const std::int64_t columns =
      std::clamp(lines_in(caches.second / 2, depth), tuning::least_packed_side, tuning::most_packed_columns);
  return {tall, depth, columns};
}

ProductTiling product_tiling(const Registers& registers) {
  static const Caches caches = caches_of_this_machine();
  return forced_tiling ? *forced_tiling : tiling_for(registers, caches);
}

void force_product_tiling(const std::optional<ProductTiling>& tiling) { forced_tiling = tiling; }

}  // namespace kernlaw::impl
