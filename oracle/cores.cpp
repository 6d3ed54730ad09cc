#include "oracle/cores.hpp"

#include <tbb/info.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <utility>

#include "oracle/bit_exact/judge/fast/hardware.hpp"

namespace kernlaw::oracle {
namespace {

/// A smaller part would take under a millisecond, and not pay for its thread.
constexpr double least_steps_in_a_part = 1 << 19;
thread_local Index usable_cores = 1;

}  // namespace

UsingEveryCore::UsingEveryCore(Index cores)
    : before_(std::exchange(usable_cores, cores != 0 ? cores : tbb::info::default_concurrency())) {}

UsingEveryCore::~UsingEveryCore() { usable_cores = before_; }

Index parts_for(double steps) {
  return static_cast<Index>(
      std::clamp(steps / least_steps_in_a_part, 1.0, static_cast<double>(usable_cores)));
}

void run_parts(Index count, const std::function<void(Index)>& work) {
  std::vector<std::exception_ptr> errors(count);
  tbb::parallel_for(Index{0}, count, [&](Index part) {
    const fast::DefaultFloatMode float_mode;
    const UsingEveryCore only_its_own(1);
    try {
      work(part);
    } catch (...) {
      errors[part] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace kernlaw::oracle
