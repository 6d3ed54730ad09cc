#include <fmt/format.h>

#include "core/text.hpp"
#include "formulas/program.hpp"

namespace kernlaw::formulas {
namespace {

std::string node_text(const Program& program, const Node& node) {
  if (node.op == Op::literal || node.op == Op::whole || node.op == Op::truth)
    return fmt::format("{}", node.number);
  if (node.op == Op::index) return fmt::format("i{}", node.which);
  if (node.op == Op::extent) return fmt::format("size({})", program.axes[node.which]);
  const OpInfo& info = info_of(node.op);
  if (node.op == Op::bound || node.op == Op::roundoff) return std::string(info.name);
  if (info.op_class == OpClass::leaf) return program.parameters[node.which].name;
  std::vector<std::string> parts;
  for_each_index(node.reduced, [&](std::size_t index) { parts.push_back(fmt::format("over i{}", index)); });
  for (const Node& operand : node.operands) parts.push_back(node_text(program, operand));
  if (node.mask) parts.push_back("mask " + node_text(program, *node.mask));
  if (info.op_class != OpClass::read) return fmt::format("{}({})", info.name, join(parts, ", "));
  return fmt::format(
      "{}[{}]",
      node.op == Op::defined ? program.definitions[node.which].name : program.parameters[node.which].name,
      join(parts, ", "));
}

}  // namespace

std::string print_graph(const Program& program) {
  std::string text;
  for (const Definition& definition : program.definitions) {
    if (!definition.is_dead)
      text += fmt::format("{} = {}\n", definition.name, node_text(program, definition.value));
  }
  return text;
}

}  // namespace kernlaw::formulas
