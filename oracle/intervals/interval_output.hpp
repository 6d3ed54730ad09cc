#pragma once

#include "oracle/error_model.hpp"
#include "oracle/model.hpp"

namespace kernlaw::oracle::intervals {

/// The model of a call of a formula, whose outputs accept whatever lies in each cell's interval.
/// Only a test of the rechecks has a reason to give another share.
Model formula_model(const Call& call, double accepting_share = inner_share);

}  // namespace kernlaw::oracle::intervals
