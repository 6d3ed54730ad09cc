// What the program's entry point needs of the audit. No other code depends on this folder.
#pragma once

#include "runner/search/settings.hpp"

namespace kernlaw::commands {

/// Lets `--subject fault:NAME` and `right:NAME` name a kernel of the catalogue.
void register_catalogue();

/// Sets an earlier audit's files aside, so that they cannot stand in for a run that wrote none.
void prepare_audit(const std::filesystem::path& out);
/// `only` holds globs of the names of faults, correct kernels and dodgers.
int audit(const Settings& settings, const std::vector<std::string>& only, bool quick);

}  // namespace kernlaw::commands
