// From a failing case to a small one that fails again in a fresh process.
#pragma once

#include "laws/property.hpp"
#include "runner/case_file.hpp"

namespace kernlaw {

/// Restarts the subject, makes the calls that must come first, and checks the input.
Verdict replay(const Property& property, Probe& probe, const Counterexample& example, Freedoms allowed);

/// Shrinks the input, keeping the premise and the kind of failure. An unexplained failure stays unexplained,
/// and an explained one that leads to an unexplained one gives way to it. The budget counts calls, not time.
/// It never moves to a failure, just checked by the probe, that `is_known` accepts.
void shrink(const Property& property, Probe& probe, Counterexample& example,
            const std::function<bool(const Call&, FailureKind)>& is_known = {});

/// Whether the example fails again as it did, with no restart.
bool fails_again(const Property& property, Probe& probe, const Counterexample& example);

/// Makes `shrunk` the example if it fails again in a fresh process. Otherwise tries the example as it is, and
/// then after the calls that `history` gives, of which it keeps as few as will do. False, with the example
/// unchanged, if nothing brings the failure back.
bool confirm(const Property& property, Probe& probe, Counterexample& example, Counterexample shrunk,
             const std::function<std::vector<Call>()>& history);

}  // namespace kernlaw
