// Accepts answers that lie inside the rule for a sum in any order, from sums in hardware doubles.
#pragma once

#include "oracle/bit_exact/judge/fast/way.hpp"

namespace kernlaw::oracle::fast {

/// It keeps its memory from one slab to the next.
class AnyOrderBounds {
 public:
  /// Clears `is_open` for the cells that it accepts, and returns how many those are. `way` picks one value of
  /// each term, and with one value the rule admits no more than with them all. It must not flush, and under
  /// `fma` it must fuse if it can.
  Index settle(const Bulk& slab, const Way& way, Freedoms allowed, const Word* answer, std::uint8_t* is_open);

  /// Works out each cell's S, A and n, as `settle` does too.
  void tally(const Bulk& slab, const Way& way);
  double S(Index cell) const { return sum_[cell]; }
  double A(Index cell) const { return magnitude_[cell]; }
  double n(Index cell) const { return count_[cell]; }

 private:
  void tally_terms(const Bulk& slab, const Way& way);
  void tally_products(const Bulk& slab, const Way& way);

  std::vector<double> sum_;
  std::vector<double> magnitude_;
  std::vector<double> count_;
  std::vector<double> grain_;
};

}  // namespace kernlaw::oracle::fast
