// How a matrix product is cut up, for the registers of a SIMD target and the caches of this machine.
#pragma once

#include <optional>

#include "impl/simd/block.hpp"

namespace kernlaw::impl {

/// In bytes, for data, of one core.
struct Caches {
  std::int64_t first;
  std::int64_t second;
};

ProductTiling tiling_for(const Registers& registers, const Caches& caches);

/// The same for this machine's caches, unless a tiling is forced.
ProductTiling product_tiling(const Registers& registers);

/// Lets a test run another machine's tiling on any target. No product may be running.
void force_product_tiling(const std::optional<ProductTiling>& tiling);

}  // namespace kernlaw::impl
