#include "formulas/folding.hpp"

#include <fmt/format.h>

#include "formulas/sizes.hpp"

namespace kernlaw::formulas {

Shape folded(Shape shape, std::size_t rank) {
  if (rank == 0) return cell_count(shape) == 1 ? Shape{} : shape;
  while (shape.size() < rank) shape.insert(0, 1);
  for (; shape.size() > rank; shape.erase(0)) shape[1] *= shape[0];
  return shape;
}

std::vector<Shape> fold_arguments(Call& call) {
  if (!is_formula(*call.operation)) return {};
  const Program& program = program_of(*call.operation);
  // For an axis that comes first in some argument, the extents that it stood for there.
  std::map<std::size_t, Shape> unfolded;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    auto* tensor = std::get_if<Tensor>(&call.arguments[i]);
    if (tensor == nullptr) continue;
    const std::vector<std::size_t>& axes = program.axes_of[i];
    Shape leading;
    for (std::size_t axis = 0; axis + axes.size() <= tensor->shape.size() && !axes.empty(); ++axis)
      leading.push_back(tensor->shape[axis]);
    if (!axes.empty()) unfolded.try_emplace(axes[0], leading);
    tensor->shape = folded(tensor->shape, axes.size());
  }
  const std::variant<Sizes, Misfit> sizes = sizes_of(call);
  if (const auto* misfit = std::get_if<Misfit>(&sizes))
    throw InputError(fmt::format("{}\n  {}", misfit->cause, syntax::print_heading(program.written)));
  require_judgeable(call);
  std::vector<Shape> shapes;
  for (const std::size_t output : program.outputs) {
    const Definition& definition = program.definitions[output];
    Shape& shape = shapes.emplace_back(std::get<Sizes>(sizes).shape_of(definition));
    // The last index of a result of pairs is the half of a byte.
    if (signature_of(*call.operation).outputs[shapes.size() - 1].element == Element::float4_e2m1fn_x2)
      shape.erase(shape.size() - 1);
    const auto leading = shape.empty() ? unfolded.end() : unfolded.find(definition.index_axes[0]);
    if (leading == unfolded.end() || leading->second.size() + shape.size() > max_rank + 1) continue;
    shape.erase(0);
    for (std::size_t axis = 0; axis < leading->second.size(); ++axis)
      shape.insert(axis, leading->second[axis]);
  }
  return shapes;
}

}  // namespace kernlaw::formulas
