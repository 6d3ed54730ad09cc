// Accepted failures, and which fresh ones they stand for.
#pragma once

#include "laws/engine/failures/counterexample.hpp"
#include "laws/engine/property.hpp"

namespace kernlaw {

struct KnownCase {
  /// From the folder that was given.
  std::string file;
  Counterexample example;
  Classes classes = 0;
};

/// The first of `known` that stands for the probe's last case, which failed in that way under `allowed`: one
/// of the same kind, whose classes the case has, and its explanation or footprint. Null if none does.
const KnownCase* absorber_of(const std::vector<const KnownCase*>& known, const Property& property,
                             Probe& probe, const Call& input, FailureKind kind, Freedoms allowed);

}  // namespace kernlaw
