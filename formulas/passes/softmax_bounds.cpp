// What intervals cannot see in a softmax: no score is above its row's maximum, and one is equal to it.
#include <numbers>
#include <set>

#include "formulas/passes/passes.hpp"

namespace kernlaw::formulas {
namespace {

// In real numbers these are 0 and 1. A kernel that fuses a scale into the subtraction misses both by the
// rounding of the maximum, which then cancels in the quotient. So each has a factor of 2 to spare.
constexpr double largest_shifted_score = std::numbers::ln2;
constexpr double least_total = 0.5;

/// Names an index, so that those of different definitions can be compared.
struct Variable {
  std::size_t number = 0;
  std::size_t axis = 0;

  auto operator<=>(const Variable&) const = default;
};

/// A node, with the variable that each index of its definition stands for.
struct Use {
  const Node* node;
  std::vector<Variable> variables;

  Use operand(std::size_t i) const { return {&node->operands[i], variables}; }
  std::set<Variable> variables_of(Indices indices) const {
    std::set<Variable> some;
    for_each_index(indices, [&](std::size_t index) { some.insert(variables[index]); });
    return some;
  }
};

class SoftmaxFinder {
 public:
  explicit SoftmaxFinder(const Program& program) : program_(program) {}

  void add_bounds(const Definition& definition, Node& node) {
    for (Node& operand : node.operands) add_bounds(definition, operand);
    if (node.op == Op::subtract && row_of_shifted({&node, new_variables(definition)}))
      node.at_most = largest_shifted_score;
    if (node.op == Op::sum && is_total({&node, new_variables(definition)})) node.at_least = least_total;
  }

 private:
  /// For each variable that a reduction binds, its counterpart once that is known.
  using Pairing = std::map<Variable, std::optional<Variable>>;

  std::vector<Variable> new_variables(const Definition& definition) {
    std::vector<Variable> variables;
    for (const std::size_t axis : definition.index_axes) variables.push_back({count_++, axis});
    return variables;
  }

  /// Follows names to their definitions, as long as they are read at bare indices of their own axes.
  Use resolved(Use use) {
    while (use.node->op == Op::defined) {
      const Definition& definition = program_.definitions[use.node->which];
      Use inner{&definition.value, new_variables(definition)};
      for (std::size_t axis = 0; axis < definition.rank; ++axis) {
        const Node& position = use.node->operands[axis];
        if (position.op != Op::index || use.variables[position.which].axis != definition.index_axes[axis])
          return use;
        inner.variables[axis] = use.variables[position.which];
      }
      use = std::move(inner);
    }
    return use;
  }

  Use without_casts(Use use) {
    for (use = resolved(use); use.node->op == Op::cast;) use = resolved(use.operand(0));
    return use;
  }

  /// Whether b is a, with the variables in `pairing` replaced.
  static bool matches(const Use& a, const Use& b, Pairing& pairing) {
    const Node& x = *a.node;
    const Node& y = *b.node;
    if (x.op != y.op || x.number != y.number || x.element != y.element ||
        x.operands.size() != y.operands.size() || x.is_reduction())
      return false;
    if (x.op == Op::index) {
      const Variable own = a.variables[x.which];
      const Variable other = b.variables[y.which];
      if (!pairing.contains(own)) return own == other;
      pairing[own] = pairing[own].value_or(other);
      return pairing[own] == other && own.axis == other.axis;
    }
    for (std::size_t i = 0; i < x.operands.size(); ++i) {
      if (!matches(a.operand(i), b.operand(i), pairing)) return false;
    }
    return x.which == y.which;
  }

  /// Of `s - max(s)`, the variables that run along the row of the maximum, and those that choose the row.
  struct Row {
    std::multiset<Variable> along;
    std::set<Variable> chosen_by;
  };
  std::optional<Row> row_of_shifted(const Use& difference) {
    const Use top = resolved(difference.operand(1));
    if (top.node->op != Op::max) return std::nullopt;
    Pairing pairing;
    for (const Variable variable : top.variables_of(top.node->reduced)) pairing[variable];
    if (!matches(top.operand(0), difference.operand(0), pairing)) return std::nullopt;
    Row row{.chosen_by = top.variables_of(top.node->uses)};
    for (const auto& [own, other] : pairing) {
      if (other) row.along.insert(*other);
    }
    return row;
  }

  /// Whether the value is 0 somewhere along those variables: it is `s - max(s)`, or a multiple of that.
  bool has_a_zero(const Use& given, const std::set<Variable>& reduced, int factors_left = 4) {
    const Use use = without_casts(given);
    const Op op = use.node->op;
    if (op == Op::multiply || op == Op::divide) {
      return factors_left > 0 &&
             (has_a_zero(use.operand(0), reduced, factors_left - 1) ||
              (op == Op::multiply && has_a_zero(use.operand(1), reduced, factors_left - 1)));
    }
    const std::optional<Row> row = op == Op::subtract ? row_of_shifted(use) : std::nullopt;
    const auto is_reduced = [&](Variable variable) { return reduced.contains(variable); };
    return row && std::ranges::includes(reduced, row->along) &&
           std::ranges::none_of(row->chosen_by, is_reduced);
  }

  bool is_total(const Use& sum) {
    const Use term = without_casts(sum.operand(0));
    return sum.node->operands.size() == 1 && term.node->op == Op::exp &&
           has_a_zero(term.operand(0), sum.variables_of(sum.node->reduced));
  }

  const Program& program_;
  std::size_t count_ = 0;
};

}  // namespace

void bound_softmaxes(Program& program) {
  SoftmaxFinder finder(program);
  for (Definition& definition : program.definitions) finder.add_bounds(definition, definition.value);
}

}  // namespace kernlaw::formulas
