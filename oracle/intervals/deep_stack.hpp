#pragma once

#include <future>

namespace kernlaw::oracle::intervals {

/// Calls the function, on a new thread's stack if the recursion has used 1 MiB of this one. Both tiers
/// recurse from a definition into those that it reads, and a chain of them may be 100,000 long.
template <class Function>
auto with_enough_stack(const Function& function) {
  thread_local std::uintptr_t top = 0;
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  top = std::max(top, here);
  return top - here < (1U << 20) ? function() : std::async(std::launch::async, function).get();
}

}  // namespace kernlaw::oracle::intervals
