#pragma once

#include "oracle/error_model.hpp"
#include "oracle/model.hpp"

namespace kernlaw::oracle::intervals {

/// The model of a formula's call, whose outputs accept whatever lies in each cell's interval.
/// The fast tier multiplies each permitted error by `accepting_scale`. A test makes that too large, to show
/// that the rechecks notice.
Model formula_model(const Call& call, double accepting_scale = inner_scale);

}  // namespace kernlaw::oracle::intervals
