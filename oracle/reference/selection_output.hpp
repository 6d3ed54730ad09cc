#pragma once

#include "oracle/output.hpp"
#include "oracle/recording.hpp"

namespace kernlaw::oracle {

/// Accepts any indices that a tie or the permitted error leaves open. The selection is one of the
/// recording's.
std::unique_ptr<Output> selection_output(std::shared_ptr<const Recording> recording,
                                         const Selection& selection);

}  // namespace kernlaw::oracle
