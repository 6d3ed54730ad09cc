// reshape, permute, cat and their kin: copies between other views of the same cells.
#include "impl/traversal/elementwise.hpp"
#include "impl/traversal/parallel.hpp"
#include "impl/traversal/views.hpp"

namespace kernlaw::impl {
namespace {

bool is_permutation(const Shape& perm, std::size_t rank) {
  unsigned seen = 0;
  for (const Index axis : perm) seen |= axis < rank ? 1U << axis : 0;
  return perm.size() == rank && seen + 1 == 1U << rank;
}

template <class Cell>
BasicView<Cell> permuted(const BasicView<Cell>& cells, const Shape& perm) {
  BasicView<Cell> result = view_from(first_cell(cells), {}, {});
  for (const Index axis : perm) {
    result.shape.push_back(cells.shape[axis]);
    result.strides.push_back(cells.strides[axis]);
  }
  return result;
}

/// The part of `whole` that has this shape and begins at `start` along `dim`.
template <class Cell>
BasicView<Cell> window(const BasicView<Cell>& whole, const Shape& shape, Index dim, Index start) {
  const std::int64_t offset =
      cell_count(shape) == 0 ? 0 : static_cast<std::int64_t>(start) * whole.strides[dim];
  return view_from(first_cell(whole) + offset, shape, whole.strides);
}

/// The cells of a row-major view, in another shape.
template <class Cell>
BasicView<Cell> reshaped(const BasicView<Cell>& cells, const Shape& shape) {
  return view_from(first_cell(cells), shape, contiguous(cells.data, shape).strides);
}

/// The cells from a row-major position to the end of its row. The view has cells and at least one axis.
template <class Cell>
std::pair<Panel<ConstLike<Cell, void>>, std::int64_t> rest_of_row(const BasicView<Cell>& cells,
                                                                  std::int64_t position) {
  const auto columns = static_cast<std::int64_t>(cells.shape.back());
  const std::int64_t left = columns - position % columns;
  std::int64_t offset = 0;
  for (std::size_t axis = cells.shape.size(); axis-- > 0;) {
    const auto extent = static_cast<std::int64_t>(cells.shape[axis]);
    offset += position % extent * cells.strides[axis];
    position /= extent;
  }
  return {{first_cell(cells) + offset, 0, cells.strides.back()}, left};
}

/// Two strided views of different shapes have no loops in common, only stretches of their rows.
void copy_by_position(const ConstView& x, const View& out) {
  const auto count = static_cast<std::int64_t>(cell_count(out.shape));
  const auto kernel = kernels().copy;
  for_each_range(count, count, [&](std::int64_t position, std::int64_t end) {
    while (position < end) {
      const auto [from, readable] = rest_of_row(x, position);
      const auto [to, writable] = rest_of_row(out, position);
      const std::int64_t length = std::min({readable, writable, end - position});
      kernel({1, length}, to, from);
      position += length;
    }
  });
}

}  // namespace

ResultShape reshape_shape(const Shape& x, const Shape& shape) {
  if (cell_count(x) != cell_count(shape)) return tl::unexpected(Refusal::shape_mismatch);
  return shape;
}

ResultShape permute_shape(const Shape& x, const Shape& perm) {
  if (!is_permutation(perm, x.size())) return tl::unexpected(Refusal::not_a_permutation);
  Shape shape;
  for (const Index axis : perm) shape.push_back(x[axis]);
  return shape;
}

ResultShape permute_backward_shape(const Shape& dy, const Shape& perm) {
  if (!is_permutation(perm, dy.size())) return tl::unexpected(Refusal::not_a_permutation);
  Shape shape = dy;
  for (std::size_t axis = 0; axis < dy.size(); ++axis) shape[perm[axis]] = dy[axis];
  return shape;
}

ResultShape transpose_shape(const Shape& x, Index i, Index j) {
  if (i >= x.size() || j >= x.size()) return tl::unexpected(Refusal::axis_out_of_bounds);
  Shape shape = x;
  std::swap(shape[i], shape[j]);
  return shape;
}

ResultShape cat_shape(const Shape& a, const Shape& b, Index dim) {
  if (dim >= a.size()) return tl::unexpected(Refusal::axis_out_of_bounds);
  if (a.size() != b.size()) return tl::unexpected(Refusal::shape_mismatch);
  Shape shape = a;
  shape[dim] = b[dim];
  if (shape != b) return tl::unexpected(Refusal::shape_mismatch);
  shape[dim] += a[dim];
  return shape;
}

tl::expected<std::array<Shape, 2>, Refusal> cat_backward_shapes(const Shape& dz, Index dim, Index a_extent) {
  if (dim >= dz.size()) return tl::unexpected(Refusal::axis_out_of_bounds);
  if (a_extent > dz[dim]) return tl::unexpected(Refusal::out_of_range);
  std::array<Shape, 2> shapes{dz, dz};
  shapes[0][dim] = a_extent;
  shapes[1][dim] -= a_extent;
  return shapes;
}

Refused reshape(const ConstView& x, const View& out) {
  if (refuses_dtypes(x, out)) return Refusal::invalid_argument;
  if (const ResultShape shape = reshape_shape(x.shape, out.shape); !shape) return shape.error();
  if (cell_count(out.shape) == 0) return std::nullopt;
  if (is_row_major(x)) {
    copy(reshaped(x, out.shape), out);
  } else if (is_row_major(out)) {
    copy(x, reshaped(out, x.shape));
  } else {
    copy_by_position(x, out);
  }
  return std::nullopt;
}

Refused flatten(const ConstView& x, const View& out) {
  if (refuses_dtypes(x, out)) return Refusal::invalid_argument;
  if (out.shape.size() != 1) return Refusal::shape_mismatch;
  return reshape(x, out);
}

Refused permute(const ConstView& x, const Shape& perm, const View& out) {
  if (refuses_dtypes(x, out)) return Refusal::invalid_argument;
  if (const Refused refusal = mismatch(permute_shape(x.shape, perm), out.shape)) return refusal;
  copy(permuted(x, perm), out);
  return std::nullopt;
}

Refused permute_backward(const ConstView& dy, const Shape& perm, const View& out) {
  if (refuses_dtypes(dy, out)) return Refusal::invalid_argument;
  if (const Refused refusal = mismatch(permute_backward_shape(dy.shape, perm), out.shape)) return refusal;
  copy(dy, permuted(out, perm));
  return std::nullopt;
}

Refused transpose(const ConstView& x, Index i, Index j, const View& out) {
  if (refuses_dtypes(x, out)) return Refusal::invalid_argument;
  if (const Refused refusal = mismatch(transpose_shape(x.shape, i, j), out.shape)) return refusal;
  ConstView swapped = view_from(first_cell(x), out.shape, x.strides);
  std::swap(swapped.strides[i], swapped.strides[j]);
  copy(swapped, out);
  return std::nullopt;
}

Refused cat(const ConstView& a, const ConstView& b, Index dim, const View& out) {
  if (refuses_dtypes(a, b, out)) return Refusal::invalid_argument;
  if (const Refused refusal = mismatch(cat_shape(a.shape, b.shape, dim), out.shape)) return refusal;
  if (is_row_major(a) && is_row_major(b) && suits_joining(out, dim)) {
    join({{a.shape[dim], first_cell(a)}, {b.shape[dim], first_cell(b)}}, dim, out);
    return std::nullopt;
  }
  copy(a, window(out, a.shape, dim, 0));
  copy(b, window(out, b.shape, dim, a.shape[dim]));
  return std::nullopt;
}

Refused cat_backward(const ConstView& dz, Index dim, Index a_extent, const View& ga, const View& gb) {
  if (refuses_dtypes(dz, ga, gb)) return Refusal::invalid_argument;
  const auto shapes = cat_backward_shapes(dz.shape, dim, a_extent);
  if (!shapes) return shapes.error();
  if (*shapes != std::array{ga.shape, gb.shape}) return Refusal::shape_mismatch;
  copy(window(dz, ga.shape, dim, 0), ga);
  copy(window(dz, gb.shape, dim, a_extent), gb);
  return std::nullopt;
}

}  // namespace kernlaw::impl
