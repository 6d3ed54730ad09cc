// Sums and means, over an axis and over everything, and their gradients.
#include "oracle/bit_exact/models/builders.hpp"

namespace kernlaw::oracle::models {
namespace {

/// An axis past the rank has size 1.
Index size_at(const Shape& shape, Index axis) { return axis < shape.size() ? shape[axis] : 1; }

/// The sums of x, taken to have the shape `space`, along one axis.
Bulk sums_in_bulk(const Tensor& x, const Shape& space, Index axis, bool is_mean) {
  Bulk bulk{.form = CellExpr::Form::sum,
            .space = space,
            .operands = {{{x.cells.data(), row_major_strides(space)}}}};
  if (axis < space.size()) bulk.summed = 1U << axis;
  if (is_mean) bulk.count = size_at(space, axis);
  return bulk;
}

/// Broadcasts dy along one axis of `space`. For a mean, each cell is also divided by that axis's extent.
Bulk spread_in_bulk(const Tensor& dy, const Shape& space, Index axis, bool is_mean) {
  Bulk bulk{.space = space,
            .operands = {{{dy.cells.data(), row_major_strides(with_extent(space, axis, 1))}}}};
  if (is_mean) {
    bulk.form = CellExpr::Form::over_count;
    bulk.count = size_at(space, axis);
  }
  return bulk;
}

void spread_cell(Word dy, Index count, bool is_mean, CellExpr& cell) {
  return is_mean ? cell.over_count(dy, count) : cell.copy(dy);
}

Model over_axis(const Call& call, bool keeps_axis, bool is_mean) {
  const Tensor& x = call.tensor("x");
  const Index axis = call.index("axis");
  const bool exists = axis < x.shape.size();
  const Index size = size_at(x.shape, axis);
  return giving(
      {.unusual = !exists}, keeps_axis ? with_extent(x.shape, axis, 1) : without_axis(x.shape, axis),
      [=, &x](Shape at, CellExpr& cell) {
        cell.sum(size);
        if (is_mean) cell.count = size;
        if (exists && !keeps_axis) at.insert(axis, 0);
        const Line terms = line(x, at, axis);
        for (Index k = 0; k < size; ++k) cell.terms[k] = {Term::Form::word, terms[k]};
      },
      [=, &x] { return sums_in_bulk(x, x.shape, axis, is_mean); }, size);
}

Model over_all(const Call& call, bool is_mean) {
  const Tensor& x = call.tensor("x");
  return giving(
      {}, {},
      [&x, is_mean](const Shape&, CellExpr& cell) {
        cell.sum(x.cells.size());
        if (is_mean) cell.count = x.cells.size();
        for (Index k = 0; k < x.cells.size(); ++k) cell.terms[k] = {Term::Form::word, x.cells[k]};
      },
      [&x, is_mean] { return sums_in_bulk(x, {x.cells.size()}, 0, is_mean); }, x.cells.size());
}

Model along_axis(const Call& call, bool is_mean) {
  const Tensor& dy = call.tensor("dy");
  const Shape& shape = call.shape();
  const Index axis = call.index("axis");
  Model model;
  model.refuse_if(dy.shape != without_axis(shape, axis), Refusal::shape_mismatch);
  model.unusual = axis >= shape.size() && !model.refused();
  return giving(
      std::move(model), shape,
      [&dy, &shape, axis, is_mean](const Shape& at, CellExpr& cell) {
        spread_cell(cell_without(dy, at, axis), size_at(shape, axis), is_mean, cell);
      },
      [&dy, &shape, axis, is_mean] { return spread_in_bulk(dy, shape, axis, is_mean); });
}

Model along_all(const Call& call, bool is_mean) {
  const Tensor& dy = call.tensor("dy");
  Model model;
  model.refuse_if(!dy.shape.empty(), Refusal::shape_mismatch);
  const Index count = cell_count(call.shape());
  return giving(
      std::move(model), call.shape(),
      [&dy, count, is_mean](const Shape&, CellExpr& cell) { spread_cell(dy.cells[0], count, is_mean, cell); },
      [&dy, count, is_mean] { return spread_in_bulk(dy, {count}, 0, is_mean); });
}

}  // namespace

Model sum_axis(const Call& call) { return over_axis(call, call.index("keepdim") != 0, false); }
Model mean_axis(const Call& call) { return over_axis(call, false, true); }
Model sum_all(const Call& call) { return over_all(call, false); }
Model mean_all(const Call& call) { return over_all(call, true); }
Model sum_axis_backward(const Call& call) { return along_axis(call, false); }
Model mean_axis_backward(const Call& call) { return along_axis(call, true); }
Model sum_all_backward(const Call& call) { return along_all(call, false); }
Model mean_all_backward(const Call& call) { return along_all(call, true); }

}  // namespace kernlaw::oracle::models
