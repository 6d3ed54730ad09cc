// The vector loop that holds an answer's cells against their intervals.
#pragma once

#include "oracle/accuracy.hpp"
#include "oracle/intervals/fast/simd/op_loops.hpp"

namespace kernlaw::oracle::intervals {

inline constexpr Index most_compared_cells = 64;

struct ComparedCells {
  /// A bit for each cell: whether it is outside its interval, whether that may be NaN, and whether that is
  /// wider than an eighth of its middle.
  std::uint64_t outside = 0;
  std::uint64_t may_be_nan = 0;
  std::uint64_t wide = 0;
  /// Those outside by more than `threshold` times the permitted error.
  std::uint64_t far_outside = 0;
  /// Only the shares of the permitted error.
  Accuracy accuracy{};
  /// Of the cells whose intervals are finite: their number, and the sum of the least squares that they can
  /// have.
  Index finite = 0;
  double squares = 0;
};

/// `stored` are the ends of `exact` in the answer's type. `answer` has `lane_padding` cells to spare.
ComparedCells compare_cells(Ends exact, Ends stored, const double* answer, Index cells,
                            const FloatFormat& type, double threshold);

}  // namespace kernlaw::oracle::intervals
