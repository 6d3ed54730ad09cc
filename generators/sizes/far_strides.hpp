// Small cases whose offsets pass 2^32, for a kernel that forms them in 32 bits.
#pragma once

#include "generators/sizes/shape_space.hpp"

namespace kernlaw::gen {

/// One for each axis of each tensor that the subject takes with a long stride.
std::vector<SizeTarget> far_stride_targets(const ShapeSpace& space, Draw& draw);

}  // namespace kernlaw::gen
