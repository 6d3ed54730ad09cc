#include "generators/formulas/landmarks.hpp"

#include <cmath>
#include <numbers>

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

}  // namespace

Landmarks::Landmarks(const formulas::Program& program)
    : compared_with(program.parameters.size()), is_reduced(program.axes.size()) {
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
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

}  // namespace kernlaw::gen
