// Users' formulas, as operations with laws.
#pragma once

#include "formulas/program.hpp"

namespace kernlaw::laws {

/// Registers the formula and its laws, in the place of any of its name. Call it before any run.
/// Throws InputError if it has no case that is small enough, or some small case reads out of range.
const Operation& define_formula(formulas::Program program);

/// The same for each operation of a text.
std::vector<const Operation*> define_formulas(formulas::Source source);

}  // namespace kernlaw::laws
