#pragma once

#include "kernlaw/adam.hpp"

namespace kernlaw::impl {

void offer_adam(KernelSubject& to);

}  // namespace kernlaw::impl
