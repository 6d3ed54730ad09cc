// Checks of shapes, and other views of the same cells, that several operations share.
#pragma once

#include "impl/simd/cells.hpp"
#include "kernlaw/impl.hpp"

namespace kernlaw::impl {

/// The refusal that `wanted` holds, or else shape_mismatch if the shapes differ.
inline Refused mismatch(const ResultShape& wanted, const Shape& given) {
  if (!wanted) return wanted.error();
  if (*wanted != given) return Refusal::shape_mismatch;
  return std::nullopt;
}

/// Every operation asks this first, so the rest of impl meets only float32, bfloat16 and float16.
template <class First, class... Others>
bool refuses_dtypes(const First& first, const Others&... others) {
  return !has_bit_exact_operations(first.element) || ((others.element != first.element) || ...);
}

/// The cell whose coordinates are all 0.
template <class Cell>
AnyPointer<ConstLike<Cell, void>> first_cell(const BasicView<Cell>& view) {
  if (view.element == Element::float32) return view.data;
  return {view.halves, view.element};
}

template <class Void>
BasicView<ConstLike<Void, float>> view_from(AnyPointer<Void> first, const Shape& shape,
                                            const Strides& strides) {
  if (first.is_16_bit()) return {nullptr, shape, strides, first.element, first.template as<HalfBits>()};
  return {first.template as<float>(), shape, strides};
}

/// Makes the view begin so many cells further on.
template <class Cell>
void move_by(BasicView<Cell>& view, std::int64_t cells) {
  if (view.element == Element::float32) {
    view.data += cells;
  } else {
    view.halves += cells;
  }
}

/// A backward operation gives the forward input's shape, if dy has the forward result's.
inline ResultShape backward_shape(const ResultShape& forward, const Shape& dy, const Shape& shape) {
  if (const Refused refusal = mismatch(forward, dy)) return tl::unexpected(*refusal);
  return shape;
}

template <class Cell>
BasicView<Cell> with_unit_axis(BasicView<Cell> cells, Index dim) {
  cells.shape.insert(dim, 1);
  cells.strides.insert(dim, 0);
  return cells;
}

template <class Cell>
bool is_row_major(const BasicView<Cell>& cells) {
  std::int64_t stride = 1;
  for (std::size_t axis = cells.shape.size(); axis-- > 0;) {
    if (cells.shape[axis] != 1 && cells.strides[axis] != stride) return false;
    if (__builtin_mul_overflow(stride, cells.shape[axis], &stride)) return false;
  }
  return true;
}

/// `view` repeated to a shape that it broadcasts to.
template <class Cell>
BasicView<Cell> broadcast_to(const BasicView<Cell>& view, const Shape& shape) {
  BasicView<Cell> repeated{view.data, shape, Strides::filled(shape.size(), 0), view.element, view.halves};
  const std::size_t added = shape.size() - view.shape.size();
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] != 1) repeated.strides[added + axis] = view.strides[axis];
  }
  return repeated;
}

/// A view's stride along the axis so far from the end of a shape that it broadcasts to.
inline std::int64_t broadcast_stride(const Shape& shape, const Strides& strides, std::size_t from_end) {
  return from_end > shape.size() || shape[shape.size() - from_end] == 1 ? 0
                                                                        : strides[shape.size() - from_end];
}

/// +0.0 in every cell of a shape.
inline ConstView zeros(Element dtype, const Shape& shape) {
  return view_from(zero_cell(dtype), shape, Strides::filled(shape.size(), 0));
}

}  // namespace kernlaw::impl
