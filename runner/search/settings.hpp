// What a run of `kernlaw check` is asked to do.
#pragma once

#include <filesystem>

#include "laws/engine/law_run.hpp"
#include "runner/formats/formula_files.hpp"
#include "subjects/open.hpp"

namespace kernlaw {

/// Part `index` of `count`, from 1.
struct Shard {
  Index index = 1;
  Index count = 1;
};

/// The texts of --op, --axis, --set and --shape. What they mean depends on the operations that are checked.
struct Narrowing {
  std::vector<std::string> operations{};
  std::vector<std::string> axes{};
  std::vector<std::string> values{};
  std::vector<std::string> shapes{};

  bool operator==(const Narrowing&) const = default;
};

struct Settings : SearchOptions {
  std::vector<std::string> subjects{"oracle", "impl"};
  /// Globs. No `laws` means all of them.
  std::vector<std::string> laws;
  std::vector<std::string> skip;
  std::optional<Shard> shard;
  /// A folder of accepted failures, or empty.
  std::filesystem::path known;
  /// 0 is one for each core.
  unsigned jobs = 0;
  std::vector<const Operation*> required;
  Narrowing narrowing;
  FormulaChoices formulas;
  SubjectOptions subject_options;
  /// Empty if the Python package wants no files.
  std::filesystem::path out = "kernlaw-out";
  /// The folder is pytest's cache, so whatever is in it may be replaced, and no trouble with it stops a run.
  bool is_out_a_cache = false;
};

}  // namespace kernlaw
