#pragma once

#include "oracle/error_model.hpp"
#include "oracle/model.hpp"

namespace kernlaw::oracle::intervals {

/// The model of a formula's call, whose outputs accept whatever lies in each cell's interval.
/// `accepting_scale` lets a test spoil the fast tier, to show that the rechecks notice.
Model formula_model(const Call& call, double accepting_scale = inner_scale);

}  // namespace kernlaw::oracle::intervals
