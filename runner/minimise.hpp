// From a failing case to a small one that fails again in a fresh process.
#pragma once

#include "laws/property.hpp"
#include "runner/case_file.hpp"

namespace kernlaw {

/// Restarts the subject, makes the calls that must come first, and checks the input.
Verdict replay(const Property& property, Probe& probe, const Counterexample& example, Freedoms allowed);

/// Shrinks the input, keeping the premise and the kind of failure. An unexplained failure stays unexplained,
/// and an explained one that leads to an unexplained one gives way to it. The budget counts calls, not time.
void shrink(const Property& property, Probe& probe, Counterexample& example);

/// Shrinks and confirms. If the input alone does not fail again, `history` gives the calls that preceded it,
/// and as few of them as will do become part of the example. False, with the example as it was, if nothing
/// brings the failure back.
bool minimise(const Property& property, Probe& probe, Counterexample& example,
              const std::function<std::vector<Call>()>& history);

}  // namespace kernlaw
