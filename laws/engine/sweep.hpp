// The rate laws over all 2^32 words, which is too many to lay out one by one.
#pragma once

#include "laws/engine/law.hpp"

namespace kernlaw {

inline constexpr Index sweep_blocks = 1 << 12;

/// Whether the law is about every rate of some kind.
bool is_sweepable(const Law& law);

struct Swept {
  /// The rates that meet the law's premise, up to the suspect.
  Index rates = 0;
  /// The first whose answer is not what the law says. It has yet to be checked in the usual way.
  std::optional<Call> suspect;
};

/// Asks the subject's rate_refusal about one block of consecutive words.
Swept sweep_rates(const Law& law, Subject& subject, Index block);

}  // namespace kernlaw
