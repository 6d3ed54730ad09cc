#pragma once

#include "kernlaw/laws.hpp"
#include "laws/engine/law.hpp"

namespace kernlaw::check {

/// A user's law, which must outlive it, as one that the engine runs. Throws InputError if it is incomplete.
kernlaw::Law engine_law(const Law& law);

}  // namespace kernlaw::check
