// Accepts sums that lie inside the error bound for any order of addition, working in hardware doubles.
#pragma once

#include "oracle/bit_exact/judge/fast/eval_mode.hpp"

namespace kernlaw::oracle::fast {

/// One object serves slab after slab, so that its arrays are reused.
class AnyOrderBounds {
 public:
  /// Clears `is_open` for the cells that it accepts, and counts them. `mode` fixes one value for each term,
  /// which only narrows what the rule admits. `mode` must not flush, and under `fma` must fuse if it can.
  Index settle(const Bulk& slab, const EvalMode& mode, Freedoms allowed, const Word* answer,
               std::uint8_t* is_open);

  /// Computes each cell's sum S, total magnitude A and count n of nonzero terms. `settle` calls this too.
  void accumulate(const Bulk& slab, const EvalMode& mode);
  double S(Index cell) const { return sum_[cell]; }
  double A(Index cell) const { return magnitude_[cell]; }
  double n(Index cell) const { return count_[cell]; }

 private:
  void accumulate_terms(const Bulk& slab, const EvalMode& mode);
  void accumulate_products(const Bulk& slab, const EvalMode& mode);

  std::vector<double> sum_;
  std::vector<double> magnitude_;
  std::vector<double> count_;
  std::vector<double> grain_;
};

}  // namespace kernlaw::oracle::fast
