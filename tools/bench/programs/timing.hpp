#pragma once

#include <algorithm>
#include <chrono>
#include <limits>

namespace bench {

/// The shortest of the calls that fit in the budget, which are at least one.
template <class Work>
double best_seconds(const Work& work, double budget) {
  using Clock = std::chrono::steady_clock;
  double best = std::numeric_limits<double>::infinity();
  double spent = 0;
  while (spent < budget) {
    const auto start = Clock::now();
    work();
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    best = std::min(best, seconds);
    spent += seconds;
  }
  return best;
}

}  // namespace bench
