#include "oracle/bit_exact/judge/fast/terms.hpp"

namespace kernlaw::oracle::fast {
namespace {

/// Reorders a product's axes to read its larger factor in memory order: unless the summed axis is contiguous
/// there, it moves to second place.
Bulk in_order_of_memory(Bulk product) {
  constexpr std::size_t depth = 3;
  const Strided& larger = product.operands[product.space[1] >= product.space[2] ? 0 : 1];
  if (larger.strides[depth] == 1) return product;
  for (Shape* list : {&product.space, &product.operands[0].strides, &product.operands[1].strides})
    *list = {(*list)[0], (*list)[depth], (*list)[1], (*list)[2]};
  product.summed = 1U << 1;
  return product;
}

/// Computes the `left` and `right` of a TermChunk. They point to the operands, or into the two buffers given.
std::pair<const Word*, const Word*> factors_of(Term::Form form, const Operands& operands, Index count,
                                               const EvalMode& mode, Word* left, Word* right) {
  const auto [a, b, c] = operands;
  switch (form) {
    case Term::Form::word:
      return {a, nullptr};
    case Term::Form::negated:
      map_pairs(a, a, count, left, [](float x, float) { return 0 - x; });
      break;
    case Term::Form::product:
      if (mode.fuses) return {a, b};
      multiply_pairs(a, b, count, mode, left);
      break;
    case Term::Form::quotient:
      if (mode.fuses) {
        map_pairs(b, b, count, right, [](float y, float) { return 1 / y; });
        return {a, right};
      }
      divide(a, b, count, mode, mode.ulp_offset, left);
      break;
    case Term::Form::divisor_gradient:
      divide(b, c, count, mode, mode.inner_ulp_offset, right);
      divide(right, c, count, mode, mode.ulp_offset, right);
      if (mode.fuses) {
        for (Index i = 0; i < count; ++i) left[i] = a[i] ^ sign_bit;
        return {left, right};
      }
      multiply_pairs(a, right, count, mode, left);
      return factors_of(Term::Form::negated, {left}, count, mode, left, right);
  }
  return {left, nullptr};
}

}  // namespace

void for_each_chunk(const Bulk& slab, const EvalMode& mode,
                    const std::function<void(const Operands&, Index, Index)>& visit) {
  std::vector<Walk> walks;
  walks.reserve(slab.operands.size());
  for (const Strided& operand : slab.operands) {
    if (operand.first != nullptr) walks.emplace_back(slab.space, operand.strides);
  }
  std::array<Chunk, 3> buffers;
  const Index places = cell_count(slab.space);
  for (Index first = 0; first < places; first += chunk_size) {
    const Index count = std::min(chunk_size, places - first);
    Operands operands{};
    for (std::size_t i = 0; i < walks.size(); ++i) {
      operands[i] = walks[i].gather(slab.operands[i].first, first, count, buffers[i].data());
      if (!mode.changes_operands()) continue;
      take_as_operands(operands[i], count, mode, buffers[i].data());
      operands[i] = buffers[i].data();
    }
    visit(operands, first, count);
  }
}

void for_each_term_chunk(const Bulk& slab, const EvalMode& mode,
                         const std::function<void(const TermChunk&)>& visit) {
  const Bulk sums = slab.is_matrix_product ? in_order_of_memory(slab) : slab;
  const Walk cells(sums.space, row_major_strides(sums.cell_shape()));
  std::array<Chunk, 2> buffers;
  for_each_chunk(sums, mode, [&](const Operands& operands, Index first, Index count) {
    const auto [left, right] =
        factors_of(sums.term, operands, count, mode, buffers[0].data(), buffers[1].data());
    visit({left, right, count, cells, first});
  });
}

}  // namespace kernlaw::oracle::fast
