#include "runner/search/interrupt.hpp"

#include <atomic>
#include <csignal>
#include <ctime>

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

}  // namespace kernlaw
