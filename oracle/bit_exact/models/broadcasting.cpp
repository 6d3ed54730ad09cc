// Arithmetic with broadcasting, and its gradients.
#include "oracle/bit_exact/models/builders.hpp"

namespace kernlaw::oracle::models {
namespace {

Model map2(const Call& call, CellExpr::Form operation) {
  const Tensor& a = call.tensor("a");
  const Tensor& b = call.tensor("b");
  const std::optional<Shape> common = broadcast(a.shape, b.shape);
  Model model;
  if (model.refuse_if(!common, Refusal::incompatible_broadcast)) return model;
  return giving(
      std::move(model), *common,
      [&a, &b, operation](const Shape& at, CellExpr& cell) {
        cell.binary(operation, cell_at(a, at), cell_at(b, at));
      },
      [&a, &b, operation] {
        const Shape space = *broadcast(a.shape, b.shape);
        return Bulk{.form = operation,
                    .space = space,
                    .operands = {spread_over(a, space.size()), spread_over(b, space.size())}};
      });
}

/// One term of a gradient, from the cell d of dz and the operands' cells p and q.
using Partial = Term (*)(Word d, Word p, Word q);

Bulk accumulated_in_bulk(Partial partial, const Tensor& g, const Tensor& dz, const Tensor& a,
                         const Tensor& b) {
  const std::size_t rank = dz.shape.size();
  // Called with the indices of `sources` in place of cells, `partial` shows which operands it reads.
  const std::array sources{Strided{}, spread_over(dz, rank), spread_over(a, rank), spread_over(b, rank)};
  const Term term = partial(1, 2, 3);
  Bulk bulk{.form = CellExpr::Form::sum,
            .space = dz.shape,
            .operands = {sources[term.a], sources[term.b], sources[term.c]},
            .term = term.form,
            .buffer = g.cells.data()};
  const Shape strides = strides_in(g.shape, rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (strides[axis] == 0) bulk.summed |= 1U << axis;
  }
  return bulk;
}

/// Adds to each cell of g, in row-major order, one term for each cell of dz that it is broadcast to.
template <Partial partial>
std::unique_ptr<Output> accumulated(const Tensor& g, const Tensor& dz, const Tensor& a, const Tensor& b) {
  const std::size_t rank = dz.shape.size();
  const std::size_t missing = rank - g.shape.size();
  const std::array strides{strides_in(dz.shape, rank), strides_in(a.shape, rank), strides_in(b.shape, rank)};
  Shape axes;  // The axes that are summed over. `spread` has their extents.
  Shape spread;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (dz.shape[axis] == (axis < missing ? 1 : g.shape[axis - missing])) continue;
    axes.push_back(axis);
    spread.push_back(dz.shape[axis]);
  }
  const Index count = cell_count(spread);
  auto state = [=, &g, &dz, &a, &b](const Shape& at, CellExpr& cell) {
    cell.sum(count, cell_at(g, at));
    std::array<Index, 3> place{};
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      for (std::size_t i = 0; i < 3; ++i) place[i] += at[axis] * strides[i][missing + axis];
    }

    std::array<Index, max_rank> along{};
    for (Term& term : cell.terms) {
      term = partial(dz.cells[place[0]], a.cells[place[1]], b.cells[place[2]]);
      for (std::size_t k = axes.size(); k-- > 0;) {
        for (std::size_t i = 0; i < 3; ++i) place[i] += strides[i][axes[k]];
        if (++along[k] < spread[k]) break;
        for (std::size_t i = 0; i < 3; ++i) place[i] -= spread[k] * strides[i][axes[k]];
        along[k] = 0;
      }
    }
  };
  return output_of(
      g.shape, std::move(state), [&] { return accumulated_in_bulk(partial, g, dz, a, b); }, count);
}

template <Partial for_a, Partial for_b>
Model grad2(const Call& call) {
  const Tensor& dz = call.tensor("dz");
  const Tensor& a = call.tensor("a");
  const Tensor& b = call.tensor("b");
  const std::optional<Shape> common = broadcast(a.shape, b.shape);
  Model model;
  model.refuse_if(!common, Refusal::incompatible_broadcast);
  model.refuse_if((common && dz.shape != common) || call.tensor("ga").shape != a.shape ||
                      call.tensor("gb").shape != b.shape,
                  Refusal::shape_mismatch);
  if (model.refused()) return model;
  model.outputs.push_back(accumulated<for_a>(call.tensor("ga"), dz, a, b));
  model.outputs.push_back(accumulated<for_b>(call.tensor("gb"), dz, a, b));
  return model;
}

Term d_id(Word d, Word /*p*/, Word /*q*/) { return {Term::Form::word, d}; }
Term d_neg(Word d, Word /*p*/, Word /*q*/) { return {Term::Form::negated, d}; }
Term d_mul_a(Word d, Word /*p*/, Word q) { return {Term::Form::product, d, q}; }
Term d_mul_b(Word d, Word p, Word /*q*/) { return {Term::Form::product, d, p}; }
Term d_div_a(Word d, Word /*p*/, Word q) { return {Term::Form::quotient, d, q}; }
Term d_div_b(Word d, Word p, Word q) { return {Term::Form::divisor_gradient, d, p, q}; }

}  // namespace

Model add(const Call& call) { return map2(call, CellExpr::Form::add); }
Model sub(const Call& call) { return map2(call, CellExpr::Form::sub); }
Model mul(const Call& call) { return map2(call, CellExpr::Form::mul); }
Model div(const Call& call) { return map2(call, CellExpr::Form::div); }

Model add_backward(const Call& call) { return grad2<d_id, d_id>(call); }
Model sub_backward(const Call& call) { return grad2<d_id, d_neg>(call); }
Model mul_backward(const Call& call) { return grad2<d_mul_a, d_mul_b>(call); }
Model div_backward(const Call& call) { return grad2<d_div_a, d_div_b>(call); }

Model sum_to(const Call& call) {
  const Tensor& dz = call.tensor("dz");
  const Tensor& g = call.tensor("g");
  Model model;
  if (model.refuse_if(broadcast(g.shape, dz.shape) != dz.shape, Refusal::incompatible_broadcast))
    return model;
  model.outputs.push_back(accumulated<d_id>(g, dz, dz, dz));
  return model;
}

}  // namespace kernlaw::oracle::models
