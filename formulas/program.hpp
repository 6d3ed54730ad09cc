// A formula whose names, axes and types have been checked. The judge and the generators work from this.
#pragma once

#include <bit>
#include <cmath>

#include "core/signature.hpp"
#include "formulas/syntax/tree.hpp"

namespace kernlaw::formulas {

enum class Step : std::uint8_t {
  // Values
  literal,
  scalar,     // of the parameter `which`
  converted,  // from a position
  argument,   // a cell of the parameter `which`, at the operands' positions
  defined,    // the same, of the definition `which`
  negate,
  add,
  subtract,
  multiply,
  divide,
  square,
  sqrt,
  rsqrt,
  exp,
  log,
  pow,
  tanh,
  erf,
  sin,
  cos,
  abs,
  maximum,
  minimum,
  cast,
  within,
  sum,  // its term, and then any value that is added to it, from which a kernel may start
  mean,
  max,
  min,
  // A value or a condition, as its branches are. `and`, `or` and `not` are written with it.
  where,
  // Positions
  whole,
  index,
  extent,
  integer,
  stored_position,  // a cell of the parameter `which`
  plus,
  minus,
  times,
  quotient,
  remainder,
  // Conditions
  truth,
  flag,
  less,
  less_or_equal,
  equal,
};

enum class Sort : std::uint8_t { value, position, condition };

/// A bit for each index of one definition.
using Indices = std::uint32_t;
inline constexpr std::size_t most_indices = 32;

/// Calls visit(index) for each, in rising order.
template <class Visit>
void for_each_index(Indices indices, Visit visit) {
  for (; indices != 0; indices &= indices - 1) visit(static_cast<std::size_t>(std::countr_zero(indices)));
}

struct Node {
  Step step = Step::literal;
  Sort sort = Sort::value;
  /// Where it stands in the source.
  std::size_t at = 0;
  std::vector<Node> operands{};
  /// The parameter, definition, index or axis that it names.
  std::size_t which = 0;
  /// Of a literal, a whole number or a truth.
  double number = 0;
  /// What a cast rounds to, if that is not the run's type.
  std::optional<Element> element{};
  /// The indices that it depends on, and those that it reduces.
  Indices uses = 0;
  Indices reduced = 0;
  /// Bounds on its value that intervals cannot see, since they come of how its operands depend on each other.
  double at_least = -HUGE_VAL;
  double at_most = HUGE_VAL;

  bool is_bounded() const { return at_least != -HUGE_VAL || at_most != HUGE_VAL; }
  bool is_reduction() const { return reduced != 0; }
  /// A sum or a mean whose terms are products, which a kernel may fuse or give to a matrix unit.
  bool adds_products() const {
    return (step == Step::sum || step == Step::mean) &&
           (operands[0].step == Step::multiply || operands[0].step == Step::square);
  }
  /// The indices that only that factor of its terms has, besides those reduced.
  Indices side(std::size_t factor) const {
    const std::vector<Node>& factors = operands[0].operands;
    return factors[factor].uses & ~factors[1 - factor].uses & ~reduced;
  }
  bool is_matrix_product() const {
    return step == Step::sum && operands[0].step == Step::multiply && side(0) != 0 && side(1) != 0;
  }
  /// sum(j: where(j <= end, term, 0)), with any of < <= > >=, where the end shares no index with the term.
  bool is_running_sum() const {
    if (step != Step::sum || !std::has_single_bit(reduced) || operands[0].step != Step::where) return false;
    const Node& condition = operands[0].operands[0];
    const Node& otherwise = operands[0].operands[2];
    if (otherwise.step != Step::literal || otherwise.number != 0) return false;
    if (condition.step != Step::less && condition.step != Step::less_or_equal) return false;
    const auto is_own_index = [this](const Node& side) {
      return side.step == Step::index && side.uses == reduced;
    };
    return std::ranges::any_of(condition.operands, is_own_index) &&
           (running_end().uses & (reduced | operands[0].operands[1].uses)) == 0;
  }
  const Node& running_end() const {
    const std::vector<Node>& sides = operands[0].operands[0].operands;
    return sides[(sides[0].uses & reduced) != 0 ? 1 : 0];
  }
};

/// Calls visit(node) for the node and all under it.
template <class Visit>
void for_each_node(const Node& node, const Visit& visit) {
  visit(node);
  for (const Node& operand : node.operands) for_each_node(operand, visit);
}

/// `name[axes] = value`.
struct Definition {
  std::string name;
  /// The axis of each index. The first `rank` are those of its cells, and an inner reduction's come after an
  /// outer one's.
  std::vector<std::size_t> index_axes;
  std::size_t rank = 0;
  Node value;
};

/// `axis name = extent`.
struct AxisRule {
  std::size_t axis = 0;
  Node extent;
  /// The one factor that no argument shows, if there is one.
  std::optional<std::size_t> hidden;
  std::string text;
};

struct Requirement {
  Node condition;
  std::string text;
};

struct Program {
  std::shared_ptr<const Source> source;
  syntax::Formula written;
  /// As it is printed. Two formulas with one text are the same operation.
  std::string text;

  std::vector<Operand> parameters;
  std::vector<Operand> results;
  /// Those of the parameters come first, in the order of Signature::axes.
  Axes axes;
  std::size_t parameter_axes = 0;
  /// For each parameter, its axes; and if it holds positions, the axis that they lie along.
  std::vector<std::vector<std::size_t>> axes_of;
  std::vector<std::optional<std::size_t>> indexed_axis;
  std::vector<AxisRule> rules;
  std::vector<Requirement> requirements;

  std::vector<Definition> definitions;
  /// The definition of each of Signature::outputs.
  std::vector<std::size_t> outputs;

  const std::string& name() const { return written.name.text; }
  bool is_derived(std::size_t axis) const { return std::ranges::count(rules, axis, &AxisRule::axis) > 0; }

  /// Calls visit(definition, node) for every node of every definition.
  template <class Visit>
  void for_each_step(Visit visit) const {
    for (const Definition& definition : definitions)
      for_each_node(definition.value, [&](const Node& node) { visit(definition, node); });
  }
};

/// Throws InputError, which points into the source.
Program checked(syntax::Formula written, std::shared_ptr<const Source> source);

/// The operation must be a formula's.
inline const Program& program_of(const Operation& operation) { return *signature_of(operation).formula; }

}  // namespace kernlaw::formulas
