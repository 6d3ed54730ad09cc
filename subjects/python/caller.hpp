// The subject of kernlaw.check: a function in the Python process that started this one.
#pragma once

#include "subjects/open.hpp"

namespace kernlaw {

/// There can be only one, and it cannot be restarted. If a call ends the caller, this process is interrupted,
/// and prints to the caller's terminal from then on. Throws InputError if it does not start.
std::unique_ptr<Subject> open_caller(const SubjectOptions& options);

}  // namespace kernlaw
