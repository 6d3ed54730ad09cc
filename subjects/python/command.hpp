// The command that serves a Python module or library over the protocol.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "subjects/open.hpp"

namespace kernlaw {

/// The first python3 on PATH that has these packages. It looks for them without importing them.
std::optional<std::string> python_with(const std::vector<std::string>& packages);

/// What the Python host needs to know of each operation, as JSON.
std::string operation_table(const SubjectOptions& options);

/// The arguments for a library of python_libraries() or a `FILE.py`; nothing for other names.
/// Throws InputError if the file or the interpreter is missing.
std::optional<std::vector<std::string>> python_command(const std::string& name,
                                                       const SubjectOptions& options);

}  // namespace kernlaw
