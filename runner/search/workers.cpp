#include "runner/search/workers.hpp"

#include <sched.h>

#include <mutex>
#include <thread>
#include <vector>

#include "runner/search/spare_blocks.hpp"

namespace kernlaw {

unsigned default_jobs() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void run_workers(unsigned count, const std::function<void(unsigned)>& work,
                 const std::function<void()>& stop) {
  std::exception_ptr first_error;
  std::mutex mutex;
  const auto guarded = [&](unsigned worker) {
    try {
      const SpareBlocks spares;
      work(worker);
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!first_error) first_error = std::current_exception();
      stop();
    }
  };
  {
    std::vector<std::jthread> threads;
    try {
      for (unsigned worker = 1; worker < count; ++worker) threads.emplace_back(guarded, worker);
    } catch (const std::exception&) {
      stop();
      throw;
    }
    guarded(0);
  }
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace kernlaw
