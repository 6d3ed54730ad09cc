#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

/// Rounded once, as a literal is. GMP's own conversion truncates.
double nearest_double(const Rational& number);

}  // namespace kernlaw
