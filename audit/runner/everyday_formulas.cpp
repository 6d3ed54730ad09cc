#include "audit/runner/everyday_formulas.hpp"

#include <cmath>
#include <random>

#include "core/dtype.hpp"
#include "formulas/structures.hpp"

namespace kernlaw {
namespace {

constexpr std::size_t everyday_ways = 3;
template <class T>
using ByName = std::map<std::string_view, std::array<T, everyday_ways>>;

/// Of the axes that follow from no others. Some are whole tiles and some are ragged.
ByName<Index> everyday_extents(std::string_view formula) {
  if (formula == "matmul" || formula == "gemm" || formula == "linear")
    return {{"n", {128, 100, 32}}, {"rows", {128, 100, 32}}, {"k", {128, 100, 1024}}, {"m", {128, 100, 32}}};
  if (formula == "conv2d") {
    return {{"batch", {2, 2, 1}}, {"c", {3, 16, 3}}, {"h", {32, 14, 32}}, {"w", {32, 14, 32}},
            {"o", {16, 16, 8}},   {"r", {3, 3, 5}},  {"s", {3, 3, 5}}};
  }
  if (formula == "rope") return {{"tokens", {128, 100, 1}}, {"heads", {4, 2, 8}}, {"half", {32, 32, 64}}};
  if (formula.starts_with("attention")) {
    return {{"batch", {1, 1, 2}},  {"kv_heads", {2, 1, 2}}, {"group", {1, 2, 2}},
            {"n", {128, 100, 16}}, {"m", {128, 100, 128}},  {"d", {64, 64, 64}}};
  }
  if (formula == "quantize_groups" || formula == "scaled_matmul")
    return {{"rows", {32, 10, 4}}, {"n", {128, 100, 32}}, {"m", {128, 100, 32}}, {"groups", {1, 2, 8}}};
  if (formula.ends_with("_attention")) {
    return {{"batch", {2, 4, 1}},  {"kv_heads", {2, 1, 2}},   {"group", {1, 2, 2}},
            {"d", {64, 64, 64}},   {"pool", {32, 32, 32}},    {"page", {16, 16, 16}},
            {"pages", {4, 8, 16}}, {"total", {128, 100, 64}}, {"bounds", {3, 5, 2}}};
  }
  return {{"rows", {32, 10, 4}}, {"n", {768, 1000, 4096}}, {"words", {100, 50, 10}}};
}

float everyday_number(std::string_view formula, std::string_view parameter, std::size_t way) {
  static const ByName<float> numbers{{"alpha", {1, 0.5F, 2}},
                                     {"beta", {0, 1, 0.5F}},
                                     {"stride", {1, 2, 1}},
                                     {"padding", {1, 1, 0}},
                                     {"eps", {1e-5F, 1e-6F, 1e-5F}},
                                     {"scale", {0.125F, 0.125F, 0.125F}},
                                     {"causal", {1, 0, 0}},
                                     {"lr", {1e-3F, 3e-4F, 1e-2F}},
                                     {"beta1", {0.9F, 0.9F, 0.9F}},
                                     {"beta2", {0.999F, 0.95F, 0.999F}},
                                     {"weight_decay", {0.01F, 0.1F, 0}},
                                     {"t", {1, 10, 1000}}};
  return formula == "adamw_step" && parameter == "eps" ? 1e-8F : numbers.at(parameter)[way];
}

/// A normal value, turned round if it must be positive, and drawn again if it is still out of range.
Word normal_within(const ValueDomain& domain, std::normal_distribution<float>& normal,
                   std::mt19937_64& random) {
  while (true) {
    const float value = normal(random);
    if (const Word word = word_of(domain.least >= 0 ? std::abs(value) : value); domain.holds(word))
      return word;
  }
}

formulas::Sizes everyday_sizes(const formulas::Program& program, std::size_t way) {
  const ByName<Index> extents = everyday_extents(program.name());
  formulas::Sizes sizes;
  for (const std::string& axis : program.axes)
    sizes.extents.push_back(extents.contains(axis) ? extents.at(axis)[way] : 1);
  for (const Operand& parameter : program.parameters) {
    const bool is_whole = parameter.kind == Kind::count || parameter.kind == Kind::flag;
    sizes.integers.push_back(
        is_whole ? static_cast<Index>(everyday_number(program.name(), parameter.name, way)) : 0);
  }
  formulas::derive(program, sizes);
  return sizes;
}

}  // namespace

std::vector<Call> everyday_formula_calls(const Operation& operation, std::uint64_t seed, Element element) {
  const formulas::Program& program = formulas::program_of(operation);
  std::mt19937_64 random(seed);
  std::normal_distribution<float> normal;
  std::vector<Call> calls;
  for (std::size_t way = 0; way < everyday_ways; ++way) {
    const formulas::Sizes sizes = everyday_sizes(program, way);
    Call& call = calls.emplace_back(Call{&operation, {}});
    for (std::size_t i = 0; i < program.parameters.size(); ++i) {
      const Operand& parameter = program.parameters[i];
      if (parameter.kind == Kind::scalar) {
        call.arguments.emplace_back(Scalar{word_of(everyday_number(operation.name, parameter.name, way))});
      } else if (!parameter.is_tensor()) {
        call.arguments.emplace_back(sizes.integers[i]);
      } else {
        const Shape shape = sizes.shape_of(program.axes_of[i]);
        Tensor tensor{shape, std::vector<Word>(cell_count(shape)), {}, parameter.element.value_or(element)};
        const std::optional<std::size_t> indexed = program.indexed_axis[i];
        for (Word& cell : tensor.cells) {
          cell = indexed ? word_of(static_cast<float>(random() % sizes.extents[*indexed]))
                         : cut_to(normal_within(*parameter.domain, normal, random), tensor.element);
        }
        if (program.structures[i] == formulas::Structure::offsets) std::ranges::sort(tensor.cells);
        if (indexed) formulas::mend_structure(program, i, tensor, sizes);
        call.arguments.emplace_back(std::move(tensor));
      }
    }
  }
  return calls;
}

}  // namespace kernlaw
