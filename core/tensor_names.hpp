#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

/// What each tensor is called in messages, in the order of for_each_tensor: "x", "tape[2].grad".
std::vector<std::string> tensor_names(const Call& call);

}  // namespace kernlaw
