#include "generators/formulas/landmarks.hpp"

#include <cmath>
#include <numbers>

#include "formulas/reference.hpp"

namespace kernlaw::gen {
namespace {

std::vector<float> edges_of(formulas::Op op) {
  using enum formulas::Op;
  constexpr float quarter_turn = std::numbers::pi_v<float> / 2;
  switch (op) {
    case exp:
      // The logarithms of float32's largest value, 2^127, its least normal and subnormal, 1 / u, and of
      // float16's largest.
      return {88.72284F, 88.02969F, 87.33655F, 103.27893F, 16.635532F, 11.089866F, 0.34657359F};
    case tanh:
      return {9.010913F, 7.9053111F, 44.36142F, 0.625F, 0x1p-12F};
    case erf:
      return {3.9192059F, 5.5425943F, 0.921875F, 0x1p-12F};
    case sin:
    case cos:
      return {quarter_turn / 2, quarter_turn,       2 * quarter_turn,
              4 * quarter_turn, 200 * quarter_turn, 105615.0F};
    case log:
    case log2:
    case pow:
      return {1, 2, std::numbers::sqrt2_v<float>, std::numbers::sqrt2_v<float> / 2, 0x1p-126F};
    case square:
    case sqrt:
    case rsqrt:
    case divide:
      return {0x1p64F, 0x1p-63F, 0x1p126F, 0x1p-126F, 256, 0x1p-7F};
    default:
      return {};
  }
}

using formulas::Definition;
using formulas::Node;
using formulas::Op;

/// Walks back from the results to the factors of scores: matrix products whose results go into exp or its
/// like.
class ScoreFinder {
 public:
  ScoreFinder(const formulas::Program& program, Landmarks& found)
      : found_(found), uses_(program.definitions.size()) {
    for (std::size_t i = uses_.size(); i-- > 0;) {
      if (!program.definitions[i].is_dead)
        walk(program.definitions[i], program.definitions[i].value, uses_[i]);
    }
  }

 private:
  /// What a value goes into.
  struct Use {
    bool feeds_function = false;
    bool feeds_score = false;
    /// If it goes into a score's first factor, the axes that the product runs over.
    std::vector<std::size_t> axes{};
  };

  void walk(const Definition& owner, const Node& node, Use use) {
    if (node.op == Op::argument) {
      if (use.feeds_score) found_.is_scored[node.which] = true;
      if (!use.axes.empty()) found_.scored_over[node.which] = use.axes;
    } else if (node.op == Op::defined) {
      Use& all = uses_[node.which];
      all = {all.feeds_function || use.feeds_function, all.feeds_score || use.feeds_score,
             use.axes.empty() ? all.axes : use.axes};
    }
    use.feeds_function = use.feeds_function || saturates(node) ||
                         (node.op == Op::let && has_node(node.operands[1], saturates));
    if (!use.feeds_function || !node.is_matrix_product()) {
      for (const Node& operand : node.operands) walk(owner, operand, use);
      return;
    }
    use.feeds_score = true;
    if (node.operands.size() > 1) walk(owner, node.operands[1], use);
    walk(owner, node.operands[0].operands[1], use);
    use.axes.clear();
    formulas::for_each_index(node.reduced,
                             [&](std::size_t index) { use.axes.push_back(owner.index_axes[index]); });
    walk(owner, node.operands[0].operands[0], use);
  }

  static bool saturates(const Node& node) {
    return node.op == Op::exp || node.op == Op::tanh || node.op == Op::erf || node.op == Op::sin ||
           node.op == Op::cos;
  }

  Landmarks& found_;
  std::vector<Use> uses_;
};

std::size_t sums_under(const formulas::Node& node, const std::vector<std::size_t>& of_definitions) {
  std::size_t most = node.op == formulas::Op::defined ? of_definitions[node.which] : 0;
  for (const formulas::Node& operand : node.operands)
    most = std::max(most, sums_under(operand, of_definitions));
  return most + (node.adds_products() ? 1 : 0);
}

}  // namespace

Landmarks::Landmarks(const formulas::Program& program)
    : compared_with(program.parameters.size()),
      is_reduced(program.axes.size()),
      scored_over(program.parameters.size()),
      is_scored(program.parameters.size()) {
  ScoreFinder(program, *this);
  program.for_each_live_node([&](const formulas::Definition& definition, const Node& node) {
    std::ranges::copy(edges_of(node.op), std::back_inserter(numbers));
    quantises = quantises || node.op == Op::quantise;
    if (node.op == Op::literal && std::isfinite(node.number))
      numbers.push_back(static_cast<float>(std::abs(node.number)));
    formulas::for_each_index(node.reduced,
                             [&](std::size_t index) { is_reduced[definition.index_axes[index]] = true; });
    if (node.sort != formulas::Sort::condition || node.operands.size() != 2) return;
    for (const std::size_t side : {0, 1}) {
      const Node& other = node.operands[1 - side];
      if (node.operands[side].op == Op::scalar && other.op == Op::literal)
        compared_with[node.operands[side].which].push_back(static_cast<float>(other.number));
    }
  });
  std::vector<std::size_t> sums;
  for (const formulas::Definition& definition : program.definitions)
    sums.push_back(sums_under(definition.value, sums));
  if (program.reference) {
    // A reference may reduce any axis, and call any function.
    const formulas::Outline& outline = program.reference->outline;
    is_reduced.flip();
    numbers.insert(numbers.end(), outline.numbers.begin(), outline.numbers.end());
    for (const Op function : {Op::exp, Op::tanh})
      std::ranges::copy(edges_of(function), std::back_inserter(numbers));
    sums.push_back(outline.sums_in_a_row);
    quantises = outline.quantises;
  }
  for (const Operand& result : program.results) {
    const DType& format = dtype_of(result.element.value_or(default_dtype));
    quantises = quantises || (format.bits <= 8 && format.kind != DType::Class::truth);
  }
  sums_in_a_row = std::ranges::max(sums);
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

}  // namespace kernlaw::gen
