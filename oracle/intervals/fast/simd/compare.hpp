// The SIMD loop that compares an answer's cells with their intervals.
#pragma once

#include "oracle/accuracy.hpp"
#include "oracle/intervals/fast/simd/op_loops.hpp"

namespace kernlaw::oracle::intervals {

inline constexpr Index most_compared_cells = 64;

struct ComparedCells {
  /// Bit masks of the cells: the answer is outside the interval; the interval is NaN; the interval is wider
  /// than an eighth of its midpoint's magnitude.
  std::uint64_t outside = 0;
  std::uint64_t may_be_nan = 0;
  std::uint64_t wide = 0;
  /// The cells that are off by more than `threshold` times the permitted error.
  std::uint64_t far_outside = 0;
  /// Only `measured`, `most_used` and `total_used` are set.
  Accuracy accuracy{};
  /// The number of finite intervals, and the sum of the squares of their least magnitudes.
  Index finite = 0;
  double squares = 0;
};

/// `stored` is `exact` rounded to the answer's dtype. `answer` needs `lane_padding` spare cells at its end.
ComparedCells compare_cells(Ends exact, Ends stored, const double* answer, Index cells,
                            const FloatFormat& type, double threshold);

}  // namespace kernlaw::oracle::intervals
