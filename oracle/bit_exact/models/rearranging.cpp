// The operations that only move cells: reshape, permute, cat, and their gradients.
#include "oracle/bit_exact/models/builders.hpp"

namespace kernlaw::oracle::models {
namespace {

Model relabelled(const Tensor& x, const Shape& shape) {
  Model model;
  model.refuse_if(cell_count(shape) != x.cells.size(), Refusal::shape_mismatch);
  return giving(
      std::move(model), shape,
      [&x, shape](const Shape& at, CellExpr& cell) {
        Index position = 0;
        for (std::size_t axis = 0; axis < at.size(); ++axis) position = position * shape[axis] + at[axis];
        cell.copy(x.cells[position]);
      },
      [&x] { return copy_of_all(x); });
}

bool is_permutation(const Shape& perm, std::size_t rank) {
  for (Index axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(perm, axis) != 1) return false;
  }
  return perm.size() == rank;
}

/// Item d of the result is item perm[d] of the list.
Shape picked(const Shape& list, const Shape& perm) {
  Shape result;
  for (const Index from : perm) result.push_back(list[from]);
  return result;
}

/// Item perm[d] of the result is item d of the list.
Shape placed(const Shape& list, const Shape& perm) {
  Shape result = list;
  for (std::size_t d = 0; d < perm.size(); ++d) result[perm[d]] = list[d];
  return result;
}

Model reordered(const Tensor& x, const Shape& perm, decltype(picked)* shape_from,
                decltype(picked)* source_of) {
  Model model;
  if (model.refuse_if(!is_permutation(perm, x.shape.size()), Refusal::not_a_permutation)) return model;
  return giving(
      std::move(model), shape_from(x.shape, perm),
      [&x, perm, source_of](const Shape& at, CellExpr& cell) { cell.copy(cell_at(x, source_of(at, perm))); },
      [&x, perm, shape_from] {
        return Bulk{.space = shape_from(x.shape, perm),
                    .operands = {{{x.cells.data(), shape_from(row_major_strides(x.shape), perm)}}}};
      });
}

}  // namespace

Model reshape(const Call& call) { return relabelled(call.tensor("x"), call.shape()); }
Model flatten(const Call& call) { return relabelled(call.tensor("x"), {call.tensor("x").cells.size()}); }
Model permute(const Call& call) { return reordered(call.tensor("x"), call.shape("perm"), picked, placed); }
Model permute_backward(const Call& call) {
  return reordered(call.tensor("dy"), call.shape("perm"), placed, picked);
}

Model transpose(const Call& call) {
  const Tensor& x = call.tensor("x");
  const Index i = call.index("i");
  const Index j = call.index("j");
  Model model;
  if (model.refuse_if(std::max(i, j) >= x.shape.size(), Refusal::axis_out_of_bounds)) return model;
  Shape perm;
  for (Index axis = 0; axis < x.shape.size(); ++axis) perm.push_back(axis);
  std::swap(perm[i], perm[j]);
  return reordered(x, perm, picked, placed);
}

Model cat(const Call& call) {
  const Tensor& a = call.tensor("a");
  const Tensor& b = call.tensor("b");
  const Index dim = call.index("dim");
  Model model;
  model.refuse_if(dim >= a.shape.size(), Refusal::axis_out_of_bounds);
  model.refuse_if(with_extent(a.shape, dim, 0) != with_extent(b.shape, dim, 0), Refusal::shape_mismatch);
  model.refuse_if(dim >= b.shape.size(), Refusal::axis_out_of_bounds);
  if (model.refused()) return model;
  return giving(
      std::move(model), with_extent(a.shape, dim, a.shape[dim] + b.shape[dim]),
      [&a, &b, dim](const Shape& at, CellExpr& cell) {
        cell.copy(at[dim] < a.shape[dim] ? cell_at(a, at) : line(b, at, dim)[at[dim] - a.shape[dim]]);
      },
      [&a, &b, dim] {
        const Shape shape = with_extent(a.shape, dim, a.shape[dim] + b.shape[dim]);
        return Bulk{.space = shape,
                    .insertions = {rows_of(shape, dim, {.length = a.shape[dim]}, a.cells.data()),
                                   rows_of(shape, dim, {a.shape[dim], 1, b.shape[dim]}, b.cells.data())}};
      });
}

Model cat_backward(const Call& call) {
  const Tensor& dz = call.tensor("dz");
  const Index dim = call.index("dim");
  const Index split = call.index("a_extent");
  Model model;
  if (model.refuse_if(dim >= dz.shape.size(), Refusal::axis_out_of_bounds)) return model;
  if (model.refuse_if(split > dz.shape[dim], Refusal::out_of_range)) return model;
  const auto window = [&dz, dim](Index first, Index length) {
    return output_of(
        with_extent(dz.shape, dim, length),
        [&dz, dim, first](const Shape& at, CellExpr& cell) { cell.copy(line(dz, at, dim)[first + at[dim]]); },
        [&dz, dim, first, length] { return copy_of_rows(dz, dim, {.start = first, .length = length}); });
  };
  model.outputs.push_back(window(0, split));
  model.outputs.push_back(window(split, dz.shape[dim] - split));
  return model;
}

}  // namespace kernlaw::oracle::models
