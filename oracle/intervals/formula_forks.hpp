// Finds the forks of a written formula. Those of a reference come with its recording.
#pragma once

#include "oracle/forks.hpp"
#include "oracle/intervals/tiers.hpp"

namespace kernlaw::oracle::intervals {

/// Leaves out a step if the answers fit one way at all of its forks, since they cannot then disagree.
std::vector<Fork> forks_of(const Tiers& tiers, const std::vector<Tensor>& answers, Freedoms allowed);

}  // namespace kernlaw::oracle::intervals
