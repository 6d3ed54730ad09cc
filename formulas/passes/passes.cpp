#include "formulas/passes/passes.hpp"

#include <utility>

namespace kernlaw::formulas {

Program checked(syntax::Formula written, std::shared_ptr<const Source> source, Origin origin) {
  Program program = type_checked(std::move(written), std::move(source), origin);
  for (const auto pass : {inline_terms, mask_factors, bound_softmaxes, fuse_starts, recognise_sum_forms,
                          find_masks, mark_dead_definitions, find_scales})
    pass(program);
  if (origin == Origin::recorded) inline_single_reads(program);
  verify(program);
  return program;
}

void mark_dead_definitions(Program& program) {
  for (Definition& definition : program.definitions) definition.is_dead = true;
  for (const std::size_t output : program.outputs) program.definitions[output].is_dead = false;
  for (std::size_t i = program.definitions.size(); i-- > 0;) {
    if (program.definitions[i].is_dead) continue;
    for_each_node(program.definitions[i].value, [&](const Node& node) {
      if (node.op == Op::defined) program.definitions[node.which].is_dead = false;
    });
  }
}

std::vector<int> read_counts(const Program& program) {
  std::vector<int> reads(program.definitions.size());
  program.for_each_live_node([&](const Definition&, const Node& node) {
    if (node.op == Op::defined) ++reads[node.which];
  });
  return reads;
}

bool is_plain_read(const Program& program, const Definition& reader, const Node& node) {
  if (node.op != Op::defined) return false;
  const auto axis_of = [&](const Node& position) {
    return position.op == Op::index ? reader.index_axes[position.which] : SIZE_MAX;
  };
  return std::ranges::equal(node.operands,
                            std::span(program.definitions[node.which].index_axes).first(node.operands.size()),
                            {}, axis_of);
}

std::vector<std::size_t> indices_read(const Node& read) {
  std::vector<std::size_t> indices;
  for (const Node& position : read.operands) indices.push_back(position.which);
  return indices;
}

Node renamed(Node node, const std::vector<std::size_t>& new_index) {
  for_each_node(node, [&](Node& part) {
    if (part.op == Op::index) part.which = new_index[part.which];
    for (Indices* indices : {&part.uses, &part.reduced})
      for_each_index(std::exchange(*indices, 0),
                     [&](std::size_t index) { *indices |= only(new_index[index]); });
  });
  return node;
}

}  // namespace kernlaw::formulas
