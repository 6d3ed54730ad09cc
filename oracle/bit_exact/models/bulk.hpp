// All of an output's cells at once, as one form over strided views of the operands. The fast judge works
// from this and the exact tier from each cell's formula, so each checks the other's statement.
#pragma once

#include <memory>

#include "oracle/bit_exact/models/formula.hpp"

namespace kernlaw::oracle {

/// An operand's cells, with how far they move along each axis of a space.
struct Strided {
  const Word* first = nullptr;
  Shape steps;
};

/// Where in the output a whole tensor is copied to.
struct Insertion {
  const Word* cells = nullptr;
  Shape shape;
  Index offset = 0;
  Shape steps;
};

struct Bulk {
  Formula::Form form = Formula::Form::copy;
  /// A place for each cell, or for each term of each sum. The axes that are not summed give the cells in
  /// row-major order, and the summed ones give a cell's terms in that order.
  Shape space;
  /// The formula's a, b and c, or those of each term.
  std::array<Strided, 3> operands{};

  /// Bit i is set if axis i is summed.
  unsigned summed = 0;
  Term::Form term = Term::Form::word;
  /// The gradient buffer that the sums start from, if there is one.
  const Word* buffer = nullptr;
  std::optional<Index> count{};
  Index times = 0;
  /// If set, the space is images, channels and a plane.
  std::shared_ptr<const Grouping> grouping{};
  /// If so, the space is a batch, rows, columns and the summed axis.
  bool is_matrix_product = false;

  /// A copy with no operand is +0, but for these.
  std::vector<Insertion> insertions{};
  Element element = Element::float32;

  bool is_summed(std::size_t axis) const { return (summed >> axis & 1U) != 0; }
  /// The space, with one place on each summed axis.
  Shape cell_shape() const {
    Shape shape = space;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (is_summed(axis)) shape[axis] = 1;
    }
    return shape;
  }
  Index cells() const { return cell_count(cell_shape()); }
};

/// How far a tensor's row-major position moves with each axis of a shape of that rank that it broadcasts to.
inline Shape steps_in(const Shape& shape, std::size_t rank) {
  Shape steps = Shape::filled(rank, 0);
  Index step = 1;
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    const Index extent = shape[shape.size() - back];
    if (extent != 1) steps[rank - back] = step;
    step *= extent;
  }
  return steps;
}

inline Shape row_major_steps(const Shape& shape) { return steps_in(shape, shape.size()); }

}  // namespace kernlaw::oracle
