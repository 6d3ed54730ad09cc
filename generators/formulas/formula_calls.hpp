#pragma once

#include "generators/draw/family.hpp"

namespace kernlaw::gen {

/// Valid calls of a formula's operation.
Family formula_calls(const Operation& operation);

/// The classes of input that those reach, unless its rules on sizes keep them from it.
Traits formula_traits(const Operation& operation);

}  // namespace kernlaw::gen
