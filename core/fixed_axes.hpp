#pragma once

#include <charconv>
#include <string_view>

#include "kernlaw/tensor.hpp"

namespace kernlaw {

/// An axis of a formula whose name is a whole number has that extent, and is not among Signature::axes.
/// For any other axis this is 0.
inline Index fixed_extent(std::string_view axis) {
  Index extent = 0;
  const char* end = axis.data() + axis.size();
  return std::from_chars(axis.data(), end, extent).ptr == end ? extent : 0;
}

}  // namespace kernlaw
