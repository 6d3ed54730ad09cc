// slice, narrow, select and their backward operations.
#include "impl/operations/build.hpp"
#include "impl/traversal/views.hpp"

namespace kernlaw::impl {
namespace {

Refused range_refusal(const Shape& shape, Index dim, Index start, Index length) {
  if (dim >= shape.size()) return Refusal::axis_out_of_bounds;
  if (start > shape[dim] || length > shape[dim] - start) return Refusal::out_of_range;
  return std::nullopt;
}

/// Flat arrays of float32 go through the build, which is defined for no others. The rest go straight to its
/// kernel.
template <auto flat_build, auto kernel>
Refused run_plan(const Plan& accepted, Index dim, const ConstView& source, const View& out) {
  const Index count = cell_count(out.shape);
  if (count == 0) return std::nullopt;
  if (out.element == Element::float32 && is_row_major(source) && is_row_major(out)) {
    flat_build(accepted, {count}, {source.data, {cell_count(source.shape)}, {1}}, {out.data, count});
  } else {
    kernel(source, dim, accepted.run, out);
  }
  return std::nullopt;
}

}  // namespace

ResultShape slice_shape(const Shape& x, Index dim, Index start, Index stop, Index step) {
  return plan(x, dim, start, stop, step).map([](const Planned& planned) { return planned.output; });
}

ResultShape narrow_shape(const Shape& x, Index dim, Index start, Index length) {
  if (const Refused refusal = range_refusal(x, dim, start, length)) return tl::unexpected(*refusal);
  return resized(x, dim, length);
}

ResultShape select_shape(const Shape& x, Index dim, Index index) {
  if (const Refused refusal = range_refusal(x, dim, index, 1)) return tl::unexpected(*refusal);
  return dropped(x, dim);
}

ResultShape slice_backward_shape(const Shape& dy, const Shape& shape, Index dim, Index start, Index stop,
                                 Index step) {
  return backward_shape(slice_shape(shape, dim, start, stop, step), dy, shape);
}

ResultShape narrow_backward_shape(const Shape& dy, const Shape& shape, Index dim, Index start) {
  if (dim >= shape.size()) return tl::unexpected(Refusal::axis_out_of_bounds);
  return backward_shape(narrow_shape(shape, dim, start, dim < dy.size() ? dy[dim] : 0), dy, shape);
}

ResultShape select_backward_shape(const Shape& dy, const Shape& shape, Index dim, Index index) {
  return backward_shape(select_shape(shape, dim, index), dy, shape);
}

Refused slice(const ConstView& x, Index dim, Index start, Index stop, Index step, const View& out) {
  if (refuses_dtypes(x, out)) return Refusal::invalid_argument;
  const auto planned = plan(x.shape, dim, start, stop, step);
  if (!planned) return planned.error();
  if (planned->output != out.shape) return Refusal::shape_mismatch;
  return run_plan<build, gather>(planned->plan, dim, x, out);
}

Refused narrow(const ConstView& x, Index dim, Index start, Index length, const View& out) {
  if (refuses_dtypes(x, out)) return Refusal::invalid_argument;
  if (const Refused refusal = range_refusal(x.shape, dim, start, length)) return refusal;
  return slice(x, dim, start, start + length, 1, out);
}

Refused select(const ConstView& x, Index dim, Index index, const View& out) {
  if (refuses_dtypes(x, out)) return Refusal::invalid_argument;
  if (const Refused refusal = mismatch(select_shape(x.shape, dim, index), out.shape)) return refusal;
  return slice(x, dim, index, index + 1, 1, with_unit_axis(out, dim));
}

Refused slice_backward(const ConstView& dy, Index dim, Index start, Index stop, Index step, const View& out) {
  if (refuses_dtypes(dy, out)) return Refusal::invalid_argument;
  const auto planned = plan(out.shape, dim, start, stop, step);
  if (!planned) return planned.error();
  if (planned->output != dy.shape) return Refusal::shape_mismatch;
  return run_plan<scatter_build, scatter>(planned->plan, dim, dy, out);
}

Refused narrow_backward(const ConstView& dy, Index dim, Index start, const View& out) {
  if (refuses_dtypes(dy, out)) return Refusal::invalid_argument;
  if (const ResultShape shape = narrow_backward_shape(dy.shape, out.shape, dim, start); !shape)
    return shape.error();
  return slice_backward(dy, dim, start, start + dy.shape[dim], 1, out);
}

Refused select_backward(const ConstView& dy, Index dim, Index index, const View& out) {
  if (refuses_dtypes(dy, out)) return Refusal::invalid_argument;
  if (const Refused refusal = mismatch(select_shape(out.shape, dim, index), dy.shape)) return refusal;
  return slice_backward(with_unit_axis(dy, dim), dim, index, index + 1, 1, out);
}

}  // namespace kernlaw::impl
