#pragma once

#include "kernlaw/impl.hpp"

namespace kernlaw::impl {

void offer_adam(KernelSubject& to);

}  // namespace kernlaw::impl
