// Helpers for writing a model, which states an expression for each cell of its results.
#pragma once

#include "oracle/bit_exact/judge/bit_exact_output.hpp"
#include "oracle/bit_exact/models/shapes.hpp"
#include "oracle/model.hpp"

namespace kernlaw::oracle::models {

#define OPERATION(name, parameters, results) Model name(const Call& call);
#define INNER OPERATION
#include "core/operations.def"
#undef OPERATION
#undef INNER

/// For an output with no Bulk. The exact tier then judges every cell, which suits small outputs only.
struct NoBulk {
  Bulk operator()() const { throw std::logic_error("the output has no description in bulk"); }
};

/// Makes an output from `state(const Shape& at, CellExpr& cell)`, which states one cell, and `describe()`,
/// which returns a Bulk for all of them. `terms` is the length of each cell's sum.
template <class State, class Describe = NoBulk>
std::unique_ptr<Output> output_of(const Shape& shape, State&& state, Describe&& describe = {},
                                  Index terms = 1) {
  struct Stated final : BitExactOutput {
    Stated(const Shape& extents, State&& each, Describe&& all, Index length)
        : BitExactOutput(extents, length),
          state(std::forward<State>(each)),
          describe(std::forward<Describe>(all)) {}
    void state_cell(const Shape& at, CellExpr& cell) const override {
      cell.element = element;
      state(at, cell);
    }
    bool has_bulk() const override { return !std::is_same_v<Describe, NoBulk>; }
    Bulk bulk() const override {
      Bulk all = describe();
      all.element = element;
      return all;
    }
    std::decay_t<State> state;
    std::decay_t<Describe> describe;
  };
  return std::make_unique<Stated>(shape, std::forward<State>(state), std::forward<Describe>(describe), terms);
}

/// Appends an output_of(...) to the model, unless the call is refused.
template <class State, class Describe = NoBulk>
Model giving(Model model, const Shape& shape, State&& state, Describe&& describe = {}, Index terms = 1) {
  if (model.refused()) return model;
  model.outputs.push_back(
      output_of(shape, std::forward<State>(state), std::forward<Describe>(describe), terms));
  return model;
}

/// A view of the tensor, broadcast to a shape of that rank.
inline Strided spread_over(const Tensor& tensor, std::size_t rank) {
  return {tensor.cells.data(), strides_in(tensor.shape, rank)};
}

inline Bulk copy_of_all(const Tensor& x) {
  return {.space = {x.cells.size()}, .operands = {{{x.cells.data(), {1}}}}};
}

/// The rows start, start + step, ... of one axis.
struct Rows {
  Index start = 0;
  Index step = 1;
  Index length = 0;
};

/// An Insertion that writes `cells` to some rows of a row-major tensor of that shape.
inline Insertion rows_of(const Shape& shape, Index dim, Rows rows, const Word* cells = nullptr) {
  Shape strides = row_major_strides(shape);
  const Index offset = rows.start * strides[dim];
  strides[dim] *= rows.step;
  return {cells, with_extent(shape, dim, rows.length), offset, strides};
}

inline Bulk copy_of_rows(const Tensor& x, Index dim, Rows rows) {
  const Insertion place = rows_of(x.shape, dim, rows);
  return {.space = place.shape, .operands = {{{x.cells.data() + place.offset, place.strides}}}};
}

/// The cell at `at`, with broadcasting: axes align from the right, and an axis of extent 1 repeats.
inline Word cell_at(const Tensor& tensor, const Shape& at) {
  const std::size_t missing = at.size() - tensor.shape.size();
  Index position = 0;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] != 1) position = position * tensor.shape[axis] + at[missing + axis];
  }
  return tensor.cells[position];
}

/// The cell at `at`, ignoring the coordinate on axis `lacking`. If there is no such axis, none is ignored.
inline Word cell_without(const Tensor& tensor, const Shape& at, Index lacking) {
  Index position = 0;
  for (std::size_t axis = 0, own = 0; axis < at.size(); ++axis) {
    if (axis != lacking) position = position * tensor.shape[own++] + at[axis];
  }
  return tensor.cells[position];
}

/// The cells along one axis, with the other coordinates fixed.
struct Line {
  const std::vector<Word>& cells;
  Index first = 0;
  Index stride = 1;

  Word operator[](Index k) const { return cells[first + k * stride]; }
};

inline Line line(const Tensor& tensor, const Shape& at, Index along) {
  Line found{tensor.cells};
  for (std::size_t axis = 0; axis < at.size(); ++axis) {
    found.first = found.first * tensor.shape[axis] + (axis == along ? 0 : at[axis]);
    if (axis > along) found.stride *= tensor.shape[axis];
  }
  return found;
}

inline std::unique_ptr<Output> unchanged(const Tensor& tensor) {
  return output_of(
      tensor.shape, [&tensor](const Shape& at, CellExpr& cell) { cell.copy(cell_at(tensor, at)); },
      [&tensor] { return copy_of_all(tensor); });
}

}  // namespace kernlaw::oracle::models
