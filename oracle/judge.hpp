// Which cells of an answer are wrong.
#pragma once

#include "oracle/model.hpp"

namespace kernlaw::oracle {

/// Whether some evaluation that the freedoms permit gives `answer`.
bool admits(const Formula& formula, Word answer, Freedoms allowed);

/// The row-major positions, in order, of the cells that are not admitted. `answer` has the output's shape.
std::vector<Index> wrong_cells(const Output& output, const Tensor& answer, Freedoms allowed);

/// What the freedoms permit in one cell besides the specification's word. Empty if nothing.
std::string permitted_in_words(const Output& output, Index position, Freedoms allowed);

/// The freedoms that can change the verdict on an answer.
Freedoms relevant_freedoms(const Model& model);

/// Works the call out in rationals, which are the definition, as well as in integers.
/// Throws std::logic_error if the two differ.
void confirm(const Call& call);

}  // namespace kernlaw::oracle
