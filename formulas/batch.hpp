#pragma once

#include "formulas/program.hpp"

namespace kernlaw::formulas {

/// For each output, whether its slice at a position of the axis depends on that slice of the arguments alone.
std::vector<bool> outputs_batched_over(const Program& program, std::size_t axis);

}  // namespace kernlaw::formulas
