#include "impl/operations/plan.hpp"

namespace kernlaw::impl {
namespace {

std::optional<Index> product(const Index* first, const Index* last) {
  if (std::find(first, last, 0) != last) return 0;
  Index count = 1;
  for (; first != last; ++first) {
    if (__builtin_mul_overflow(count, *first, &count)) return std::nullopt;
  }
  return count;
}

}  // namespace

Bounds bounds(Index extent, Index start, Index stop) {
  const Index low = std::min(start, extent);
  return {low, std::clamp(stop, low, extent)};
}

Index length(Bounds range, Index step) {
  if (range.high <= range.low) return 0;
  return step == 0 ? 1 : 1 + (range.high - range.low - 1) / step;
}

AxisView view(const Shape& shape, Index dim) {
  const bool inside = dim < shape.size();
  const auto outer = product(shape.begin(), inside ? &shape[dim] : shape.end());
  const auto inner = product(inside ? &shape[dim] + 1 : shape.end(), shape.end());
  return {outer.value_or(0), inside ? shape[dim] : 0, inner.value_or(0), outer && inner};
}

Shape resized(Shape shape, Index dim, Index extent) {
  if (dim < shape.size()) shape[dim] = extent;
  return shape;
}

Shape dropped(Shape shape, Index dim) {
  if (dim < shape.size()) shape.erase(dim);
  return shape;
}

Plan plan_of(const Shape& shape, Index dim, Index start, Index stop, Index step) {
  AxisView around = view(shape, dim);
  if (cell_count(shape) == 0) around = {0, around.extent, 0};
  const Bounds range = bounds(around.extent, start, stop);
  return {around, {range.low, step, length(range, step)}};
}

tl::expected<Planned, Refusal> plan(const Shape& shape, Index dim, Index start, Index stop, Index step) {
  if (dim >= shape.size()) return tl::unexpected(Refusal::axis_out_of_bounds);
  if (step == 0) return tl::unexpected(Refusal::step_not_positive);
  const Plan accepted = plan_of(shape, dim, start, stop, step);
  return Planned{accepted, resized(shape, dim, accepted.run.length)};
}

}  // namespace kernlaw::impl
