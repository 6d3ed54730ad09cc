// Arithmetic with broadcasting, and its gradients.
#include "oracle/model.hpp"

namespace kernlaw::oracle::models {
namespace {

Model map2(const Call& call, Formula::Form operation) {
  const Tensor& a = call.tensor("a");
  const Tensor& b = call.tensor("b");
  const std::optional<Shape> common = broadcast(a.shape, b.shape);
  Model model;
  if (model.refuse_if(!common, Refusal::incompatible_broadcast)) return model;
  return model.gives(*common, [&a, &b, operation](const Shape& at, Formula& cell) {
    cell.binary(operation, broadcast_at(a, at), broadcast_at(b, at));
  });
}

/// How far a tensor's row-major position moves with each axis of a shape of that rank that it broadcasts to.
Shape steps_in(const Shape& shape, std::size_t rank) {
  Shape steps = Shape::filled(rank, 0);
  Index step = 1;
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    const Index extent = shape[shape.size() - back];
    if (extent != 1) steps[rank - back] = step;
    step *= extent;
  }
  return steps;
}

/// The term that dz's cell d gives where the operands' cells are p and q.
using Partial = Term (*)(Word d, Word p, Word q);

/// Each cell of g, plus in row-major order the term of each place of dz that the cell is broadcast to.
template <Partial partial>
Output accumulated(const Tensor& g, const Tensor& dz, const Tensor& a, const Tensor& b) {
  const std::size_t rank = dz.shape.size();
  const std::size_t missing = rank - g.shape.size();
  const std::array steps{steps_in(dz.shape, rank), steps_in(a.shape, rank), steps_in(b.shape, rank)};
  Shape axes;  // Those that are summed over, and their extents.
  Shape spread;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (dz.shape[axis] == (axis < missing ? 1 : g.shape[axis - missing])) continue;
    axes.push_back(axis);
    spread.push_back(dz.shape[axis]);
  }
  return {g.shape, [=, &g, &dz, &a, &b, count = cell_count(spread)](const Shape& at, Formula& cell) {
            cell.sum(count, cell_at(g, at));
            std::array<Index, 3> place{};
            for (std::size_t axis = 0; axis < at.size(); ++axis) {
              for (std::size_t i = 0; i < 3; ++i) place[i] += at[axis] * steps[i][missing + axis];
            }

            std::array<Index, max_rank> along{};
            for (Term& term : cell.terms) {
              term = partial(dz.cells[place[0]], a.cells[place[1]], b.cells[place[2]]);
              for (std::size_t k = axes.size(); k-- > 0;) {
                for (std::size_t i = 0; i < 3; ++i) place[i] += steps[i][axes[k]];
                if (++along[k] < spread[k]) break;
                for (std::size_t i = 0; i < 3; ++i) place[i] -= spread[k] * steps[i][axes[k]];
                along[k] = 0;
              }
            }
          }};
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

Model add(const Call& call) { return map2(call, Formula::Form::add); }
Model sub(const Call& call) { return map2(call, Formula::Form::sub); }
Model mul(const Call& call) { return map2(call, Formula::Form::mul); }
Model div(const Call& call) { return map2(call, Formula::Form::div); }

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
