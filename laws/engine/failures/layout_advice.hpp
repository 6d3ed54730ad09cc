// Says which limit to declare, where a failure goes away on aligned or contiguous copies of its tensors.
#pragma once

#include "laws/engine/failures/counterexample.hpp"

namespace kernlaw {

/// Whether the kernel is right on a call. Nothing if it cannot be asked, as once its process has died.
using Trial = std::function<std::optional<bool>(const Call&)>;

/// Empty if there is none.
std::string layout_advice(const Counterexample& example, const Trial& passes);

}  // namespace kernlaw
