#pragma once

#include "subjects/open.hpp"

namespace kernlaw {

/// Starts gdb on the subject's own process, set up so that `run` makes these calls. Returns when gdb ends.
void run_under_gdb(const std::string& subject, const SubjectOptions& options, const std::vector<Call>& calls,
                   const std::vector<std::string>& gdb_arguments);

}  // namespace kernlaw
