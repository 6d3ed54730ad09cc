// The sums that have a quicker evaluation than term by term.
#include "formulas/passes/passes.hpp"

namespace kernlaw::formulas {
namespace {

bool is_masked_to_zero(const Node& node) { return node.op == Op::where && node.operands[2].is_literal(0); }

/// sum(j: where(j <= end, term, 0)), with any of < <= > >=, where the end shares no index with the term.
bool is_running_sum(const Node& sum) {
  const Node& term = sum.operands[0];
  if (!std::has_single_bit(sum.reduced) || !is_masked_to_zero(term)) return false;
  const Node& condition = term.operands[0];
  const auto is_own_index = [&](const Node& side) {
    return side.op == Op::index && side.uses == sum.reduced;
  };
  return (condition.op == Op::less || condition.op == Op::less_or_equal) &&
         std::ranges::any_of(condition.operands, is_own_index) &&
         (sum.running_end().uses & (sum.reduced | term.operands[1].uses)) == 0;
}

/// sum(r: where(destination == w, x, 0)), also times another factor. The destination depends on just the
/// reduced indices, and nothing but the comparison depends on w. If the sum is one, marks that comparison.
bool mark_scatter_add(Node& sum) {
  Node& term = sum.operands[0];
  Node* landing = nullptr;
  Indices elsewhere = 0;
  for (Node& part : term.op == Op::multiply ? std::span(term.operands) : std::span(&term, 1)) {
    const bool compares = is_masked_to_zero(part) && part.operands[0].op == Op::equal;
    if (compares && landing == nullptr) landing = part.operands.data();
    // Both factors of a masked product have a copy of the one condition.
    elsewhere |= compares && part.operands[0] == *landing ? part.operands[1].uses : part.uses;
  }
  if (landing == nullptr) return false;
  const std::size_t side = (landing->operands[0].uses & sum.reduced) != 0 ? 0 : 1;
  const Node& destination = landing->operands[side];
  const Node& index = landing->operands[1 - side];
  if (index.op != Op::index || destination.uses != sum.reduced ||
      (index.uses & (sum.reduced | elsewhere)) != 0)
    return false;
  const Node marked = node_of(Op::lands_at, landing->at, destination, index);
  for (Node& part : term.op == Op::multiply ? std::span(term.operands) : std::span(&term, 1)) {
    if (part.op == Op::where && (part.operands[0].uses & marked.operands[1].uses) != 0)
      part.operands[0] = marked;
  }
  return true;
}

}  // namespace

void recognise_sum_forms(Program& program) {
  for (Definition& definition : program.definitions) {
    for_each_node(definition.value, [](Node& node) {
      if (node.op != Op::sum) return;
      if (mark_scatter_add(node)) {
        node.op = Op::scatter_add;
      } else if (node.is_matrix_product()) {
        node.op = Op::contraction;
      } else if (is_running_sum(node)) {
        node.op = Op::running_sum;
      }
    });
  }
}

}  // namespace kernlaw::formulas
