// A recording has a statement for each op. Most are read once, and cost less as part of their reader.
#include "formulas/passes/passes.hpp"

namespace kernlaw::formulas {
namespace {

/// It bounds the depth of an expression, and the time that renaming takes along a chain.
constexpr std::size_t most_inlined_nodes = 48;

std::size_t nodes_in(const Node& value) {
  std::size_t nodes = 0;
  for_each_node(value, [&](const Node&) { ++nodes; });
  return nodes;
}

struct SingleReadInliner {
  Program& program;
  std::vector<int> reads;

  /// Only a read of each cell once is replaced, or the reader would compute some of them again.
  bool can_inline(const Definition& reader, const Node& read, Indices scope) const {
    if (!is_plain_read(program, reader, read) || reads[read.which] != 1 || read.uses != scope) return false;
    const Definition& named = program.definitions[read.which];
    return std::cmp_equal(std::popcount(scope), named.rank) &&
           named.value.uses == first_indices(named.rank) && !has_node(named.value, &Node::is_reduction) &&
           nodes_in(named.value) <= most_inlined_nodes;
  }

  void inline_into(const Definition& reader, Node& node, Indices scope, bool is_term) {
    if (can_inline(reader, node, scope)) {
      Definition& named = program.definitions[node.which];
      // A product that became a sum's term would lose its own rounding, and gain the freedoms of a matrix
      // unit.
      if (is_term && (named.value.op == Op::multiply || named.value.op == Op::square)) return;
      named.is_dead = true;
      node = renamed(std::exchange(named.value, {}), indices_read(node));
    } else if (node.op != Op::pick && node.op != Op::scatter_add && node.op != Op::running_sum) {
      for (std::size_t i = 0; i < node.operands.size(); ++i)
        inline_into(reader, node.operands[i], i == 0 ? scope | node.reduced : scope, i == 0 && node.is_sum());
    }
  }
};

}  // namespace

void inline_single_reads(Program& program) {
  SingleReadInliner inliner{program, read_counts(program)};
  for (const std::size_t output : program.outputs) ++inliner.reads[output];
  for (Definition& definition : program.definitions) {
    if (!definition.is_dead)
      inliner.inline_into(definition, definition.value, first_indices(definition.rank), false);
  }
}

}  // namespace kernlaw::formulas
