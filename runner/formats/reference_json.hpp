// References and their recordings in JSON, as the Python package sends them and as case files carry them.
// Each function throws InputError.
#pragma once

#include "formulas/reference.hpp"
#include "oracle/reference/recordings.hpp"
#include "runner/formats/json.hpp"

namespace kernlaw {

/// Gives the tensor that a JSON value stands for.
using TensorReader = std::function<Tensor(const Json&)>;

/// The heading, with its Reference. A stored definition has no examples, and needs no `read_tensor`.
formulas::Program reference_from_json(const Json& json, const TensorReader& read_tensor = {});

/// Gives the recording its `graph` and its `operation`.
void read_graph(const Json& json, const TensorReader& read_tensor, oracle::Recording& recording);
std::shared_ptr<const oracle::Recording> recording_from_json(const Json& json,
                                                             const TensorReader& read_tensor);

/// What it takes to judge these calls of one reference without it, by either law. The model kernel's runs are
/// made under each of `freedoms`.
Json recordings_json(const std::vector<const Call*>& calls, const std::vector<Freedoms>& freedoms);
/// Makes the recordings available to the oracle.
void add_stored_recordings(const Json& json, const Operation& operation);

}  // namespace kernlaw
