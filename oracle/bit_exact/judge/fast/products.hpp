// Matrix products in packed blocks and register tiles.
#pragma once

#include "oracle/bit_exact/judge/fast/eval_mode.hpp"
#include "oracle/bit_exact/judge/fast/simd/loops.hpp"

namespace kernlaw::oracle::fast {

/// Whether `bulk` is a matrix product large enough to tile. A smaller one is walked like any other sum.
bool is_tiled_product(const Bulk& bulk, const EvalMode& mode = {});

/// What is done to each cell of a factor before the multiplication.
enum class OperandTransform : std::uint8_t {
  value,
  magnitude,
  /// 1 if the cell is not zero, else 0. The product then counts the nonzero terms.
  is_nonzero,
  /// 1 if the cell is so large that the product of two such cells cannot underflow, else 0.
  is_underflow_safe,
};

inline constexpr Word least_underflow_safe = word_of(0x1p-63F);

/// Computes the slab's matrix product, adding in the documented order. Number is float or double.
template <class Number>
void multiply(const Bulk& slab, const EvalMode& mode, OperandTransform transform,
              const TileLoop<Number>& loop, std::vector<Number>& cells);

}  // namespace kernlaw::oracle::fast
