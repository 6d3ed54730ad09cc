#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

/// What the extent at `axis` of a tensor argument must be a multiple of.
Index required_factor(const Limits& limits, std::string_view argument, std::size_t axis, std::size_t rank);

/// Whether the call's shapes and layouts are ones that the limits admit. Validity is not looked at.
bool within(const Limits& limits, const Call& call);

/// A small shape with cells that the limits admit for every argument, if there is one.
Shape smallest_shape(const Limits& limits);

/// The size of the largest tensor among the arguments.
Index largest_argument(const Call& call);

}  // namespace kernlaw
