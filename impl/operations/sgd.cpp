#include "impl/operations/sgd.hpp"

#include "core/word.hpp"
#include "impl/traversal/elementwise.hpp"
#include "impl/traversal/views.hpp"

namespace kernlaw::impl {
namespace {

/// Where a walk from the newest entry finds an id.
std::optional<std::size_t> place_of(std::size_t entries, Index count, Index id) {
  if (id >= count || count - id > entries) return std::nullopt;
  return entries - (count - id);
}

bool refuses_dtypes_in(std::span<const TapeEntry> tape) {
  return std::ranges::any_of(tape, [&](const TapeEntry& entry) {
    return refuses_dtypes(tape.front().value, entry.value) ||
           (entry.grad && refuses_dtypes(entry.value, *entry.grad));
  });
}

}  // namespace

Refused rate_refusal(float lr) {
  // On the bits, since a comparison would miss a subnormal under denormals-are-zero.
  const Word word = word_of(lr);
  if (has_sign(word) && !is_zero(word) && !is_nan(word)) return Refusal::invalid_learning_rate;
  return std::nullopt;
}

Refused leaf_refusal(const TapeEntry& entry) {
  if (entry.operand_count > 0) return Refusal::not_leaf;
  return std::nullopt;
}

Refused refusal_at(std::span<const TapeEntry> tape, Index count, Index id) {
  const auto place = place_of(tape.size(), count, id);
  return place ? leaf_refusal(tape[*place]) : Refusal::unknown_node;
}

Refused params_refusal(std::span<const TapeEntry> tape, Index count, std::span<const Index> params) {
  for (const Index id : params) {
    if (const Refused refusal = refusal_at(tape, count, id)) return refusal;
  }
  return std::nullopt;
}

Refused descend_cells(const View& p, const ConstView& g, float lr) {
  if (broadcast_shape(p.shape, g.shape) != p.shape) return Refusal::incompatible_broadcast;
  descend_into(p, g, lr, p);
  return std::nullopt;
}

Refused descend(std::span<TapeEntry> tape, std::size_t place, float lr, const Room& room) {
  TapeEntry& entry = tape[place];
  if (!entry.grad) return std::nullopt;
  const auto shape = broadcast_shape(entry.value.shape, entry.grad->shape);
  if (!shape) return Refusal::incompatible_broadcast;
  if (*shape == entry.value.shape) return descend_cells(entry.value, *entry.grad, lr);
  if (!room) return Refusal::shape_mismatch;
  const View grown = room(place, *shape);
  if (grown.shape != *shape) return Refusal::shape_mismatch;
  if (refuses_dtypes(entry.value, grown)) return Refusal::invalid_argument;
  descend_into(entry.value, *entry.grad, lr, grown);
  entry.value = grown;
  return std::nullopt;
}

Refused descend_at(std::span<TapeEntry> tape, float lr, Index count, Index id, const Room& room) {
  const auto place = place_of(tape.size(), count, id);
  return place ? descend(tape, *place, lr, room) : Refusal::unknown_node;
}

Refused descend_all(std::span<TapeEntry> tape, float lr, Index count, std::span<const Index> params,
                    const Room& room) {
  for (const Index id : params) {
    if (const Refused refusal = descend_at(tape, lr, count, id, room)) return refusal;
  }
  return std::nullopt;
}

Refused sgd_update(const View& p, const ConstView& g, float lr) {
  if (refuses_dtypes(p, g)) return Refusal::invalid_argument;
  if (const Refused refusal = rate_refusal(lr)) return refusal;
  return descend_cells(p, g, lr);
}

Refused sgd_step(std::span<TapeEntry> tape, float lr, std::span<const Index> params, const Room& room) {
  if (refuses_dtypes_in(tape)) return Refusal::invalid_argument;
  if (const Refused refusal = params_refusal(tape, tape.size(), params)) return refusal;
  if (const Refused refusal = rate_refusal(lr)) return refusal;
  return descend_all(tape, lr, tape.size(), params, room);
}

}  // namespace kernlaw::impl
