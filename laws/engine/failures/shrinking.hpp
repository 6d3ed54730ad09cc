// From a failing case to a small one that fails again on a fresh subject.
#pragma once

#include "laws/engine/failures/known.hpp"

namespace kernlaw {

/// Says whether to give up the work in hand. Empty for never.
using StopRequest = std::function<bool()>;

/// Restarts the subject, makes the calls that must come first, and checks the input.
Verdict replay(const Property& property, Probe& probe, const Counterexample& example, Freedoms allowed);

/// Moves the example down `tree`, whose root is its input, keeping the premise and the kind of failure. The
/// cause stays as it is, except that a failure that freedoms permit gives way to one that they do not.
/// It never moves to a failure that one of `known` stands for. A large input is first cut to the
/// thresholds of its extents. The budget counts work, not time. `few_shapes` is for a subject that compiles
/// each new shape: about 40 are then tried.
void shrink(const Property& property, Probe& probe, Counterexample& example,
            const rc::Shrinkable<gen::Case>& tree, std::span<const KnownCase> known = {},
            const StopRequest& stop = {}, bool few_shapes = false);

/// Whether the example fails again as it did, with no restart.
bool fails_again(const Property& property, Probe& probe, const Counterexample& example);

/// Whether the example fails again after a restart. If so, its failure is replaced by the new one.
bool repeats(const Property& property, Probe& probe, Counterexample& example);

/// Removes as many of the example's earlier calls (`before`) as it can while the failure repeats.
void shorten_history(const Property& property, Probe& probe, Counterexample& example);

}  // namespace kernlaw
