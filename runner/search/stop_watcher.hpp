// Ends a run that was told to stop and does not, as when it is judging a large case or a call hangs.
#pragma once

#include <functional>
#include <thread>

namespace kernlaw {

/// Watches on a thread of its own, for as long as it lives.
class StopWatcher {
 public:
  /// Calls `give_up` a moment after `is_told_to_stop` first holds. The destructor waits for that call.
  StopWatcher(std::function<bool()> is_told_to_stop, std::function<void()> give_up);

 private:
  std::jthread thread_;
};

}  // namespace kernlaw
