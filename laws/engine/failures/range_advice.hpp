// A range of inputs within which a kernel passes, for one that gives NaN or infinity on huge values.
#pragma once

#include "laws/engine/failures/counterexample.hpp"

namespace kernlaw {

/// The largest finite magnitude among the cells of the call's tensors, positions aside.
float largest_magnitude(const Call& call);

/// The call with every finite cell clamped to that magnitude.
Call clamped(Call call, float most);

/// A sentence that names a range, or nothing. `passes` runs cases that are clamped to a magnitude.
std::string range_advice(const Counterexample& example, const std::function<bool(float)>& passes);

}  // namespace kernlaw
