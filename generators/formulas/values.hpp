#pragma once

#include "formulas/sizes.hpp"
#include "generators/draw/draw.hpp"
#include "generators/formulas/landmarks.hpp"

namespace kernlaw::gen {

/// Gives a call of those sizes its scalars and its cells. The draw's palette says in what manner.
void draw_values(Draw& draw, const Landmarks& landmarks, const formulas::Sizes& sizes, Call& call);

}  // namespace kernlaw::gen
