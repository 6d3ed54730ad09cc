// Which factors of a formula's sums `half-flush` may turn to zero.
#pragma once

#include "formulas/program.hpp"
#include "oracle/error_model.hpp"

namespace kernlaw::oracle::intervals {

/// The magnitude under which a factor of a sum of products may count as 0. It is 0 unless `half-flush` is
/// allowed and a matrix unit could get the factor in float16.
double flushed_below(const Call& call, const ErrorModel& errors, const formulas::Node& factor);

}  // namespace kernlaw::oracle::intervals
