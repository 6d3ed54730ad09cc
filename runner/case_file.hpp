// A failing case as it is stored: concrete words and layouts, so that it outlives the generators.
#pragma once

#include <filesystem>

#include "laws/law.hpp"

namespace kernlaw {

struct Counterexample {
  const Law* law = nullptr;
  std::string subject;
  Call input;
  /// Calls that must come first, for a subject that keeps state.
  std::vector<Call> before;
  Failure failure;
  /// The freedoms under which it failed, and the further ones under which the law passes, if any.
  Freedoms allowed = freedom::none;
  Freedoms explained_by = freedom::none;
  /// The classes of input that all the failures of its kind had in common.
  std::vector<std::string> classes;
};

/// The size of the largest tensor among the input's arguments and results.
Index cells_of(const Call& input);

std::string case_file_text(const Counterexample& example);
/// Both throw InputError with the cause.
Counterexample parse_case_file(std::string_view text);
Counterexample read_case_file(const std::filesystem::path& path);

}  // namespace kernlaw
