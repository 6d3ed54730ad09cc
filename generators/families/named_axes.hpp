// Cases that follow from a signature alone.
#pragma once

#include "generators/draw/family.hpp"

namespace kernlaw::gen {

/// Throws InputError unless each parameter is a tensor with named axes, an integer, a flag or a scalar.
void require_drawable(const Signature& signature);

/// Calls that fit a drawable signature.
Family signature_calls(const Operation& operation);

}  // namespace kernlaw::gen
