// A whole output as one operation over strided views of the operands. The fast judge works from this Bulk,
// and the exact tier from each cell's CellExpr, so each statement checks the other.
#pragma once

#include <memory>

#include "oracle/bit_exact/models/cell_expr.hpp"

namespace kernlaw::oracle {

/// A view of an operand: its first cell, and its stride along each axis of Bulk::space.
struct Strided {
  const Word* first = nullptr;
  Shape strides;
};

/// A contiguous tensor, and the strided part of the output that it is copied to.
struct Insertion {
  const Word* cells = nullptr;
  Shape shape;
  Index offset = 0;
  Shape strides;
};

struct Bulk {
  CellExpr::Form form = CellExpr::Form::copy;
  /// The iteration space. The axes that are not summed give the output's cells, and the summed axes give each
  /// cell's terms, both in row-major order.
  Shape space;
  /// The operands a, b and c of the CellExpr, or of each Term if it is a sum.
  std::array<Strided, 3> operands{};

  /// Bit i is set if axis i is summed.
  unsigned summed = 0;
  Term::Form term = Term::Form::word;
  /// The gradient buffer that the sums start from, if there is one.
  const Word* buffer = nullptr;
  std::optional<Index> count{};
  Index times = 0;
  /// Set only for the bias gradient, whose space is [images, channels, plane].
  std::shared_ptr<const Grouping> grouping{};
  /// A matrix product's space is [batch, rows, columns, summed axis].
  bool is_matrix_product = false;

  /// A copy with no operand fills the output with +0, and then writes these tensors into it.
  std::vector<Insertion> insertions{};
  Element element = Element::float32;

  bool is_summed(std::size_t axis) const { return (summed >> axis & 1U) != 0; }
  /// The iteration space with each summed axis cut to extent 1.
  Shape cell_shape() const {
    Shape shape = space;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (is_summed(axis)) shape[axis] = 1;
    }
    return shape;
  }
  Index cells() const { return cell_count(cell_shape()); }
};

/// The strides of a row-major tensor that is broadcast to `rank` axes. A broadcast axis has stride 0.
inline Shape strides_in(const Shape& shape, std::size_t rank) {
  Shape strides = Shape::filled(rank, 0);
  Index stride = 1;
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    const Index extent = shape[shape.size() - back];
    if (extent != 1) strides[rank - back] = stride;
    stride *= extent;
  }
  return strides;
}

inline Shape row_major_strides(const Shape& shape) { return strides_in(shape, shape.size()); }

}  // namespace kernlaw::oracle
