// How slow a subject is on a law's sized cases, and so which of them it should be spared.
#pragma once

#include <chrono>
#include <mutex>

#include "generators/sizes/size_plan.hpp"

namespace kernlaw {

/// Any thread may use it. The planned cases must outlive it.
class SizePace {
 public:
  SizePace(const gen::Geometry& geometry, std::chrono::duration<double> timeout)
      : geometry_(geometry), timeout_(timeout.count()) {}

  bool is_too_slow(const gen::PlannedCase& planned) const;
  /// `may_have_compiled` says that the time is only an upper bound on the kernel's own.
  void note(const gen::PlannedCase& planned, double seconds, bool may_have_compiled);

 private:
  struct Timed {
    const gen::Extents* extents;
    double cells;
    double steps;
    double seconds;
  };
  Timed measured(const gen::PlannedCase& planned, double seconds) const;

  const gen::Geometry& geometry_;
  const double timeout_;
  mutable std::mutex mutex_;
  std::vector<Timed> timed_;
  /// The seconds beyond those that a plain loop in C would take on a busy machine.
  double excess_ = 0;
};

}  // namespace kernlaw
