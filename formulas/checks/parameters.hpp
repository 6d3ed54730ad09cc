#pragma once

#include "formulas/program.hpp"

namespace kernlaw::formulas {

/// The place of the axis among the program's, to which it is added if it is new.
std::size_t axis_named(Program& program, const syntax::Text& name);

/// Gives the program the parameters and the results that are written in it, and their axes.
void declare_operands(Program& program);

/// The text is that of a number, of inf or of nan, with any sign.
/// Throws InputError, with the choices.
Element type_named(const Source& source, const syntax::Text& type);

double number_in(const syntax::Text& text);

}  // namespace kernlaw::formulas
