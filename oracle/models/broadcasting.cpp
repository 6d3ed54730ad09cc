// Arithmetic with broadcasting, and its gradients.
#include "core/layout.hpp"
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

/// Each cell of g, plus in row-major order the term of each place of `whole` that the cell is broadcast to.
template <class TermAt>
Output accumulated(const Tensor& g, const Shape& whole, TermAt term_at) {
  const std::size_t missing = whole.size() - g.shape.size();
  Shape spread = whole;
  for (std::size_t axis = 0; axis < g.shape.size(); ++axis) {
    if (g.shape[axis] != 1) spread[missing + axis] = 1;
  }
  return {g.shape, [&g, spread, missing, term_at](const Shape& at, Formula& cell) {
            cell.sum(cell_at(g, at));
            if (cell_count(spread) == 0) return;
            Shape along = Shape::filled(spread.size(), 0);
            do {
              Shape place = along;
              for (std::size_t axis = 0; axis < at.size(); ++axis) place[missing + axis] += at[axis];
              cell.terms.push_back(term_at(place));
            } while (advance(along, spread));
          }};
}

/// The term that dz's cell d gives where the operands' cells are p and q.
using Partial = Term (*)(Word d, Word p, Word q);

Model grad2(const Call& call, Partial for_a, Partial for_b) {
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
  for (const auto& [name, partial] : {std::pair("ga", for_a), std::pair("gb", for_b)}) {
    model.outputs.push_back(
        accumulated(call.tensor(name), dz.shape, [&dz, &a, &b, term = partial](const Shape& at) {
          return term(cell_at(dz, at), broadcast_at(a, at), broadcast_at(b, at));
        }));
  }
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

Model add_backward(const Call& call) { return grad2(call, d_id, d_id); }
Model sub_backward(const Call& call) { return grad2(call, d_id, d_neg); }
Model mul_backward(const Call& call) { return grad2(call, d_mul_a, d_mul_b); }
Model div_backward(const Call& call) { return grad2(call, d_div_a, d_div_b); }

Model sum_to(const Call& call) {
  const Tensor& dz = call.tensor("dz");
  const Tensor& g = call.tensor("g");
  Model model;
  if (model.refuse_if(broadcast(g.shape, dz.shape) != dz.shape, Refusal::incompatible_broadcast))
    return model;
  model.outputs.push_back(
      accumulated(g, dz.shape, [&dz](const Shape& at) { return d_id(cell_at(dz, at), 0, 0); }));
  return model;
}

}  // namespace kernlaw::oracle::models
