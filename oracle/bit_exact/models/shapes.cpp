#include "oracle/bit_exact/models/shapes.hpp"

namespace kernlaw::oracle::models {

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
  if (a == b) return a;
  Shape common;
  for (std::size_t from_end = std::max(a.size(), b.size()); from_end > 0; --from_end) {
    const Index x = from_end <= a.size() ? a[a.size() - from_end] : 1;
    const Index y = from_end <= b.size() ? b[b.size() - from_end] : 1;
    if (x != y && x != 1 && y != 1) return std::nullopt;
    common.push_back(x == 1 ? y : x);
  }
  return common;
}

Shape with_extent(Shape shape, Index axis, Index extent) {
  if (axis < shape.size()) shape[axis] = extent;
  return shape;
}

Shape without_axis(Shape shape, Index axis) {
  if (axis < shape.size()) shape.erase(axis);
  return shape;
}

}  // namespace kernlaw::oracle::models
