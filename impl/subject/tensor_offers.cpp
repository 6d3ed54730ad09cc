// The subject's offers of arithmetic, reductions, rearrangements and products.
#include "impl/subject/offers.hpp"
#include "impl/traversal/views.hpp"

namespace kernlaw::impl {
namespace {

/// Answers an operation whose arguments are two tensors and then indices.
template <auto shape_of, auto run, class... Names>
Reply binary(In call, const Names&... names) {
  const View& first = std::get<View>(call.arguments.at(0));
  const View& second = std::get<View>(call.arguments.at(1));
  return result(call, shape_of(first.shape, second.shape, call.index(names)...),
                [&](const View& out) { return run(first, second, call.index(names)..., out); });
}

template <auto run>
Reply gradients(In call) {
  return reply_of(
      run(call.tensor("dz"), call.tensor("a"), call.tensor("b"), call.tensor("ga"), call.tensor("gb")));
}

void offer_arithmetic(KernelSubject& to) {
  to.offer(op::add, binary<arithmetic_shape, add>);
  to.offer(op::sub, binary<arithmetic_shape, sub>);
  to.offer(op::mul, binary<arithmetic_shape, mul>);
  to.offer(op::div, binary<arithmetic_shape, div>);
  to.offer(op::add_backward, gradients<add_backward>);
  to.offer(op::sub_backward, gradients<sub_backward>);
  to.offer(op::mul_backward, gradients<mul_backward>);
  to.offer(op::div_backward, gradients<div_backward>);
  to.offer(op::sum_to, [](In call) { return reply_of(sum_to(call.tensor("dz"), call.tensor("g"))); });
  to.offer(op::bmm, binary<bmm_shape, bmm>);
  to.offer(op::bmm_dx, binary<bmm_dx_shape, bmm_dx>);
  to.offer(op::bmm_dy, binary<bmm_dy_shape, bmm_dy>);
}

Shape without_axis(const Shape& x, Index axis) { return reduced_shape(x, axis, false); }
Shape scalar_shape(const Shape& /*x*/) { return {}; }
Shape flat_shape(const Shape& x) { return {cell_count(x)}; }

ResultShape axis_backward_shape(const Shape& dy, const Shape& shape, Index axis) {
  return backward_shape(without_axis(shape, axis), dy, shape);
}
ResultShape all_backward_shape(const Shape& dy, const Shape& shape) {
  return backward_shape(Shape{}, dy, shape);
}

void offer_reductions(KernelSubject& to) {
  to.offer(op::sum_axis, [](In call) { return forward<reduced_shape, sum_axis>(call, "axis", "keepdim"); });
  to.offer(op::mean_axis, [](In call) { return forward<without_axis, mean_axis>(call, "axis"); });
  to.offer(op::sum_all, [](In call) { return forward<scalar_shape, sum_all>(call); });
  to.offer(op::mean_all, [](In call) { return forward<scalar_shape, mean_all>(call); });
  to.offer(op::sum_axis_backward,
           [](In call) { return backward<axis_backward_shape, sum_axis_backward>(call, "axis"); });
  to.offer(op::mean_axis_backward,
           [](In call) { return backward<axis_backward_shape, mean_axis_backward>(call, "axis"); });
  to.offer(op::sum_all_backward, backward<all_backward_shape, sum_all_backward>);
  to.offer(op::mean_all_backward, backward<all_backward_shape, mean_all_backward>);
}

template <auto shape_of, auto run>
Reply permuting(In call) {
  const View& source = std::get<View>(call.arguments.at(0));
  const Shape& perm = call.shape("perm");
  return result(call, shape_of(source.shape, perm), [&](const View& out) { return run(source, perm, out); });
}

Reply split(In call) {
  const View& dz = call.tensor("dz");
  const Index dim = call.index("dim");
  const Index a_extent = call.index("a_extent");
  const auto shapes = cat_backward_shapes(dz.shape, dim, a_extent);
  if (!shapes) return Reply::refuse(shapes.error());
  Reply reply;
  if (std::ranges::equal(call.results, *shapes, {}, &View::shape)) {
    reply = reply_of(cat_backward(dz, dim, a_extent, call.results[0], call.results[1]));
  }
  reply.shapes.assign(shapes->begin(), shapes->end());
  return reply;
}

void offer_rearrangements(KernelSubject& to) {
  to.offer(op::reshape, [](In call) {
    const View& x = call.tensor("x");
    return result(call, reshape_shape(x.shape, call.shape()),
                  [&](const View& out) { return reshape(x, out); });
  });
  to.offer(op::flatten, [](In call) { return forward<flat_shape, flatten>(call); });
  to.offer(op::permute, permuting<permute_shape, permute>);
  to.offer(op::permute_backward, permuting<permute_backward_shape, permute_backward>);
  to.offer(op::transpose, [](In call) { return forward<transpose_shape, transpose>(call, "i", "j"); });
  to.offer(op::cat, [](In call) { return binary<cat_shape, cat>(call, "dim"); });
  to.offer(op::cat_backward, split);
}

}  // namespace

void offer_tensor_operations(KernelSubject& to) {
  offer_arithmetic(to);
  offer_reductions(to);
  offer_rearrangements(to);
}

}  // namespace kernlaw::impl
