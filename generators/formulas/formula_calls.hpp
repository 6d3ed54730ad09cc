#pragma once

#include "generators/draw/family.hpp"

namespace kernlaw::gen {

/// Valid calls of a formula's operation.
Family formula_calls(const Operation& operation);

/// The classes of input that these calls reach, unless the formula's rules on sizes prevent it.
Traits formula_traits(const Operation& operation);

}  // namespace kernlaw::gen
