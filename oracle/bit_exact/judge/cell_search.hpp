// The search of an answer for wrong cells, by the fast judge and the exact tier together.
#pragma once

#include "oracle/bit_exact/judge/bit_exact_output.hpp"

namespace kernlaw::oracle {

/// Whether the exact tier accepts `answer` for a cell. `reference` is the cell's value by the specification.
bool is_accepted(const CellExpr& expr, Word answer, Word reference, Freedoms allowed);

/// Throws std::logic_error unless the expression has that value in rational arithmetic.
void confirm_in_rationals(const CellExpr& expr, Word value);

/// A sorted random sample of cells, on which the exact tier checks the fast judge. It costs a small fraction
/// of what the fast judge saves, so an output of very long sums gets a sample only now and then.
std::vector<Index> recheck_sample(const BitExactOutput& output);

WrongCells search_cells(const BitExactOutput& output, const Tensor& answer, Freedoms allowed, Search search);

}  // namespace kernlaw::oracle
