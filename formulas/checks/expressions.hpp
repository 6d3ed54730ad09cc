// Gives each name of an expression its meaning, and each step its sort.
#pragma once

#include "formulas/program.hpp"

namespace kernlaw::formulas {

/// The value of an `axis` statement, or the condition of a `require`. In these an axis's name is its extent,
/// and in the first a new name is a new axis.
Node checked_size_rule(Program& program, const syntax::Statement& statement);

/// The place of each definition so far, by its name.
using Assigned = std::unordered_map<std::string_view, std::size_t>;
Definition checked_definition(Program& program, const syntax::Statement& statement, const Assigned& assigned);

/// Fails, with the nearest name, unless the program has that axis. A fixed axis is added if it is new.
std::size_t known_axis(Program& program, const syntax::Text& name);

}  // namespace kernlaw::formulas
