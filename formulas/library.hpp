// Formulas as operations of the registry, and those that are built into the program.
#pragma once

#include "formulas/program.hpp"

namespace kernlaw::formulas {

/// The functions that are written in terms of ops, such as `silu`, each with its body in terms of `x`. Every
/// front end calls these, so that each is stated once.
const std::map<std::string, syntax::Expression>& library_functions();

/// Every operation of a file. Throws InputError.
std::vector<Program> programs_in(Source source);

/// Puts the formula in the registry, in the place of any other of its name. Throws InputError if one of the
/// specification's operations has that name.
const Operation& register_formula(Program program);

/// Once, however often it is called.
void register_shipped_formulas();

/// Whether the formula has the name of a shipped one, and another text.
bool replaces_shipped(const Program& program);

/// Whether it is a shipped formula, as shipped.
bool is_shipped(const Program& program);

/// The formula's lines in its file, with the comments among them and just above them.
std::string as_written(const Program& program);

/// The names of its tensors that may be given a type of their own, which are all but those of positions.
std::vector<std::string> tensors_of_values(const Program& program);

/// The same formula with one of those in another type.
Program with_type(const Program& program, std::string_view tensor, Element element);

}  // namespace kernlaw::formulas
