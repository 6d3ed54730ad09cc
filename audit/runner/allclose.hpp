// The test that kernlaw replaces, as a yardstick for the audit.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

/// Whether the operation's results are close to the oracle's, with rtol 1.3e-6 and atol 1e-5, on contiguous
/// random normal inputs of everyday shapes. A crash, a refusal or a wrong shape is noticed too.
bool passes_allclose(Subject& subject, const Operation& operation, std::uint64_t seed);

}  // namespace kernlaw
