// Which answers one cell's formula admits.
#pragma once

#include "oracle/models/formula.hpp"

namespace kernlaw::oracle {

/// Whether some evaluation that the freedoms permit gives `answer`.
bool admits(const Formula& formula, Word answer, Freedoms allowed);

// Output's functions of like names, for one cell.
Freedoms relevant_freedoms(const Formula& formula);
std::string permitted_in_words(const Formula& formula, Freedoms allowed);
std::vector<WordRange> admitted_ranges(const Formula& formula, Word seen, Freedoms allowed);

}  // namespace kernlaw::oracle
