#pragma once

#include "core/signature.hpp"

namespace kernlaw {

/// An operation that owns its signature, and that no registry knows.
std::shared_ptr<const Operation> unregistered_operation(Signature signature);

}  // namespace kernlaw
