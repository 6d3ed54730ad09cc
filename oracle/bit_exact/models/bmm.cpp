// The batched matrix product and its gradients.
#include "oracle/bit_exact/models/builders.hpp"

namespace kernlaw::oracle::models {
namespace {

Bulk product_in_bulk(const Tensor& x, std::size_t x_axis, const Tensor& y, std::size_t y_axis) {
  const Shape across = row_major_strides(x.shape);
  const Shape down = row_major_strides(y.shape);
  return {.form = CellExpr::Form::sum,
          .space = {x.shape[0], x.shape[3 - x_axis], y.shape[3 - y_axis], x.shape[x_axis]},
          .operands = {{{x.cells.data(), {across[0], across[3 - x_axis], 0, across[x_axis]}},
                        {y.cells.data(), {down[0], 0, down[3 - y_axis], down[y_axis]}}}},
          .summed = 1U << 3,
          .term = Term::Form::product,
          .is_matrix_product = true};
}

/// out[b, i, j] is the sum over t of the products, where t runs along axis `x_axis` of x and `y_axis` of y.
Model contracted(const Tensor& x, std::size_t x_axis, const Tensor& y, std::size_t y_axis) {
  Model model;
  const bool fit = x.shape.size() == 3 && y.shape.size() == 3 && x.shape[0] == y.shape[0] &&
                   x.shape[x_axis] == y.shape[y_axis];
  if (model.refuse_if(!fit, Refusal::shape_mismatch)) return model;
  const Index length = x.shape[x_axis];
  return giving(
      std::move(model), {x.shape[0], x.shape[3 - x_axis], y.shape[3 - y_axis]},
      [=, &x, &y](const Shape& at, CellExpr& cell) {
        const Line across = line(x, {at[0], at[1], at[1]}, x_axis);
        const Line down = line(y, {at[0], at[2], at[2]}, y_axis);
        cell.sum(length);
        for (Index t = 0; t < length; ++t) cell.terms[t] = {Term::Form::product, across[t], down[t]};
      },
      [=, &x, &y] { return product_in_bulk(x, x_axis, y, y_axis); }, length);
}

}  // namespace

Model bmm(const Call& call) { return contracted(call.tensor("x"), 2, call.tensor("y"), 1); }
Model bmm_dx(const Call& call) { return contracted(call.tensor("dz"), 2, call.tensor("y"), 2); }
Model bmm_dy(const Call& call) { return contracted(call.tensor("x"), 1, call.tensor("dz"), 1); }

}  // namespace kernlaw::oracle::models
