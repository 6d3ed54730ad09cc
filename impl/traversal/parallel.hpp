// The one door to oneTBB.
#pragma once

#include <cstdint>
#include <functional>

#include "impl/traversal/float_mode.hpp"
#include "impl/tuning.hpp"

namespace kernlaw::impl {

void run_on_pool(std::int64_t count, const std::function<void(std::int64_t, std::int64_t)>& body);

/// The threads that a job of so many cells may use.
std::int64_t threads_for(std::int64_t cells);

/// The size of each part, a multiple of `unit`, when `count` things are cut into at most `parts`.
constexpr std::int64_t share_of(std::int64_t count, std::int64_t parts, std::int64_t unit) {
  return ((count - 1) / (parts * unit) + 1) * unit;
}

/// Calls body(begin, end), in the default floating-point mode, on ranges that together cover [0, count).
/// `cells` is the size of the whole job, which decides whether threads are worth their cost.
template <class Body>
void for_each_range(std::int64_t count, std::int64_t cells, const Body& body) {
  const DefaultFloatMode mode;
  if (cells < tuning::parallel_cells || count < 2) return body(0, count);
  run_on_pool(count, std::cref(body));
}

}  // namespace kernlaw::impl
