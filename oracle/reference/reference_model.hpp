#pragma once

#include "oracle/model.hpp"

namespace kernlaw::oracle {

/// The model of a call of a reference's operation, from its recording.
Model reference_model(const Call& call, Criterion criterion);

}  // namespace kernlaw::oracle
