#include "core/limits.hpp"

#include <numeric>

#include "core/layout.hpp"

namespace kernlaw {
namespace {

bool within(const Limits& limits, std::string_view argument, const Tensor& tensor) {
  if ((layout_traits(tensor) & ~limits.layouts) != 0) return false;
  if (limits.alignment > sizeof(Word) && placement(tensor).origin * sizeof(Word) % limits.alignment != 0) {
    return false;
  }
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const Index extent = tensor.shape[axis];
    if (extent < limits.min_extent || extent > limits.max_extent) return false;
    if (extent % required_factor(limits, argument, axis, tensor.shape.size()) != 0) return false;
  }
  return true;
}

}  // namespace

Index required_factor(const Limits& limits, std::string_view argument, std::size_t axis, std::size_t rank) {
  Index factor = 1;
  for (const Multiple& multiple : limits.multiples) {
    const int here = static_cast<int>(axis);
    if (!multiple.argument.empty() && multiple.argument != argument) continue;
    if (multiple.axis && *multiple.axis != here && *multiple.axis != here - static_cast<int>(rank)) continue;
    factor = std::lcm(factor, multiple.factor);
  }
  return factor;
}

bool within(const Limits& limits, const Call& call) {
  static const Limits none;
  if (limits == none) return true;
  const auto has_rank = [&](const Tensor& tensor) { return (limits.ranks >> tensor.shape.size() & 1U) != 0; };
  const Tensor* first = nullptr;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&call.arguments[i])) {
      if (first == nullptr) first = tensor;
      if (!has_rank(*first) || (limits.same_shape && tensor->shape != first->shape)) return false;
      if (!within(limits, call.operation->parameters[i].name, *tensor)) return false;
    } else if (const auto* tape = std::get_if<Tape>(&call.arguments[i])) {
      for (const Entry& entry : *tape) {
        if (!has_rank(entry.value) || !within(limits, "tape", entry.value)) return false;
        if (entry.grad && !within(limits, "tape", *entry.grad)) return false;
        if (entry.grad && limits.same_shape && entry.grad->shape != entry.value.shape) return false;
      }
    }
  }
  return true;
}

Shape smallest_shape(const Limits& limits) {
  const std::size_t rank = limits.ranks > 1 ? std::countr_zero(limits.ranks >> 1U) + 1 : 0;
  Index factor = 1;
  for (const Multiple& multiple : limits.multiples) factor = std::lcm(factor, multiple.factor);
  return Shape::filled(rank, (std::max<Index>(limits.min_extent, 1) + factor - 1) / factor * factor);
}

Index largest_argument(const Call& call) {
  Index largest = 0;
  for_each_tensor(
      call, [&](const Tensor& tensor, bool) { largest = std::max<Index>(largest, tensor.cells.size()); });
  return largest;
}

}  // namespace kernlaw
