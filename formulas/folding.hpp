// Arrays as users have them, with more or fewer leading axes than a formula names.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw::formulas {

/// Leading axes fold into the first, and a missing one is 1. A shape of many cells keeps any rank but 0.
Shape folded(Shape shape, std::size_t rank);

/// Folds each tensor of a formula's call to its rank, and gives each output's shape with the leading axes
/// that the arguments had. Throws InputError, with the cause, if the call then does not fit the formula.
std::vector<Shape> fold_arguments(Call& call);

}  // namespace kernlaw::formulas
