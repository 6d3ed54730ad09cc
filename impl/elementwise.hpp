// Broadcasting, and the cell-by-cell work on whole views.
#pragma once

#include "kernlaw/tensor.hpp"

namespace kernlaw::impl {

/// The shape that both broadcast to, if there is one.
std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b);

/// `view` repeated to a shape that it broadcasts to.
ConstView broadcast_to(const ConstView& view, const Shape& shape);

/// Both have one shape. Every bit is kept.
void copy(const ConstView& source, const View& out);

/// Writes +0.0.
void clear(const View& out);

/// out = p - lr * g, where p and g broadcast to the shape of `out`. `out` may be p itself.
void descend_into(const ConstView& p, const ConstView& g, float lr, const View& out);

}  // namespace kernlaw::impl
