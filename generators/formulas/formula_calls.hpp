#pragma once

#include "generators/draw/family.hpp"
#include "generators/formulas/values.hpp"

namespace kernlaw::gen {

/// Valid calls of a formula's operation.
Family formula_calls(const Operation& operation, Inputs inputs = Inputs::of_every_kind);

/// The classes of input that these calls reach, unless the formula's rules on sizes prevent it.
Traits formula_traits(const Operation& operation);

}  // namespace kernlaw::gen
