// The models' arithmetic on shapes.
#pragma once

#include "kernlaw/tensor.hpp"

namespace kernlaw::oracle::models {

/// The shape that both broadcast to, if there is one.
std::optional<Shape> broadcast(const Shape& a, const Shape& b);

/// The shape with another extent at `axis`, or without that axis. Past the rank nothing changes.
Shape with_extent(Shape shape, Index axis, Index extent);
Shape without_axis(Shape shape, Index axis);

}  // namespace kernlaw::oracle::models
