// Broadcasting arithmetic and its accumulating gradients.
#include "impl/traversal/elementwise.hpp"
#include "impl/traversal/fold.hpp"
#include "impl/traversal/views.hpp"

namespace kernlaw::impl {
namespace {

Refused apply(Arithmetic arithmetic, const ConstView& a, const ConstView& b, const View& out) {
  if (refuses_dtypes(a, b, out)) return Refusal::invalid_argument;
  if (const Refused refusal = mismatch(arithmetic_shape(a.shape, b.shape), out.shape)) return refusal;
  combine(arithmetic, a, b, out);
  return std::nullopt;
}

Refused backward_refusal(const ConstView& dz, const ConstView& a, const ConstView& b, const View& ga,
                         const View& gb) {
  if (refuses_dtypes(dz, a, b, ga, gb)) return Refusal::invalid_argument;
  if (const Refused refusal = mismatch(arithmetic_shape(a.shape, b.shape), dz.shape)) return refusal;
  if (ga.shape != a.shape || gb.shape != b.shape) return Refusal::shape_mismatch;
  return std::nullopt;
}

}  // namespace

ResultShape arithmetic_shape(const Shape& a, const Shape& b) {
  if (const auto shape = broadcast_shape(a, b)) return *shape;
  return tl::unexpected(Refusal::incompatible_broadcast);
}

Refused add(const ConstView& a, const ConstView& b, const View& out) {
  return apply(Arithmetic::add, a, b, out);
}

Refused sub(const ConstView& a, const ConstView& b, const View& out) {
  return apply(Arithmetic::sub, a, b, out);
}

Refused mul(const ConstView& a, const ConstView& b, const View& out) {
  return apply(Arithmetic::mul, a, b, out);
}

Refused div(const ConstView& a, const ConstView& b, const View& out) {
  return apply(Arithmetic::div, a, b, out);
}

Refused add_backward(const ConstView& dz, const ConstView& a, const ConstView& b, const View& ga,
                     const View& gb) {
  if (const Refused refusal = backward_refusal(dz, a, b, ga, gb)) return refusal;
  accumulate_both({Term::plain, dz}, ga, {Term::plain, dz}, gb);
  return std::nullopt;
}

Refused sub_backward(const ConstView& dz, const ConstView& a, const ConstView& b, const View& ga,
                     const View& gb) {
  if (const Refused refusal = backward_refusal(dz, a, b, ga, gb)) return refusal;
  accumulate_both({Term::plain, dz}, ga, {Term::negated, dz}, gb);
  return std::nullopt;
}

Refused mul_backward(const ConstView& dz, const ConstView& a, const ConstView& b, const View& ga,
                     const View& gb) {
  if (const Refused refusal = backward_refusal(dz, a, b, ga, gb)) return refusal;
  accumulate_both({Term::product, dz, b}, ga, {Term::product, dz, a}, gb);
  return std::nullopt;
}

Refused div_backward(const ConstView& dz, const ConstView& a, const ConstView& b, const View& ga,
                     const View& gb) {
  if (const Refused refusal = backward_refusal(dz, a, b, ga, gb)) return refusal;
  accumulate_both({Term::quotient, dz, b}, ga, {Term::divisor, dz, b, a}, gb);
  return std::nullopt;
}

Refused sum_to(const ConstView& dz, const View& g) {
  if (refuses_dtypes(dz, g)) return Refusal::invalid_argument;
  if (broadcast_shape(dz.shape, g.shape) != dz.shape) return Refusal::incompatible_broadcast;
  accumulate({Term::plain, dz}, g);
  return std::nullopt;
}

}  // namespace kernlaw::impl
