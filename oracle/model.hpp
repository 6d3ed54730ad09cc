// The naive model of a call: its refusals, and a formula for each cell that it gives.
#pragma once

#include "core/operations.hpp"
#include "kernlaw/oracle.hpp"
#include "oracle/arithmetic.hpp"
#include "oracle/formula.hpp"

namespace kernlaw::oracle {

struct Output {
  Shape shape;
  std::function<void(const Shape& at, Formula& cell)> formula;
};

/// It refers to its call, which must outlive it.
struct Model {
  /// Every way in which the call is wrong, in the order of the checks. The first is the answer.
  std::vector<Refusal> refusals;
  /// The specification takes the call, but mainstream libraries do not.
  bool unusual = false;
  /// In the order of Outcome::tensors.
  std::vector<Output> outputs;
  std::vector<Natural> numbers;

  /// Notes a refusal if the condition holds, and returns the condition.
  bool refuse_if(bool wrong, Refusal why) {
    if (wrong) refusals.push_back(why);
    return wrong;
  }
  bool refused() const { return !refusals.empty(); }
  std::vector<Shape> output_shapes() const {
    std::vector<Shape> shapes;
    shapes.reserve(outputs.size());
    for (const Output& output : outputs) shapes.push_back(output.shape);
    return shapes;
  }
  /// Adds an output, unless the call is refused.
  Model&& gives(const Shape& shape, decltype(Output::formula) formula) {
    if (!refused()) outputs.push_back({shape, std::move(formula)});
    return std::move(*this);
  }
};

Model model_of(const Call& call);
Tensor evaluate(const Output& output, const Arithmetic& arithmetic);
Outcome evaluate(const Model& model, const Arithmetic& arithmetic);

namespace models {

#define OPERATION(name, parameters, results) Model name(const Call& call);
#define INNER OPERATION
#include "core/operations.def"
#undef OPERATION
#undef INNER

inline Word cell_at(const Tensor& tensor, const Shape& at) {
  Index position = 0;
  for (std::size_t axis = 0; axis < at.size(); ++axis) position = position * tensor.shape[axis] + at[axis];
  return tensor.cells[position];
}

/// The cell of a tensor that lacks one of the coordinates' axes. An axis past the rank is none of them.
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
  Index step = 1;

  Word operator[](Index k) const { return cells[first + k * step]; }
};

inline Line line(const Tensor& tensor, const Shape& at, Index along) {
  Line found{tensor.cells};
  for (std::size_t axis = 0; axis < at.size(); ++axis) {
    found.first = found.first * tensor.shape[axis] + (axis == along ? 0 : at[axis]);
    if (axis > along) found.step *= tensor.shape[axis];
  }
  return found;
}

/// The cell that coordinates of a larger shape reach: axes align from the right, and a unit axis repeats.
inline Word broadcast_at(const Tensor& tensor, const Shape& at) {
  const std::size_t missing = at.size() - tensor.shape.size();
  Index position = 0;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] != 1) position = position * tensor.shape[axis] + at[missing + axis];
  }
  return tensor.cells[position];
}

/// The shape that both broadcast to, if there is one.
std::optional<Shape> broadcast(const Shape& a, const Shape& b);

/// The shape with another extent at `axis`, or without that axis. Past the rank nothing changes.
Shape with_extent(Shape shape, Index axis, Index extent);
Shape without_axis(Shape shape, Index axis);

Output unchanged(const Tensor& tensor);

}  // namespace models
}  // namespace kernlaw::oracle
