// The model kernel of a formula, from the doubles of the fast tier.
#pragma once

#include "oracle/model.hpp"

namespace kernlaw::oracle::accuracy {

/// Whether the operation has the `accuracy` law. A formula has it if one of its sums feeds another and either
/// is a matrix product, since the intervals of any other are sharp.
bool applies_to(const Operation& operation);

/// Takes the refusals and the results' types from `intervals`, the call's model under Criterion::cells.
Model formula_model(const Call& call, Model intervals);

}  // namespace kernlaw::oracle::accuracy
