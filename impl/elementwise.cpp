#include "impl/elementwise.hpp"

#include "impl/traversal.hpp"
#include "impl/views.hpp"

namespace kernlaw::impl {

std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape shape = a.size() < b.size() ? b : a;
  const std::size_t added = shape.size() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    Index& extent = shape[added + axis];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] != extent && shorter[axis] != 1) return std::nullopt;
  }
  return shape;
}

void copy(const ConstView& source, const View& out) { traverse(kernels().copy, out, source); }

void spread(const ConstView& source, const View& out, std::int64_t gap) {
  const auto kernel = kernels().spread;
  traverse([=](Block block, const auto&... panels) { kernel(block, panels..., gap); }, out, source);
}

void clear(const View& out) {
  static constexpr float zero = 0;
  copy(repeated(zero, out.shape), out);
}

void combine(Arithmetic arithmetic, const ConstView& a, const ConstView& b, const View& out) {
  const auto kernel = kernels().combine;
  traverse([=](Block block, const auto&... panels) { kernel(arithmetic, block, panels...); }, out,
           broadcast_to(a, out.shape), broadcast_to(b, out.shape));
}

void descend_into(const ConstView& p, const ConstView& g, float lr, const View& out) {
  const auto kernel = kernels().descend;
  traverse([=](Block block, const auto&... panels) { kernel(block, panels..., lr); }, out,
           broadcast_to(p, out.shape), broadcast_to(g, out.shape));
}

}  // namespace kernlaw::impl
