#pragma once

#include "formulas/sizes.hpp"
#include "generators/draw/draw.hpp"
#include "generators/formulas/landmarks.hpp"

namespace kernlaw::gen {

/// Ordinary inputs are dense, finite and normal.
enum class Inputs : std::uint8_t { of_every_kind, ordinary };

/// Gives a call of those sizes its scalars and its cells. Unless they are ordinary, the draw's palette says
/// in what manner.
void draw_values(Draw& draw, const Landmarks& landmarks, const formulas::Sizes& sizes, Call& call,
                 Inputs inputs);

}  // namespace kernlaw::gen
