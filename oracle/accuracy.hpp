// What a formula's enclosure could tell of some answers' cells, and how much of it they used.
#pragma once

#include <algorithm>

#include "kernlaw/tensor.hpp"

namespace kernlaw::oracle {

struct Accuracy {
  static constexpr Index whole_share = 1000;

  Index sharp = 0;
  /// Those whose interval is too wide to tell much, and those on the way to which a NaN may arise.
  Index blunt = 0;
  Index not_judged = 0;
  /// Over the `measured` cells, which are permitted an error that is small beside themselves: the share of it
  /// that the worst of them used, and the sum of their shares. These are whole numbers, so that they add up
  /// alike in any order.
  Index measured = 0;
  Index most_used = 0;
  Index total_used = 0;
  /// The fast tier's intervals that the definition worked out again.
  Index rechecked = 0;

  Index cells() const { return sharp + blunt + not_judged; }
  bool is_mostly_untold() const { return blunt + not_judged > sharp; }

  Accuracy& operator+=(const Accuracy& other) {
    sharp += other.sharp;
    blunt += other.blunt;
    not_judged += other.not_judged;
    measured += other.measured;
    most_used = std::max(most_used, other.most_used);
    total_used += other.total_used;
    rechecked += other.rechecked;
    return *this;
  }
};

}  // namespace kernlaw::oracle
