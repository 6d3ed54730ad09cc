// The rule for a sum whose terms are added in any order, in float32 or wider. docs/verdicts.md derives it.
#pragma once

#include "kernlaw/oracle.hpp"
#include "oracle/bit_exact/models/formula.hpp"

namespace kernlaw::oracle {

/// Whether the rule admits `answer` for a sum or a mean. `allowed` holds only freedoms that are relevant to
/// it.
bool admits_in_any_order(const Formula& sum, Word answer, Freedoms allowed);

/// The exact value and what the rule admits, in words.
std::string describe_any_order(const Formula& sum, Freedoms allowed);

}  // namespace kernlaw::oracle
