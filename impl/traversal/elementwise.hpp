// Broadcasting, and the cell-by-cell work on whole views.
#pragma once

#include "impl/simd/block.hpp"
#include "kernlaw/tensor.hpp"

namespace kernlaw::impl {

/// The shape that both broadcast to, if there is one.
std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b);

/// Both have one shape. Every bit is kept, unless float32 is rounded to a 16-bit `out`.
void copy(const ConstView& source, const View& out);

/// The same, and writes +0.0 at `gap` cells past each cell of `out`.
void spread(const ConstView& source, const View& out, std::int64_t gap);

/// So many slices of a result: the cells of a row-major tensor, or +0.0 if there is none.
struct Piece {
  Index extent;
  AnyPointer<const void> cells{};
};
/// Whether join can fill `out`, and is likely to be faster than a copy for each piece.
bool suits_joining(const View& out, std::size_t axis);
/// Puts the pieces one after another along the axis, in one pass over `out`.
void join(std::initializer_list<Piece> pieces, std::size_t axis, const View& out);

/// Writes +0.0.
void clear(const View& out);

/// a and b broadcast to the shape of `out`, which may be a itself.
void combine(Arithmetic arithmetic, const ConstView& a, const ConstView& b, const View& out);

/// a broadcasts to the shape of `out`.
void divide(const ConstView& a, float divisor, const View& out);

/// out = p - lr * g, where p and g broadcast to the shape of `out`. `out` may be p itself.
void descend_into(const ConstView& p, const ConstView& g, float lr, const View& out);

}  // namespace kernlaw::impl
