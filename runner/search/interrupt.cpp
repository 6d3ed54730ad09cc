#include "runner/search/interrupt.hpp"

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <ctime>
#include <mutex>

namespace kernlaw {
namespace {

std::atomic<std::time_t> first_signal = 0;

void on_signal(int number) {
  const std::time_t now = std::time(nullptr);
  std::time_t first = 0;
  // Tools such as `timeout` signal both the process and its group, and that is still one request.
  if (first_signal.compare_exchange_strong(first, now) || now - first < 2) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void catch_interrupts() {
  std::signal(SIGINT, on_signal);
  std::signal(SIGTERM, on_signal);
  // Under nohup the run goes on.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) std::signal(SIGHUP, on_signal);
}

bool interrupted() { return first_signal.load(std::memory_order_relaxed) != 0; }

std::jthread watch_for_stop(std::function<bool()> is_told_to_stop, std::function<void()> give_up) {
  return std::jthread([=](const std::stop_token& over) {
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
  });
}

}  // namespace kernlaw
