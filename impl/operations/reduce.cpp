// Sums and means, and their gradients.
#include "impl/traversal/elementwise.hpp"
#include "impl/traversal/float_mode.hpp"
#include "impl/traversal/fold.hpp"
#include "impl/traversal/views.hpp"

namespace kernlaw::impl {
namespace {

Index extent_or_one(const Shape& shape, Index axis) { return axis < shape.size() ? shape[axis] : 1; }

/// A reduction's result, with the axis back that it dropped from a tensor of that rank.
template <class Cell>
BasicView<Cell> with_axis_kept(const BasicView<Cell>& reduced, Index axis, std::size_t rank) {
  return axis < rank ? with_unit_axis(reduced, axis) : reduced;
}

float rounded(Index count) {
  const DefaultFloatMode mode;
  // Volatile, so that the conversion cannot be moved out of the mode's lifetime.
  const volatile Index exact = count;
  const volatile auto nearest = static_cast<float>(exact);
  return nearest;
}

}  // namespace

Shape reduced_shape(const Shape& x, Index axis, bool keepdim) {
  Shape shape = x;
  if (axis >= x.size()) return shape;
  shape[axis] = 1;
  if (!keepdim) shape.erase(axis);
  return shape;
}

Refused sum_axis(const ConstView& x, Index axis, bool keepdim, const View& out) {
  if (refuses_dtypes(x, out)) return Refusal::invalid_argument;
  if (out.shape != reduced_shape(x.shape, axis, keepdim)) return Refusal::shape_mismatch;
  sum_terms({Term::plain, x}, keepdim ? out : with_axis_kept(out, axis, x.shape.size()));
  return std::nullopt;
}

Refused mean_axis(const ConstView& x, Index axis, const View& out) {
  if (refuses_dtypes(x, out)) return Refusal::invalid_argument;
  if (out.shape != reduced_shape(x.shape, axis, false)) return Refusal::shape_mismatch;
  mean_of_terms({Term::plain, x}, rounded(extent_or_one(x.shape, axis)),
                with_axis_kept(out, axis, x.shape.size()));
  return std::nullopt;
}

Refused sum_all(const ConstView& x, const View& out) {
  if (refuses_dtypes(x, out)) return Refusal::invalid_argument;
  if (!out.shape.empty()) return Refusal::shape_mismatch;
  sum_terms({Term::plain, x}, out);
  return std::nullopt;
}

Refused mean_all(const ConstView& x, const View& out) {
  if (refuses_dtypes(x, out)) return Refusal::invalid_argument;
  if (!out.shape.empty()) return Refusal::shape_mismatch;
  mean_of_terms({Term::plain, x}, rounded(cell_count(x.shape)), out);
  return std::nullopt;
}

Refused sum_axis_backward(const ConstView& dy, Index axis, const View& out) {
  if (refuses_dtypes(dy, out)) return Refusal::invalid_argument;
  if (dy.shape != reduced_shape(out.shape, axis, false)) return Refusal::shape_mismatch;
  copy(broadcast_to(with_axis_kept(dy, axis, out.shape.size()), out.shape), out);
  return std::nullopt;
}

Refused mean_axis_backward(const ConstView& dy, Index axis, const View& out) {
  if (refuses_dtypes(dy, out)) return Refusal::invalid_argument;
  if (dy.shape != reduced_shape(out.shape, axis, false)) return Refusal::shape_mismatch;
  divide(with_axis_kept(dy, axis, out.shape.size()), rounded(extent_or_one(out.shape, axis)), out);
  return std::nullopt;
}

Refused sum_all_backward(const ConstView& dy, const View& out) {
  if (refuses_dtypes(dy, out)) return Refusal::invalid_argument;
  if (!dy.shape.empty()) return Refusal::shape_mismatch;
  copy(broadcast_to(dy, out.shape), out);
  return std::nullopt;
}

Refused mean_all_backward(const ConstView& dy, const View& out) {
  if (refuses_dtypes(dy, out)) return Refusal::invalid_argument;
  if (!dy.shape.empty()) return Refusal::shape_mismatch;
  float share = 0;
  HalfBits half_share = 0;
  const View scalar =
      dy.element == Element::float32 ? View{&share} : View{nullptr, {}, {}, dy.element, &half_share};
  divide(dy, rounded(cell_count(out.shape)), scalar);
  return sum_all_backward(scalar, out);
}

}  // namespace kernlaw::impl
