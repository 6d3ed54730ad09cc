#pragma once

#include "oracle/model.hpp"

namespace kernlaw::oracle::enclosure {

/// The model of a call of a formula, whose outputs accept whatever lies in each cell's interval.
Model formula_model(const Call& call);

}  // namespace kernlaw::oracle::enclosure
