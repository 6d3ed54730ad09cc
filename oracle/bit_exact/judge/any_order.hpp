// The rule for a sum whose terms are added in any order, in float32 or wider. docs/verdicts.md derives it.
#pragma once

#include "kernlaw/oracle.hpp"
#include "oracle/bit_exact/models/cell_expr.hpp"

namespace kernlaw::oracle {

/// Whether the rule admits `answer` for a sum or a mean. `allowed` must hold only freedoms relevant to it.
bool admits_in_any_order(const CellExpr& sum, Word answer, Freedoms allowed);

/// A phrase for reports, with the exact value and the range that the rule admits.
std::string describe_any_order(const CellExpr& sum, Freedoms allowed);

}  // namespace kernlaw::oracle
