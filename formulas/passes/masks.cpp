// Follows a mask such as attention's causal one from where it sets -inf or 0 to the reductions that read it.
#include "formulas/passes/passes.hpp"

namespace kernlaw::formulas {
namespace {

/// What an expression is wherever a condition holds, along one index. It may instead be NaN at all those
/// places.
struct Masked {
  enum class Fill : std::uint8_t { minus_infinity, holds_zero } fill;
  Node condition;
};

/// Whether `range_of` can bound the condition over a box of indices.
bool is_simple(const Node& condition) {
  return !has_node(condition, [](const Node& node) {
    return node.sort == Sort::value || node.op == Op::times || node.op == Op::quotient ||
           node.op == Op::remainder;
  });
}

struct MaskFinder {
  using Fill = Masked::Fill;

  const Program& program;
  /// By definition and index.
  std::map<std::pair<std::size_t, std::size_t>, Masked> known{};

  std::optional<Masked> along(std::size_t index, const Definition& owner, const Node& node) const {
    if ((node.uses & only(index)) == 0) return std::nullopt;
    const auto operand = [&](std::size_t i, Fill wanted) {
      std::optional<Masked> masked = along(index, owner, node.operands[i]);
      return masked && masked->fill == wanted ? masked : std::nullopt;
    };
    const auto is_uniform = [&](std::size_t i) { return (node.operands[i].uses & only(index)) == 0; };
    switch (node.op) {
      case Op::where:
        return of_where(index, node);
      case Op::defined:
        return of_read(index, owner, node);
      case Op::cast:
        return along(index, owner, node.operands[0]);
      case Op::add:
      case Op::subtract:
        return is_uniform(1) ? operand(0, Fill::minus_infinity) : std::nullopt;
      case Op::divide:
        return is_uniform(1) ? operand(0, Fill::holds_zero) : std::nullopt;
      case Op::multiply:
        if (std::optional<Masked> first = operand(0, Fill::holds_zero)) return first;
        return operand(1, Fill::holds_zero);
      case Op::exp:
        if (std::optional<Masked> score = operand(0, Fill::minus_infinity))
          return Masked{Fill::holds_zero, score->condition};
        return std::nullopt;
      default:
        return std::nullopt;
    }
  }

  static std::optional<Masked> of_where(std::size_t index, const Node& node) {
    const Node& condition = node.operands[0];
    if ((condition.uses & only(index)) == 0 || !is_simple(condition)) return std::nullopt;
    for (const std::size_t branch : {1, 2}) {
      const Node& fill = node.operands[branch];
      if (fill.is_literal(0) || fill.is_literal(-HUGE_VAL))
        return Masked{fill.number == 0 ? Fill::holds_zero : Fill::minus_infinity,
                      branch == 1 ? condition : opposite(condition)};
    }
    return std::nullopt;
  }

  std::optional<Masked> of_read(std::size_t index, const Definition& reader, const Node& read) const {
    if (!is_plain_read(program, reader, read)) return std::nullopt;
    const std::vector<std::size_t> indices = indices_read(read);
    const auto found = known.find({read.which, std::ranges::find(indices, index) - indices.begin()});
    if (found == known.end() || std::ranges::count(indices, index) != 1) return std::nullopt;
    return Masked{found->second.fill, renamed(found->second.condition, indices)};
  }
};

}  // namespace

void find_masks(Program& program) {
  MaskFinder finder{program};
  for (std::size_t i = 0; i < program.definitions.size(); ++i) {
    Definition& definition = program.definitions[i];
    for (std::size_t index = 0; index < definition.rank; ++index) {
      if (std::optional<Masked> masked = finder.along(index, definition, definition.value))
        finder.known.emplace(std::pair(i, index), std::move(*masked));
    }
    for_each_node(definition.value, [&](Node& node) {
      if (node.op != Op::sum && node.op != Op::contraction && node.op != Op::max) return;
      for_each_index(node.reduced, [&](std::size_t index) {
        std::optional<Masked> masked = finder.along(index, definition, node.operands[0]);
        if (!masked || (masked->fill == Masked::Fill::minus_infinity) != (node.op == Op::max)) return;
        node.which = index;
        node.mask = std::make_shared<const Node>(std::move(masked->condition));
      });
    });
  }
}

}  // namespace kernlaw::formulas
