// Draws a formula's tensors of integers, and marks the cells that its index structures leave out.
#pragma once

#include "formulas/sizes.hpp"
#include "generators/draw/draw.hpp"

namespace kernlaw::gen {

/// Fills the call's `parameter`. With `is_masked`, some cells get the value of its `or`.
void draw_integers(Draw& draw, const formulas::Sizes& sizes, Call& call, std::size_t parameter,
                   bool is_masked, bool is_ordinary);

/// Gives large values to the pages that no table names, and to the cells past each length, so that a kernel
/// which reads one shows. It goes by the axes alone: if they are read after all, they are just unusual
/// inputs.
void enlarge_dead_cells(Draw& draw, const formulas::Sizes& sizes, Call& call);

}  // namespace kernlaw::gen
