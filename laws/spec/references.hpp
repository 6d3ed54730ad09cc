// The laws of an operation that a user's PyTorch reference specifies.
#pragma once

#include "formulas/reference.hpp"
#include "oracle/reference/recordings.hpp"

namespace kernlaw::laws {

/// Registers the operation and its laws, in the place of any formula of its name. Without a recorder, only
/// the calls of stored cases can be judged.
const Operation& define_reference(formulas::Program heading, std::unique_ptr<oracle::Recorder> recorder);

/// An operation with no parameters, for one call of a reference that has these labels and types of results.
std::shared_ptr<const Operation> single_call_operation(const std::vector<std::string>& labels,
                                                       const std::vector<Tensor>& results);

}  // namespace kernlaw::laws
