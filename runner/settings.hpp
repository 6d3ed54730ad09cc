// What a run of `kernlaw check` is asked to do.
#pragma once

#include <filesystem>

#include "core/operations.hpp"
#include "kernlaw/oracle.hpp"
#include "subjects/open.hpp"

namespace kernlaw {

inline constexpr std::uint64_t default_seed = 1;
/// A run of fewer cases for each law cannot be blamed for missing a class of input.
inline constexpr Index full_run_cases = 1000;

/// Part `index` of `count`, from 1.
struct Shard {
  Index index = 1;
  Index count = 1;
};

struct Settings {
  std::vector<std::string> subjects{"oracle", "impl"};
  /// Globs. No `laws` means all of them.
  std::vector<std::string> laws;
  std::vector<std::string> skip;
  Freedoms allowed = freedom::none;
  std::uint64_t seed = default_seed;
  /// For each law. If absent, the subject's default.
  std::optional<Index> cases;
  /// Search for this long instead.
  std::optional<std::chrono::milliseconds> time;
  /// Also enumerate whatever can be.
  bool exhaustive = false;
  std::optional<Shard> shard;
  /// A folder of accepted failures, or empty.
  std::filesystem::path known;
  /// 0 is one for each core.
  unsigned jobs = 0;
  Index max_cells = kernlaw::max_cells;
  std::vector<const Operation*> required;
  SubjectOptions subject_options;
  std::filesystem::path out = "kernlaw-out";
};

}  // namespace kernlaw
