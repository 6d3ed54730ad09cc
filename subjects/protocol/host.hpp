// The subject's end of the protocol.
#pragma once

#include <memory>

#include "kernlaw/call.hpp"

namespace kernlaw {

/// Serves the subject that `open` gives on the standard streams, until standard input ends. From before
/// `open` is called, standard input is empty and standard output goes to standard error.
/// False if `open` threw InputError, whose message is then the greeting.
bool serve(const std::function<std::unique_ptr<Subject>()>& open);

}  // namespace kernlaw
