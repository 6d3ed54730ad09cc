// The exact tier: which answers one cell's expression admits.
#pragma once

#include "oracle/bit_exact/models/cell_expr.hpp"

namespace kernlaw::oracle {

/// Whether some evaluation that the freedoms permit gives `answer`.
bool admits(const CellExpr& expr, Word answer, Freedoms allowed);

/// `truncate` says how products are added up, so where it applies it brings `fma` and `reorder` with it.
Freedoms with_implied(Freedoms allowed, Term::Form term);

// For one cell: Output::relevant_freedoms, describe_permitted and accepted_ranges.
Freedoms relevant_freedoms(const CellExpr& expr);
std::string describe_permitted(const CellExpr& expr, Freedoms allowed);
std::vector<WordRange> admitted_ranges(const CellExpr& expr, Word seen, Freedoms allowed);

}  // namespace kernlaw::oracle
