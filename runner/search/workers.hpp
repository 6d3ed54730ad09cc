#pragma once

#include <functional>

namespace kernlaw {

/// One for each core that this process may use.
unsigned default_jobs();

/// Runs work(worker) on that many threads. `stop` is called as soon as one throws, and the first exception
/// is thrown again once all have ended.
void run_workers(unsigned count, const std::function<void(unsigned worker)>& work,
                 const std::function<void()>& stop);

}  // namespace kernlaw
