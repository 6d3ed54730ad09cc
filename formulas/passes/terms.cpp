// The passes that decide what a sum's terms are, and so which errors and freedoms the sum has.
#include "formulas/passes/passes.hpp"

namespace kernlaw::formulas {
namespace {

/// Of `where(c, x, 0)` or `where(c, 0, x)`, the place of x among the operands.
std::optional<std::size_t> unmasked_branch(const Node& node) {
  if (node.op != Op::where || !(node.operands[1].is_literal(0) || node.operands[2].is_literal(0)))
    return std::nullopt;
  return node.operands[2].is_literal(0) ? 1 : 2;
}

struct TermInliner {
  const Program& program;
  const std::vector<int> reads;

  /// A factor stays a factor, so only a mask is inlined there. `depth` bounds the growth of the expression.
  void inline_into(const Definition& reader, Node& node, bool is_factor, int depth = 6) const {
    if (depth == 0) return;
    if (is_plain_read(program, reader, node)) {
      if (!is_worth_inlining(node.which, is_factor)) return;
      node = renamed(program.definitions[node.which].value, indices_read(node));
      inline_into(reader, node, is_factor, depth - 1);
    } else if (const std::optional<std::size_t> branch = unmasked_branch(node); branch && !is_factor) {
      inline_into(reader, node.operands[*branch], false, depth - 1);
    } else if (node.op == Op::multiply && !is_factor) {
      for (Node& factor : node.operands) inline_into(reader, factor, true, depth - 1);
    }
  }

  bool is_worth_inlining(std::size_t definition, bool is_factor) const {
    const Node& value = program.definitions[definition].value;
    if (has_node(value, &Node::is_reduction)) return false;
    if (value.op == Op::defined || unmasked_branch(value)) return true;
    if (is_factor || (value.op != Op::multiply && value.op != Op::square)) return false;
    // A kernel keeps a product that it needs again, unless that is larger than both of its factors.
    return reads[definition] == 1 || std::ranges::count(value.operands, value.uses, &Node::uses) == 0;
  }
};

/// Inlining may drop an index that a definition has and does not use.
void recompute_uses(Node& node) {
  if (node.operands.empty()) return;
  node.uses = 0;
  for (const Node& operand : node.operands) node.uses |= operand.uses & ~node.reduced;
}

bool can_take_start(const Node& node) { return node.op == Op::sum && node.operands.size() == 1; }

Node with_start(Node sum, Node start) {
  sum.uses |= start.uses;
  sum.operands.push_back(std::move(start));
  sum.at_least = -HUGE_VAL;
  return sum;
}

Node minus(Node value) {
  const std::size_t at = value.at;
  return node_of(Op::negate, at, std::move(value));
}

/// Puts a named sum in the place of its name, if the reader has a cell for each of its cells.
void inline_sum(const Program& program, Definition& reader, Node& read) {
  const Definition& named = program.definitions[read.which];
  if (!can_take_start(named.value) || named.value.is_bounded() || read.uses != first_indices(reader.rank) ||
      named.value.uses != first_indices(named.rank) ||
      reader.index_axes.size() + named.index_axes.size() - named.rank > most_indices)
    return;
  std::vector<std::size_t> new_index = indices_read(read);
  for (std::size_t index = named.rank; index < named.index_axes.size(); ++index) {
    new_index.push_back(reader.index_axes.size());
    reader.index_axes.push_back(named.index_axes[index]);
  }
  read = renamed(named.value, new_index);
}

void inline_added_sums(const Program& program, const std::vector<int>& reads, Definition& reader,
                       Node& node) {
  if (node.is_reduction()) return;
  for (Node& operand : node.operands) inline_added_sums(program, reads, reader, operand);
  for (Node& operand : node.operands) {
    if (node.op == Op::add && std::ranges::none_of(node.operands, can_take_start) &&
        is_plain_read(program, reader, operand) && reads[operand.which] == 1)
      inline_sum(program, reader, operand);
  }
}

}  // namespace

void inline_terms(Program& program) {
  const TermInliner inliner{program, read_counts(program)};
  for (Definition& definition : program.definitions) {
    for_each_node(definition.value, [&](Node& node) {
      if (node.is_sum()) inliner.inline_into(definition, node.operands[0], false);
    });
    for_each_node(definition.value, recompute_uses);
  }
}

void mask_factors(Program& program) {
  for (Definition& definition : program.definitions) {
    for_each_node(definition.value, [](Node& sum) {
      const std::optional<std::size_t> branch =
          sum.is_sum() ? unmasked_branch(sum.operands[0]) : std::nullopt;
      if (!branch) return;
      Node& mask = sum.operands[0];
      // Copying a condition that has a sum of its own could double the program at each level.
      if (mask.operands[*branch].op != Op::multiply || has_node(mask.operands[0], &Node::is_reduction))
        return;
      Node product = std::move(mask.operands[*branch]);
      for (Node& factor : product.operands) {
        Node masked = mask;
        masked.operands[*branch] = std::move(factor);
        recompute_uses(masked);
        factor = std::move(masked);
      }
      product.uses = mask.uses;
      mask = std::move(product);
    });
  }
}

void fuse_starts(Program& program) {
  const std::vector<int> reads = read_counts(program);
  for (Definition& definition : program.definitions) {
    inline_added_sums(program, reads, definition, definition.value);
    for_each_node(definition.value, [](Node& node) {
      if ((node.op != Op::add && node.op != Op::subtract) ||
          std::ranges::none_of(node.operands, can_take_start))
        return;
      const bool is_second = can_take_start(node.operands[1]);
      Node sum = std::move(node.operands[is_second ? 1 : 0]);
      Node start = std::move(node.operands[is_second ? 0 : 1]);
      const bool subtracts = node.op == Op::subtract;
      node = with_start(std::move(sum), subtracts ? minus(std::move(start)) : std::move(start));
      if (subtracts && is_second) node = minus(std::move(node));
    });
  }
}

}  // namespace kernlaw::formulas
