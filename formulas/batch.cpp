#include "formulas/batch.hpp"

namespace kernlaw::formulas {
namespace {

class BatchCheck {
 public:
  BatchCheck(const Program& program, std::size_t axis) : program_(program), axis_(axis) {
    for (const Definition& definition : program.definitions) {
      const bool has_one_index = std::ranges::count(definition.index_axes, axis) <= 1;
      mixes_.push_back(!has_one_index || mixes(definition.value, definition));
    }
  }

  bool keeps_slices_apart(std::size_t definition) const {
    const Definition& own = program_.definitions[definition];
    return !mixes_[definition] && std::ranges::count(own.index_axes, axis_) == 1;
  }

 private:
  bool mixes(const Node& node, const Definition& definition) const {
    if (node.op == Op::index) return definition.index_axes[node.which] == axis_;
    if (node.op == Op::extent) return node.which == axis_;
    bool found = node.op == Op::defined && mixes_[node.which];
    for_each_index(node.reduced,
                   [&](std::size_t index) { found = found || definition.index_axes[index] == axis_; });
    const std::vector<std::size_t>* axes = nullptr;
    if (node.op == Op::defined) axes = &program_.definitions[node.which].index_axes;
    if (node.op == Op::argument || node.op == Op::stored_position) axes = &program_.axes_of[node.which];
    for (std::size_t i = 0; i < node.operands.size() && !found; ++i) {
      const Node& operand = node.operands[i];
      const bool is_own_slice = operand.op == Op::index && definition.index_axes[operand.which] == axis_;
      found = axes != nullptr && (*axes)[i] == axis_ ? !is_own_slice : mixes(operand, definition);
    }
    return found;
  }

  const Program& program_;
  const std::size_t axis_;
  std::vector<bool> mixes_;
};

}  // namespace

std::vector<bool> outputs_batched_over(const Program& program, std::size_t axis) {
  const bool is_tied =
      program.is_derived(axis) || std::ranges::count(program.indexed_axis, axis) > 0 ||
      std::ranges::any_of(program.rules, [&](const AxisRule& rule) { return rule.depends_on(axis); });
  const BatchCheck check(program, axis);
  std::vector<bool> batched;
  for (const std::size_t output : program.outputs)
    batched.push_back(!is_tied && check.keeps_slices_apart(output));
  return batched;
}

}  // namespace kernlaw::formulas
