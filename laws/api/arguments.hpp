// Checks of what users hand the library. Each throws InputError.
#pragma once

#include "kernlaw/laws.hpp"

namespace kernlaw::check {

/// A user's call, with the layouts that its cells no longer fit made plain.
Call sendable(Call call);

void validate_freedoms(Freedoms allowed);

}  // namespace kernlaw::check
