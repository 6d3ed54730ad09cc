// Accepted failures, and which fresh ones they stand for.
#pragma once

#include "laws/engine/failures/counterexample.hpp"
#include "laws/engine/property.hpp"

namespace kernlaw {

struct KnownCase {
  /// The path, relative to the folder that the user gave.
  std::string file;
  Counterexample example;
  Classes classes = 0;
  /// False if the case cannot tell its bug from others. It then matches only its own input.
  bool tells_its_bug = false;
};

/// Whether the file's classes and marks set its bug apart. `case_at` gives the run's cases, since a condition
/// that all of them meet sets nothing apart.
bool can_tell_its_bug(const KnownCase& known, const std::function<gen::Case(Index)>& case_at);

/// Whether the probe's last case, which is the stored one, has failed as the file says that it does.
bool fails_as_stored(const KnownCase& known, const Property& property, Probe& probe, Freedoms allowed);

/// The first known case that matches the probe's last case, which failed under `allowed`. A match has the
/// same kind of failure, the known case's classes, and its explanation or its marks. Null if there is none.
const KnownCase* absorber_of(std::span<const KnownCase> known, const Property& property, Probe& probe,
                             const Call& input, Freedoms allowed);

}  // namespace kernlaw
