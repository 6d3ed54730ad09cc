// Shapes as models have them, with every axis realistic at once.
#pragma once

#include "generators/sizes/shape_space.hpp"

namespace kernlaw::gen {

/// None costs more than `most_cost`, but for a product's large result and what only max_cells asks for.
std::vector<SizeTarget> model_shapes(const ShapeSpace& space, Index most_cost, Draw& draw);

}  // namespace kernlaw::gen
