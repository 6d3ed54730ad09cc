// What an operation's limits leave to be checked.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

/// Whether the limits admit no substantial call. Throws InputError if they admit no valid call at all.
bool is_confined(const Operation& operation, const Limits& limits, Element dtype);

}  // namespace kernlaw
