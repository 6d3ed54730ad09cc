// The run-time switch that scripts/mutate puts at each sampled site of its copy of impl/.
#pragma once

#include <array>
#include <atomic>

namespace kernlaw::mutation {

inline constexpr int most_mutants = 4096;

inline int active = -1;
inline std::array<std::atomic<bool>, most_mutants> reached{};

inline bool is_on(int mutant) {
  // Read first, or threads would fight over the cache line.
  if (!reached[mutant].load(std::memory_order_relaxed))
    reached[mutant].store(true, std::memory_order_relaxed);
  return mutant == active;
}

}  // namespace kernlaw::mutation
