#pragma once

#include "subjects/open.hpp"

namespace kernlaw {

/// Runs a program that speaks the protocol, and runs it afresh after it crashes or hangs.
/// Throws InputError, with the cause and what the program printed, if it does not start.
std::unique_ptr<Subject> start_process(std::vector<std::string> argv, const SubjectOptions& options);

/// The operations that the program offers, in the order by which requests name them.
std::vector<const Operation*> greeted_operations(std::vector<std::string> argv,
                                                 const SubjectOptions& options);

}  // namespace kernlaw
