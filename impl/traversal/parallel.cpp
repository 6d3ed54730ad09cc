#include "impl/traversal/parallel.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <mutex>

#include "kernlaw/impl.hpp"

namespace kernlaw::impl {
namespace {

/// oneTBB gives this many on any machine.
constexpr int max_threads = 256;

int cores() {
  static const int count = tbb::info::default_concurrency();
  return count;
}

class Pool {
 public:
  explicit Pool(int size) : arena_(size) {
    // The limit holds for the whole process, so it is only ever raised.
    if (size > cores()) limit_.emplace(tbb::global_control::max_allowed_parallelism, size);
    arena_.initialize();
  }
  tbb::task_arena& arena() { return arena_; }

 private:
  std::optional<tbb::global_control> limit_;
  tbb::task_arena arena_;
};

std::atomic<int> requested_threads = 0;
std::mutex pool_mutex;

/// Made by the first large call. A call in flight keeps its own pool alive across set_threads.
std::shared_ptr<Pool>& current_pool() {
  // Never destroyed: a forked child would wait at its exit for threads that it does not have.
  static auto* const pool = new std::shared_ptr<Pool>;
  return *pool;
}

std::shared_ptr<Pool> share_pool() {
  const std::scoped_lock lock(pool_mutex);
  if (!current_pool()) current_pool() = std::make_shared<Pool>(threads());
  return current_pool();
}

}  // namespace

void set_threads(int count) {
  if (count < 0 || count > max_threads) {
    throw InputError("the number of threads must be from 0 to " + std::to_string(max_threads) + ", not " +
                     std::to_string(count));
  }
  const std::scoped_lock lock(pool_mutex);
  if (requested_threads.exchange(count) != count) current_pool().reset();
}

int threads() {
  const int count = requested_threads;
  return count == 0 ? cores() : count;
}

std::int64_t threads_for(std::int64_t cells) { return cells < tuning::parallel_cells ? 1 : threads(); }

void run_on_pool(std::int64_t count, const std::function<void(std::int64_t, std::int64_t)>& body) {
  if (threads() == 1) return body(0, count);
  using Range = tbb::blocked_range<std::int64_t>;
  share_pool()->arena().execute([&] {
    tbb::parallel_for(
        Range(0, count),
        [&](const Range& range) {
          // Workers are shared with the rest of the process, which may have left any mode in them.
          const DefaultFloatMode mode;
          body(range.begin(), range.end());
        },
        tbb::static_partitioner());
  });
}

}  // namespace kernlaw::impl
