#include "oracle/model.hpp"

#include <unordered_map>

#include "core/layout.hpp"
#include "oracle/evaluate.hpp"

namespace kernlaw::oracle {

Model model_of(const Call& call) {
  static const std::unordered_map<const Operation*, Model (*)(const Call&)> table{
#define OPERATION(name, parameters, results) {&op::name, models::name},
#define INNER OPERATION
#include "core/operations.def"
  };
  Model model = table.at(call.operation)(call);
  const bool writes_nothing = model.outputs.empty();
  bool huge = std::ranges::any_of(model.outputs,
                                  [](const Output& out) { return is_huge_and_empty(out.shape, max_cells); });
  for_each_tensor(call, [&](const Tensor& tensor, bool written) {
    if (written && writes_nothing) model.outputs.push_back(models::unchanged(tensor));
    huge = huge || is_huge_and_empty(tensor.shape, max_cells);
  });
  model.unusual = model.unusual || (huge && !model.refused());
  return model;
}

Tensor evaluate(const Output& output, const Arithmetic& arithmetic) {
  Tensor tensor{output.shape, std::vector<Word>(cell_count(output.shape))};
  Shape at = Shape::filled(output.shape.size(), 0);
  Formula formula;
  for (Word& cell : tensor.cells) {
    output.formula(at, formula);
    cell = evaluate(formula, arithmetic);
    advance(at, output.shape);
  }
  return tensor;
}

Outcome evaluate(const Model& model, const Arithmetic& arithmetic) {
  Outcome outcome{std::nullopt, {}, model.numbers};
  if (model.refused()) outcome.refusal = model.refusals.front();
  for (const Output& output : model.outputs) {
    if (cell_count(output.shape) > max_cells) throw InputError("the result is past the limit of 2^28 cells");
    outcome.tensors.push_back(evaluate(output, arithmetic));
  }
  return outcome;
}

Outcome answer(const Call& call) {
  validate(call);
  return evaluate(model_of(call), integer_arithmetic);
}

namespace models {

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
  Shape common;
  for (std::size_t from_end = std::max(a.size(), b.size()); from_end > 0; --from_end) {
    const Index x = from_end <= a.size() ? a[a.size() - from_end] : 1;
    const Index y = from_end <= b.size() ? b[b.size() - from_end] : 1;
    if (x != y && x != 1 && y != 1) return std::nullopt;
    common.push_back(x == 1 ? y : x);
  }
  return common;
}

Shape with_extent(Shape shape, Index axis, Index extent) {
  if (axis < shape.size()) shape[axis] = extent;
  return shape;
}

Shape without_axis(Shape shape, Index axis) {
  if (axis < shape.size()) shape.erase(axis);
  return shape;
}

Output unchanged(const Tensor& tensor) {
  return {tensor.shape, [&tensor](const Shape& at, Formula& cell) { cell.copy(cell_at(tensor, at)); }};
}

}  // namespace models
}  // namespace kernlaw::oracle
