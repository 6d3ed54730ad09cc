// Laws under a test framework.
#pragma once

#include "kernlaw/laws.hpp"
#include "laws/engine/law_run.hpp"

namespace kernlaw::check {

/// Throws InputError if one is out of range.
SearchOptions search_options(const Options& options);
/// The engine's verdict, and its findings in words.
Result result_of(std::vector<LawResult> results, const std::vector<const Operation*>& required);

/// Runs the law as a RapidCheck property. RapidCheck makes the cases, and the engine judges, shrinks and
/// diagnoses them as it does anywhere. Not for use from several threads at once.
Result as_property(const kernlaw::Law& law, Subject& subject, const Options& options);

}  // namespace kernlaw::check
