#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw::oracle {

/// Answers as a subject would: each tensor is written in place if it fits there, and else to its result.
Reply reply_with(const Outcome& outcome, const Invocation& invocation);

}  // namespace kernlaw::oracle
