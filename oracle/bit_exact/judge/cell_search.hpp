// The search of an answer for wrong cells, by the fast judge and the exact tier together.
#pragma once

#include "oracle/bit_exact/judge/formula_output.hpp"

namespace kernlaw::oracle {

/// Whether the exact tier accepts `answer` for a cell whose value in integers is `reference`.
bool is_accepted(const Formula& formula, Word answer, Word reference, Freedoms allowed);

/// Throws std::logic_error unless rationals give the formula that value.
void confirm_in_rationals(const Formula& formula, Word value);

/// A few positions, in order, whose cells the exact tier is to work out again. They cost a small share of
/// what the fast judge saves, so an output of very long sums gets one only now and then.
std::vector<Index> recheck_sample(const FormulaOutput& output);

WrongCells search_cells(const FormulaOutput& output, const Tensor& answer, Freedoms allowed, Search search);

}  // namespace kernlaw::oracle
