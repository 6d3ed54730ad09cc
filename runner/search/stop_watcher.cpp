#include "runner/search/stop_watcher.hpp"

#include <condition_variable>
#include <mutex>

namespace kernlaw {

StopWatcher::StopWatcher(std::function<bool()> is_told_to_stop, std::function<void()> give_up)
    : thread_([is_told_to_stop = std::move(is_told_to_stop),
               give_up = std::move(give_up)](const std::stop_token& over) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any woken;
        const auto is_over_within = [&](int milliseconds) {
          return woken.wait_for(lock, over, std::chrono::milliseconds(milliseconds),
                                [&] { return over.stop_requested(); });
        };
        while (!is_told_to_stop()) {
          if (is_over_within(50)) return;
        }
        if (!is_over_within(250)) give_up();
      }) {}

}  // namespace kernlaw
