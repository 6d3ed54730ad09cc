#include "generators/formulas/landmarks.hpp"

#include <cmath>
#include <numbers>
#include <set>

namespace kernlaw::gen {
namespace {

std::vector<float> edges_of(formulas::Step step) {
  using enum formulas::Step;
  constexpr float quarter_turn = std::numbers::pi_v<float> / 2;
  switch (step) {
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

/// Calls visit(definition, node) for the node and for all that its value comes from.
template <class Visit>
void for_each_source(const formulas::Program& program, const formulas::Definition& definition,
                     const formulas::Node& start, const Visit& visit) {
  std::vector<bool> is_source(program.definitions.size());
  const auto visit_under = [&](const formulas::Definition& owner, const formulas::Node& top) {
    formulas::for_each_node(top, [&](const formulas::Node& node) {
      if (node.step == formulas::Step::defined) is_source[node.which] = true;
      visit(owner, node);
    });
  };
  visit_under(definition, start);
  for (std::size_t i = is_source.size(); i-- > 0;) {
    if (is_source[i]) visit_under(program.definitions[i], program.definitions[i].value);
  }
}

/// The matrix products whose results go into exp or its like.
std::set<const formulas::Node*> scores_of(const formulas::Program& program) {
  using formulas::Definition;
  using formulas::Node;
  using enum formulas::Step;
  std::set<const Node*> scores;
  program.for_each_step([&](const Definition& definition, const Node& function) {
    if (function.step != exp && (function.step < tanh || function.step > cos)) return;
    for_each_source(program, definition, function, [&](const Definition&, const Node& node) {
      if (node.is_matrix_product()) scores.insert(&node);
    });
  });
  return scores;
}

std::vector<bool> scored_parameters(const formulas::Program& program) {
  const std::set<const formulas::Node*> scores = scores_of(program);
  std::vector<bool> is_scored(program.parameters.size());
  program.for_each_step([&](const formulas::Definition& definition, const formulas::Node& score) {
    if (!scores.contains(&score)) return;
    for_each_source(program, definition, score, [&](const formulas::Definition&, const formulas::Node& node) {
      if (node.step == formulas::Step::argument) is_scored[node.which] = true;
    });
  });
  return is_scored;
}

std::vector<std::vector<std::size_t>> scored_axes(const formulas::Program& program) {
  using formulas::Definition;
  using formulas::Node;
  using enum formulas::Step;
  const std::set<const Node*> scores = scores_of(program);
  std::vector<std::vector<std::size_t>> axes(program.parameters.size());
  program.for_each_step([&](const Definition& definition, const Node& score) {
    if (!scores.contains(&score)) return;
    for_each_source(program, definition, score.operands[0].operands[0],
                    [&](const Definition&, const Node& node) {
                      if (node.step != argument || !axes[node.which].empty()) return;
                      formulas::for_each_index(score.reduced, [&](std::size_t index) {
                        axes[node.which].push_back(definition.index_axes[index]);
                      });
                    });
  });
  return axes;
}

std::size_t sums_under(const formulas::Node& node, const std::vector<std::size_t>& of_definitions) {
  std::size_t most = node.step == formulas::Step::defined ? of_definitions[node.which] : 0;
  for (const formulas::Node& operand : node.operands)
    most = std::max(most, sums_under(operand, of_definitions));
  return most + (node.adds_products() ? 1 : 0);
}

}  // namespace

Landmarks::Landmarks(const formulas::Program& program)
    : compared_with(program.parameters.size()),
      is_reduced(program.axes.size()),
      scored_over(scored_axes(program)),
      is_scored(scored_parameters(program)) {
  using formulas::Node;
  using formulas::Step;
  program.for_each_step([&](const formulas::Definition& definition, const Node& node) {
    std::ranges::copy(edges_of(node.step), std::back_inserter(numbers));
    if (node.step == Step::literal && std::isfinite(node.number))
      numbers.push_back(static_cast<float>(std::abs(node.number)));
    formulas::for_each_index(node.reduced,
                             [&](std::size_t index) { is_reduced[definition.index_axes[index]] = true; });
    if (node.step < Step::less) return;
    for (const std::size_t side : {0, 1}) {
      const Node& other = node.operands[1 - side];
      if (node.operands[side].step == Step::scalar && other.step == Step::literal)
        compared_with[node.operands[side].which].push_back(static_cast<float>(other.number));
    }
  });
  std::vector<std::size_t> sums;
  for (const formulas::Definition& definition : program.definitions)
    sums.push_back(sums_under(definition.value, sums));
  sums_in_a_row = std::ranges::max(sums);
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

}  // namespace kernlaw::gen
