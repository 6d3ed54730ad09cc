// Cases in which every class of each factor meets every class of each other, as far as a budget goes.
#pragma once

#include "generators/sizes/shape_space.hpp"

namespace kernlaw::gen {

/// What one round of a law's covering may take.
struct CoveringBudget {
  /// As Geometry counts it, for the cheapest case of each pair. With 0 there is no covering.
  Index cost = 0;
  Index cases = UINT64_MAX;
  /// A case costs about this much however small it is.
  Index cost_of_a_call = Index{1} << 14;
};

struct Covering {
  PairMap pairs;
  std::vector<SizeTarget> targets;
};

/// Every pair of classes, and a sample of the triples. `layouts` are those that the cases may have. A short
/// run gets a `share` of the cases.
Covering cover(const ShapeSpace& space, Traits layouts, const CoveringBudget& budget, double share,
               Draw& draw);

/// Whether a short run keeps a case: a `share` of them, and none that is costly for so short a run.
bool is_kept(double share, Index cost, Draw& draw);

}  // namespace kernlaw::gen
