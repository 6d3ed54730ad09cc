// Accepted failures, and which fresh ones they stand for.
#pragma once

#include "laws/property.hpp"
#include "runner/case_file.hpp"

namespace kernlaw {

struct KnownCase {
  /// From the folder that was given.
  std::string file;
  Counterexample example;
  Classes classes = 0;
};

/// Every .json file under the folder, in the order of their names. Throws InputError.
std::vector<KnownCase> read_known(const std::filesystem::path& folder);

/// Whether the probe's last case, which has these classes and failed in that way under `allowed`, is a
/// failure of the known kind, with the known explanation, within the known classes.
bool absorbs(const KnownCase& known, const Property& property, Probe& probe, const Call& input,
             Classes classes, FailureKind kind, Freedoms allowed);

}  // namespace kernlaw
