// How tight a formula's intervals were on an answer, and how much of the permitted error the answer used.
#pragma once

#include <algorithm>

#include "kernlaw/tensor.hpp"

namespace kernlaw::oracle {

struct Accuracy {
  static constexpr Index whole_share = 1000;

  /// Cells whose interval is narrow enough to catch a fault.
  Index sharp = 0;
  /// Cells whose interval is too wide to tell much, and cells that the formula permits to be NaN.
  Index blunt = 0;
  Index not_judged = 0;
  /// `measured` counts the cells whose permitted error is small beside their value. The largest and the total
  /// use of that error are in thousandths (`whole_share`), as integers add up alike in any order.
  Index measured = 0;
  Index most_used = 0;
  Index total_used = 0;
  /// How many of the fast tier's intervals were checked again in MPFR.
  Index rechecked = 0;
  /// The results of a reference whose intervals were set aside, since its float64 run lay outside them.
  Index distrusted = 0;

  Index cells() const { return sharp + blunt + not_judged; }
  bool is_mostly_blunt() const { return blunt + not_judged > sharp; }

  Accuracy& operator+=(const Accuracy& other) {
    sharp += other.sharp;
    blunt += other.blunt;
    not_judged += other.not_judged;
    measured += other.measured;
    most_used = std::max(most_used, other.most_used);
    total_used += other.total_used;
    rechecked += other.rechecked;
    distrusted += other.distrusted;
    return *this;
  }
};

}  // namespace kernlaw::oracle
