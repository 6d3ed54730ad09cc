// Checks the laws of the learning rate on all 2^32 words, which are too many for the usual case loop.
#pragma once

#include "laws/engine/law.hpp"

namespace kernlaw {

inline constexpr Index sweep_blocks = 1 << 12;

/// Whether the law is about every rate of some kind.
bool is_sweepable(const Law& law);

struct Swept {
  /// How many rates met the law's premise and passed, before any suspect.
  Index rates = 0;
  /// The first call whose answer breaks the law. The caller has yet to check it in the usual way.
  std::optional<Call> suspect;
};

/// Asks the subject's rate_refusal about one block of consecutive words.
Swept sweep_rates(const Law& law, Subject& subject, Index block);

}  // namespace kernlaw
