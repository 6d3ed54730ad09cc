// How one large call shares its work among the cores. A check has a worker on each core already, so only the
// judge of a single call does.
#pragma once

#include <functional>

#include "kernlaw/tensor.hpp"

namespace kernlaw::oracle {

/// While one exists, the verdicts of its thread may use every core.
class UsingEveryCore {
 public:
  /// By default, as many as the process may run on.
  explicit UsingEveryCore(Index cores = 0);
  UsingEveryCore(const UsingEveryCore&) = delete;
  UsingEveryCore& operator=(const UsingEveryCore&) = delete;
  ~UsingEveryCore();

 private:
  Index before_;
};

/// Into how many parts this thread should cut work of so many steps.
Index parts_for(double steps);

/// Runs each part under a DefaultFloatMode. If several throw, the caller gets the first one's error.
void run_parts(Index count, const std::function<void(Index part)>& work);

}  // namespace kernlaw::oracle
