// Which cells of an answer are wrong.
#pragma once

#include "oracle/model.hpp"

namespace kernlaw::oracle {

/// The two tiers of arithmetic disagree, or a generator broke its premise. Never a subject's fault.
struct CheckerFault : std::logic_error {
  using std::logic_error::logic_error;
};

/// The row-major positions, in order, of the cells that no permitted evaluation gives.
/// `answer` has the output's shape.
std::vector<Index> wrong_cells(const Output& output, const Tensor& answer, Freedoms allowed);

/// What the freedoms permit in one cell besides the specification's word. Empty if nothing.
std::string permitted_in_words(const Output& output, Index position, Freedoms allowed);

/// The freedoms that can change the verdict on an answer.
Freedoms relevant_freedoms(const Model& model);

}  // namespace kernlaw::oracle
