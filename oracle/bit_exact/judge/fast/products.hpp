// Matrix products in packed blocks and register tiles.
#pragma once

#include "oracle/bit_exact/judge/fast/simd/loops.hpp"
#include "oracle/bit_exact/judge/fast/way.hpp"

namespace kernlaw::oracle::fast {

/// Whether it is a matrix product with sides that are worth a tile. Others are walked like any sum.
bool is_tiled_product(const Bulk& bulk, const Way& way = {});

/// What enters the product for each word of a factor.
enum class Entering : std::uint8_t {
  value,
  magnitude,
  /// 1 or 0.
  is_nonzero,
  /// 1 if it is so large that its product with another such cannot underflow.
  is_sizeable,
};

inline constexpr Word least_sizeable = word_of(0x1p-63F);

/// Sets the slab's cells. Each adds its products in the documented order. Number is float or double.
template <class Number>
void multiply(const Bulk& slab, const Way& way, Entering entering, const TileLoop<Number>& loop,
              std::vector<Number>& cells);

}  // namespace kernlaw::oracle::fast
