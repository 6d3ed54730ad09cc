// A picture of where a large tensor's wrong cells lie.
#pragma once

#include "laws/engine/failures/failure.hpp"

namespace kernlaw {

/// A figure with an inline SVG, whose size does not grow with the tensor's.
std::string wrong_map_html(const Mismatch& mismatch);

}  // namespace kernlaw
