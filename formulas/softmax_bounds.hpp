// What intervals cannot see in a softmax: no score is above its row's maximum, and one is equal to it.
#pragma once

#include "formulas/program.hpp"

namespace kernlaw::formulas {

/// Bounds each `s - max(s)` from above, and each `sum(exp(s - max(s)))` from below. Without these bounds,
/// large scores would let exp overflow and the total be 0, and no cell would be judged.
void add_softmax_bounds(Program& program);

}  // namespace kernlaw::formulas
