#include "oracle/bit_exact/judge/fast/terms.hpp"

namespace kernlaw::oracle::fast {
namespace {

/// Reorders a product's axes to read its larger factor in memory order: unless the summed axis is contiguous
/// there, it moves to second place.
Bulk in_order_of_memory(Bulk product) {
  constexpr std::size_t depth = 3;
  const Strided& larger = product.operands[product.space[1] >= product.space[2] ? 0 : 1];
  if (larger.steps[depth] == 1) return product;
  for (Shape* list : {&product.space, &product.operands[0].steps, &product.operands[1].steps})
    *list = {(*list)[0], (*list)[depth], (*list)[1], (*list)[2]};
  product.summed = 1U << 1;
  return product;
}

/// Computes the `left` and `right` of a TermChunk. They point to the operands, or into the two buffers given.
std::pair<const Word*, const Word*> factors_of(Term::Form form, const Operands& operands, Index count,
                                               const Way& way, Word* left, Word* right) {
  const auto [a, b, c] = operands;
  switch (form) {
    case Term::Form::word:
      return {a, nullptr};
    case Term::Form::negated:
      map_pairs(a, a, count, left, [](float x, float) { return 0 - x; });
      break;
    case Term::Form::product:
      if (way.fuses) return {a, b};
      multiply_pairs(a, b, count, way, left);
      break;
    case Term::Form::quotient:
      if (way.fuses) {
        map_pairs(b, b, count, right, [](float y, float) { return 1 / y; });
        return {a, right};
      }
      divide(a, b, count, way, way.nudge, left);
      break;
    case Term::Form::divisor_gradient:
      divide(b, c, count, way, way.inner_nudge, right);
      divide(right, c, count, way, way.nudge, right);
      if (way.fuses) {
        for (Index i = 0; i < count; ++i) left[i] = a[i] ^ sign_bit;
        return {left, right};
      }
      multiply_pairs(a, right, count, way, left);
      return factors_of(Term::Form::negated, {left}, count, way, left, right);
  }
  return {left, nullptr};
}

}  // namespace

void for_each_chunk(const Bulk& slab, const Way& way,
                    const std::function<void(const Operands&, Index, Index)>& visit) {
  std::vector<Walk> walks;
  walks.reserve(slab.operands.size());
  for (const Strided& operand : slab.operands) {
    if (operand.first != nullptr) walks.emplace_back(slab.space, operand.steps);
  }
  std::array<Chunk, 3> rooms;
  const Index places = cell_count(slab.space);
  for (Index first = 0; first < places; first += chunk_size) {
    const Index count = std::min(chunk_size, places - first);
    Operands operands{};
    for (std::size_t i = 0; i < walks.size(); ++i) {
      operands[i] = walks[i].gather(slab.operands[i].first, first, count, rooms[i].data());
      if (!way.changes_operands()) continue;
      take_as_operands(operands[i], count, way, rooms[i].data());
      operands[i] = rooms[i].data();
    }
    visit(operands, first, count);
  }
}

void for_each_terms(const Bulk& slab, const Way& way, const std::function<void(const Terms&)>& visit) {
  const Bulk sums = slab.is_matrix_product ? in_order_of_memory(slab) : slab;
  const Walk cells(sums.space, row_major_steps(sums.cell_shape()));
  std::array<Chunk, 2> rooms;
  for_each_chunk(sums, way, [&](const Operands& operands, Index first, Index count) {
    const auto [left, right] = factors_of(sums.term, operands, count, way, rooms[0].data(), rooms[1].data());
    visit({left, right, count, cells, first});
  });
}

}  // namespace kernlaw::oracle::fast
