#pragma once

#include "formulas/syntax/source.hpp"
#include "oracle/error_model.hpp"
#include "oracle/model.hpp"
#include "oracle/recording.hpp"

namespace kernlaw::oracle::intervals {

/// The model of a formula's call, whose outputs accept whatever lies in each cell's interval.
/// The fast tier multiplies each permitted error by `accepting_scale`. A test makes that too large, to show
/// that the rechecks notice.
Model formula_model(const Call& call, double accepting_scale = inner_scale);

/// The `cells` law's model of a reference's call, with an output of the shape and type of each own answer.
Model recorded_model(std::shared_ptr<const Recording> recording);

/// The lower and the upper ends of the first result of a recording's graph. Nothing if that is too large.
std::optional<std::array<Tensor, 2>> bounds_of_result(const Recording& recording, Freedoms allowed);

/// The one formula of the text, as an operation that is in no registry and has no laws. Throws InputError.
std::shared_ptr<const Operation> recorded_operation(formulas::Source source);

}  // namespace kernlaw::oracle::intervals
