// The batched matrix product. Its gradients are the same product of transposed views.
#include <numeric>

#include "impl/traversal/elementwise.hpp"
#include "impl/traversal/fold.hpp"
#include "impl/traversal/parallel.hpp"
#include "impl/traversal/product_tiling.hpp"
#include "impl/traversal/views.hpp"

namespace kernlaw::impl {
namespace {

using std::int64_t;

/// Another rank is left as it is, to be refused.
template <class T>
PerAxis<T> transposed(PerAxis<T> axes) {
  if (axes.size() == 3) std::swap(axes[1], axes[2]);
  return axes;
}

template <class Cell>
BasicView<Cell> transposed(const BasicView<Cell>& matrices) {
  return view_from(first_cell(matrices), transposed(matrices.shape), transposed(matrices.strides));
}

/// The matrix at that place in the batch, from a row and a column on.
template <class Cell>
Panel<ConstLike<Cell, void>> matrix(const BasicView<Cell>& matrices, int64_t index, int64_t row,
                                    int64_t column) {
  const Strides& strides = matrices.strides;
  return {first_cell(matrices) + (index * strides[0] + row * strides[1] + column * strides[2]), strides[1],
          strides[2]};
}

/// The terms are [batch, n, m, k], summed over the last axis.
void fold_products(const ConstView& x, const ConstView& y, const View& out) {
  const Shape terms{out.shape[0], out.shape[1], out.shape[2], x.shape[2]};
  sum_terms({Term::product, broadcast_to(with_unit_axis(x, 2), terms), with_unit_axis(transposed(y), 1)},
            with_unit_axis(out, 3));
}

/// Threads take whole matrices, or else bands along the longer side of each.
void multiply(const ConstView& x, const ConstView& y, const View& out) {
  const auto batch = static_cast<int64_t>(out.shape[0]);
  const auto rows = static_cast<int64_t>(out.shape[1]);
  const auto columns = static_cast<int64_t>(out.shape[2]);
  const auto depth = static_cast<int64_t>(x.shape[2]);
  const int64_t cells = batch * std::max({rows * columns * depth / tuning::products_per_cell, rows * columns,
                                          rows * depth, depth * columns});
  const int64_t workers = threads_for(cells);
  const bool shallow = depth < tuning::shallow_product && rows >= workers * tuning::shallow_product;
  // Each thread packs all of the factor that is not cut, which is quickest if its rows are contiguous.
  const bool cuts_rows = shallow || (rows == columns ? y.strides[2] == 1 : rows > columns);
  const int64_t side = cuts_rows ? rows : columns;
  const int64_t band =
      workers == 1 ? side : share_of(side, workers / std::gcd(workers, batch), tuning::product_share);
  const int64_t bands = (side - 1) / band + 1;
  const Kernels& target = kernels();
  const ProductTiling tiling = product_tiling(target.registers);
  for_each_range(batch * bands, cells, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t index = bands == 1 ? task : task / bands;
      const int64_t first = (task - index * bands) * band;
      const int64_t length = std::min(band, side - first);
      const int64_t row = cuts_rows ? first : 0;
      const int64_t column = cuts_rows ? 0 : first;
      target.multiply(cuts_rows ? Block{length, columns} : Block{rows, length}, depth,
                      matrix(out, index, row, column), matrix(x, index, row, 0), matrix(y, index, 0, column),
                      tiling);
    }
  });
}

/// Whether the lanes are better laid down the result's columns.
bool prefers_transposed(const View& out) {
  const auto rows = static_cast<int64_t>(out.shape[1]);
  const auto columns = static_cast<int64_t>(out.shape[2]);
  if (columns < tuning::narrow_product) return rows > columns;
  return rows >= tuning::narrow_product && out.strides[1] == 1;
}

}  // namespace

ResultShape bmm_shape(const Shape& x, const Shape& y) {
  if (x.size() != 3 || y.size() != 3 || x[0] != y[0] || x[2] != y[1])
    return tl::unexpected(Refusal::shape_mismatch);
  return Shape{x[0], x[1], y[2]};
}

ResultShape bmm_dx_shape(const Shape& dz, const Shape& y) { return bmm_shape(dz, transposed(y)); }

ResultShape bmm_dy_shape(const Shape& x, const Shape& dz) { return bmm_shape(transposed(x), dz); }

Refused bmm(const ConstView& x, const ConstView& y, const View& out) {
  if (refuses_dtypes(x, y, out)) return Refusal::invalid_argument;
  if (const Refused refusal = mismatch(bmm_shape(x.shape, y.shape), out.shape)) return refusal;
  if (cell_count(out.shape) == 0 || x.shape[2] == 0) {
    clear(out);
  } else if (static_cast<int64_t>(out.shape[1] * out.shape[2]) < tuning::folded_product_cells) {
    fold_products(x, y, out);
  } else if (prefers_transposed(out)) {
    multiply(transposed(y), transposed(x), transposed(out));
  } else {
    multiply(x, y, out);
  }
  return std::nullopt;
}

Refused bmm_dx(const ConstView& dz, const ConstView& y, const View& out) {
  return bmm(dz, transposed(y), out);
}

Refused bmm_dy(const ConstView& x, const ConstView& dz, const View& out) {
  return bmm(transposed(x), dz, out);
}

}  // namespace kernlaw::impl
