// The fast judge's inner loops, for the widest instructions that this processor has.
#pragma once

#include "core/dtype.hpp"

namespace kernlaw::oracle::fast {

/// Some places in a row. Place i is at offset + table[i], or with no table at offset + i * step.
struct Run {
  Index offset;
  Index step;
  const Index* table;
  Index length;
};

/// For each cell, what the rule for a sum in any order needs of its terms.
struct Tallies {
  double* sum;
  double* magnitude;
  /// How many are not zero.
  double* count;
  /// The largest power of two that divides them all.
  double* grain;
};

inline constexpr Index tile_rows = 6;

/// Adds to each cell of a tile its `depth` products, in order. `left` holds tile_rows numbers for each step,
/// and `right` holds `columns`.
template <class Number>
struct TileLoop {
  Index columns;
  void (*add_products)(const Number* left, const Number* right, Index depth, Number* tile, Index row_step);
};

struct Loops {
  TileLoop<float> rounded_products;
  /// Unfused on a processor that cannot fuse, which `fma` permits as well.
  TileLoop<float> fused_products;
  TileLoop<double> double_products;
  /// Adds left[i], or else left[i] * right[i] fused, to the sum at the run's place i, in order.
  void (*fold)(const Word* left, const Word* right, Run run, Word* sums);
  /// Takes terms[i] into the tallies at the run's place i.
  void (*tally)(const double* terms, Run run, Tallies tallies);
  /// Rounds each word that is not NaN to the nearest value of a 16-bit type.
  void (*round_to_half)(Word* words, Index count, const DType& half);
};

const Loops& loops();

}  // namespace kernlaw::oracle::fast
