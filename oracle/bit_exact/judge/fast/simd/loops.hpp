// The fast judge's inner loops, for the widest instructions that this processor has.
#pragma once

#include "core/dtype.hpp"

namespace kernlaw::oracle::fast {

/// A run of array positions. Position i is offset + table[i], or with no table offset + i * stride.
struct Run {
  Index offset;
  Index stride;
  const Index* table;
  Index length;
};

/// Arrays with one entry for each cell: the totals over its terms that the any-order bound needs.
struct TotalsByCell {
  double* sum;
  double* magnitude;
  /// The number of nonzero terms.
  double* count;
  /// The largest power of two that divides every term.
  double* grain;
};

inline constexpr Index tile_rows = 6;

/// The micro-kernel of a matrix product: adds `depth` products to each cell of a tile, in order. For each of
/// them, `left` holds `tile_rows` numbers and `right` holds `columns`.
template <class Number>
struct TileLoop {
  Index columns;
  void (*add_products)(const Number* left, const Number* right, Index depth, Number* tile, Index row_stride);
};

struct Loops {
  TileLoop<float> rounded_products;
  /// On a processor without FMA this loop does not fuse, which the freedom `fma` also permits.
  TileLoop<float> fused_products;
  TileLoop<double> double_products;
  /// Adds left[i] to the sum at the run's position i, in order. Given `right`, fuses left[i] * right[i].
  void (*fold)(const Word* left, const Word* right, Run run, Word* sums);
  /// Adds terms[i] to the totals at the run's position i.
  void (*accumulate)(const double* terms, Run run, TotalsByCell totals);
  /// Rounds each word that is not NaN to the nearest value of a 16-bit type.
  void (*round_to_half)(Word* words, Index count, const DType& half);
};

const Loops& loops();

}  // namespace kernlaw::oracle::fast
