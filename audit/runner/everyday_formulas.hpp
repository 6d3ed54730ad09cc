// The calls that a usual test makes of a shipped formula's kernel.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

/// Contiguous random normal tensors in the shapes of a small model, with its usual scalars.
std::vector<Call> everyday_formula_calls(const Operation& operation, std::uint64_t seed, Element element);

}  // namespace kernlaw
