// The invariants on which the passes and the judge rely. A front end or a pass that breaks one has a bug.
#include <fmt/format.h>

#include "formulas/program.hpp"

namespace kernlaw::formulas {
namespace {

/// The sorts that the node's operands should have, as the table of ops writes them.
std::string operand_sorts(const Program& program, const Node& node) {
  const OpInfo& info = info_of(node.op);
  if (node.is_sum() && node.operands.size() == 1) return "v";
  if (node.op == Op::pick) return "p" + std::string(std::max<std::size_t>(node.operands.size(), 2) - 1, 'v');
  if (info.op_class != OpClass::read) return std::string(info.operands);
  return std::string(
      node.op == Op::defined ? program.definitions[node.which].rank : program.axes_of.at(node.which).size(),
      'p');
}

void verify_node(const Program& program, std::size_t definition, const Node& node, Indices scope) {
  const auto require = [&](bool holds, std::string_view invariant) {
    if (holds) return;
    throw std::logic_error(fmt::format("in {} of {}, a node {} {}", program.definitions[definition].name,
                                       program.name(), info_of(node.op).name, invariant));
  };
  require(node.op != Op::defined || node.which < definition, "reads a later definition");
  const std::string sorts = operand_sorts(program, node);
  require(sorts.size() == node.operands.size(), "has the wrong number of operands");
  require(node.sort == (node.op == Op::where ? node.operands[1].sort : info_of(node.op).sort),
          "has the wrong sort");
  require(node.reduced == 0 || (node.reduced & -node.reduced) > scope,
          "reduces an index that comes too early");
  Indices uses = node.op == Op::index ? only(node.which) : node.op == Op::bound ? node.uses : 0;
  for (std::size_t i = 0; i < sorts.size(); ++i) {
    const Node& operand = node.operands[i];
    require(sorts[i] == '?' ? operand.sort == node.operands.back().sort
                            : sorts[i] == "vpc"[static_cast<int>(operand.sort)],
            "has an operand of the wrong sort");
    require(node.op != Op::pick || i == 0 || (operand.op == Op::defined && operand.uses == 0),
            "has a source that is no definition");
    verify_node(program, definition, operand, i == 0 ? scope | node.reduced : scope);
    uses |= operand.uses & ~node.reduced;
  }
  require(node.uses == uses && (uses & ~scope) == 0, "misstates the indices that it uses");
}

}  // namespace

void verify(const Program& program) {
  for (std::size_t i = 0; i < program.definitions.size(); ++i)
    verify_node(program, i, program.definitions[i].value, first_indices(program.definitions[i].rank));
}

}  // namespace kernlaw::formulas
