// The graph of a formula. Its shared nodes are tensors, each a Definition, whose cells an expression of Nodes
// gives. A definition reads only earlier ones.
#pragma once

#include <bit>
#include <cmath>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "formulas/graph/ops.hpp"
#include "kernlaw/tensor.hpp"

namespace kernlaw::formulas {

/// A bit for each index of one definition.
using Indices = std::uint32_t;
inline constexpr std::size_t most_indices = 32;

constexpr Indices only(std::size_t index) { return Indices{1} << index; }
constexpr Indices first_indices(std::size_t count) { return static_cast<Indices>((Index{1} << count) - 1); }

/// Calls visit(index) for each, in rising order.
template <class Visit>
void for_each_index(Indices indices, Visit visit) {
  for (; indices != 0; indices &= indices - 1) visit(static_cast<std::size_t>(std::countr_zero(indices)));
}

struct Node {
  Op op = Op::literal;
  Sort sort = Sort::value;
  /// Where it stands in the source.
  std::size_t at = 0;
  std::vector<Node> operands{};
  /// The parameter, definition, index or axis that it names. For a reduction with a mask, the masked index.
  std::size_t which = 0;
  /// Of a literal, a whole number or a truth.
  double number = 0;
  /// What a cast rounds to, if that is not the run's type. A sum has an integer type if it is exact.
  std::optional<Element> element{};
  /// The indices that it depends on, and those that it reduces.
  Indices uses = 0;
  Indices reduced = 0;
  /// Bounds on its value that intervals cannot see, since they come of how its operands depend on each other.
  double at_least = -HUGE_VAL;
  double at_most = HUGE_VAL;
  /// Of a reduction: a condition on positions. One term at which it holds can stand for all such terms.
  std::shared_ptr<const Node> mask{};
  /// Of a quotient by a number: every kernel gets it exactly where it is a power of two.
  bool is_scale = false;

  bool operator==(const Node&) const = default;
  bool is_bounded() const { return at_least != -HUGE_VAL || at_most != HUGE_VAL; }
  bool is_literal(double value) const { return op == Op::literal && number == value; }
  bool is_reduction() const { return reduced != 0; }
  bool is_sum() const { return info_of(op).op_class == OpClass::sum; }
  /// A sum or a mean whose terms are products, which a kernel may fuse or give to a matrix unit.
  bool adds_products() const {
    return is_sum() && (operands[0].op == Op::multiply || operands[0].op == Op::square);
  }
  /// Of a sum of products: the indices that only that factor has, besides those reduced.
  Indices side(std::size_t factor) const {
    const std::vector<Node>& factors = operands[0].operands;
    return factors[factor].uses & ~factors[1 - factor].uses & ~reduced;
  }
  /// A contraction, or a scatter-add that is written as a product with a one-hot matrix.
  bool is_matrix_product() const {
    return is_sum() && op != Op::mean && operands[0].op == Op::multiply && side(0) != 0 && side(1) != 0;
  }
  /// Of a running sum: the position at which its terms end.
  const Node& running_end() const {
    const std::vector<Node>& sides = operands[0].operands[0].operands;
    return sides[(sides[0].uses & reduced) != 0 ? 1 : 0];
  }
};

template <class... Operands>
Node node_of(Op op, std::size_t at, Operands... operands) {
  Node node{.op = op, .sort = info_of(op).sort, .at = at, .uses = (operands.uses | ... | Indices{0})};
  node.operands.reserve(sizeof...(operands));
  (node.operands.push_back(std::move(operands)), ...);
  if (op == Op::where) node.sort = node.operands[1].sort;
  return node;
}
inline Node constant(Op op, std::size_t at, double number) {
  return {.op = op, .sort = info_of(op).sort, .at = at, .number = number};
}
inline Node opposite(Node condition) {
  const std::size_t at = condition.at;
  return node_of(Op::where, at, std::move(condition), constant(Op::truth, at, 0), constant(Op::truth, at, 1));
}

/// Calls visit(node) for all that are under the node, and for the node itself. Operands come first, so a
/// visit may replace its node.
template <class AnyNode, class Visit>
void for_each_node(AnyNode& node, const Visit& visit) {
  for (AnyNode& operand : node.operands) for_each_node(operand, visit);
  visit(node);
}

template <class Predicate>
bool has_node(const Node& node, const Predicate& holds) {
  return std::invoke(holds, node) ||
         std::ranges::any_of(node.operands, [&](const Node& operand) { return has_node(operand, holds); });
}

/// The `lands_at` of a scatter-add. Its operands are the destination and the result's index.
inline const Node& landing_of(const Node& scatter_add) {
  const Node* found = nullptr;
  const Node& term = scatter_add.operands[0];
  for (const Node& part : term.op == Op::where ? std::span(&term, 1) : std::span(term.operands)) {
    if (part.op == Op::where && part.operands[0].op == Op::lands_at) found = part.operands.data();
  }
  return *found;
}

/// `name[axes] = value`.
struct Definition {
  std::string name;
  /// The axis of each index. The first `rank` are those of its cells, and an inner reduction's come after an
  /// outer one's.
  std::vector<std::size_t> index_axes;
  std::size_t rank = 0;
  Node value;
  /// No result depends on it, so it costs nothing.
  bool is_dead = false;
};

}  // namespace kernlaw::formulas
