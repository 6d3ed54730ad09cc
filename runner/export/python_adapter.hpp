#pragma once

#include "runner/export/export.hpp"

namespace kernlaw::commands {

/// The code with which kernlaw calls the case's subject, if that is a library that it knows by name.
std::optional<std::string> adapter_of(const Reproducer& reproducer);

}  // namespace kernlaw::commands
