// Extents and integers that meet a formula's rules and a subject's limits.
#pragma once

#include "formulas/sizes.hpp"
#include "generators/draw/draw.hpp"
#include "generators/formulas/values.hpp"

namespace kernlaw::gen {

/// Near the draw's target if it has one, or else the caller's extents if there are any, or else of its size.
/// Nothing if the search finds none.
std::optional<formulas::Sizes> draw_sizes(Draw& draw, const formulas::Program& program,
                                          const Signature& signature, Inputs inputs,
                                          std::span<const Index> wanted_by_caller = {});

/// About the least that the formula has. Throws InputError if none is found, or it is too much work.
formulas::Sizes smallest_sizes(const formulas::Program& program);

}  // namespace kernlaw::gen
