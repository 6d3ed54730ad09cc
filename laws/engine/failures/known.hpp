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
  /// Unless it can tell its bug from others, it stands only for its own input.
  bool tells_its_bug = false;
};

/// Whether the file's classes and marks set its bug apart. `case_at` gives the run's cases, since a condition
/// that all of them meet sets nothing apart.
bool can_tell_its_bug(const KnownCase& known, const std::function<gen::Case(Index)>& case_at);

/// Whether the probe's last case, which is the stored one, has failed as the file says that it does.
bool fails_as_stored(const KnownCase& known, const Property& property, Probe& probe, Freedoms allowed);

/// The first of `known` that stands for the probe's last case, which failed under `allowed`: one of the same
/// kind, whose classes the case has, and its explanation or its marks. Null if none does.
const KnownCase* absorber_of(std::span<const KnownCase> known, const Property& property, Probe& probe,
                             const Call& input, Freedoms allowed);

}  // namespace kernlaw
