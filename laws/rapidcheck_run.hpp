#pragma once

#include "laws/law.hpp"

namespace kernlaw {

/// Runs the law through RapidCheck's own search and shrinking, as a test framework would.
/// Gives RapidCheck's account of the failure, or nothing if the law holds. It is a failure too if no case
/// could be judged. Not for use from several threads at once.
std::optional<std::string> falsify(const Law& law, Subject& subject, Freedoms allowed, int cases,
                                   std::uint64_t seed);

}  // namespace kernlaw
