// Kernels that take an operand at the same place to hold the same cells, as weights would.
#include <fmt/format.h>

#include "audit/catalogue/faults/around.hpp"

namespace kernlaw::faults {
namespace {

/// Keeps its packed copy of the last second operand of `least` cells or more.
class StalePacking {
 public:
  explicit StalePacking(Index least) : least_(least) {}

  Reply operator()(const Invocation& call) {
    const std::string_view name = call.operation->parameters[1].name;
    const View& weights = call.tensor(name);
    if (cell_count(weights.shape) < least_) return right(call);
    const Key key{weights.data - call.buffer.data(), weights.shape, weights.strides};
    if (key_ != key) packed_ = cells_of(weights);
    key_ = key;
    return right(with_cells(call, name, packed_));
  }

 private:
  using Key = std::tuple<std::ptrdiff_t, Shape, Strides>;

  Index least_;
  std::optional<Key> key_;
  Cells packed_;
};

Witness with_new_cells(const Operation& operation, const Shape& first, const Shape& second) {
  return in_turn(witness(operation, tensor(first), tensor(second, {1})),
                 witness(operation, tensor(first), tensor(second, {2})));
}

Fault stale_weights(const Operation& operation, const Shape& first, const Shape& weights) {
  const Index least = cell_count(weights);
  return {fault_name(operation, "stale-weights"),
          fmt::format("A {} of {} cells or more is packed again only when its place or shape changes.",
                      operation.parameters[1].name, least),
          &operation,
          StalePacking(least),
          with_new_cells(operation, first, weights),
          freedom::none,
          true};
}

}  // namespace

Faults stale_faults() {
  return {
      {"bmm-stale-packing", "A y with the last one's place and shape is taken to have its cells too.",
       &op::bmm, StalePacking(0), with_new_cells(op::bmm, {1, 1, 1}, {1, 1, 1})},
      stale_weights(op::bmm, {1, 1, 32}, {1, 32, 32}),
      stale_weights(op::bmm_dx, {1, 1, 256}, {1, 256, 256}),
      stale_weights(op::mul, {}, {1 << 14}),
  };
}

}  // namespace kernlaw::faults
