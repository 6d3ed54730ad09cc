// The optimised implementation. Every function may be called from several threads at once.
//
// Views may have any strides. One that is written must overlap neither itself nor another argument.
// Results have the same bits on every SIMD target, at every thread count and in every floating-point mode
// of the caller. Where arithmetic gives NaN, it is 0x7fc00000.
//
// The views of a call are all float32, all bfloat16 or all float16; a mixture, or any other type, is
// refused with invalid_argument. 16-bit cells are widened, worked on as in float32, and each result is
// rounded once, to nearest even. NaN is then 0x7fc0 or 0x7e00. Scalars stay float32, and copies keep every
// bit.
#pragma once

#include <memory>
#include <tl/expected.hpp>

#include "kernlaw/call.hpp"

namespace kernlaw::impl {

/// Empty if the call was carried out.
using Refused = std::optional<Refusal>;
using ResultShape = tl::expected<Shape, Refusal>;

// The shape that `out` must have, or why the operation would be refused.
ResultShape slice_shape(const Shape& x, Index dim, Index start, Index stop, Index step);
ResultShape narrow_shape(const Shape& x, Index dim, Index start, Index length);
ResultShape select_shape(const Shape& x, Index dim, Index index);
ResultShape slice_backward_shape(const Shape& dy, const Shape& shape, Index dim, Index start, Index stop,
                                 Index step);
ResultShape narrow_backward_shape(const Shape& dy, const Shape& shape, Index dim, Index start);
ResultShape select_backward_shape(const Shape& dy, const Shape& shape, Index dim, Index index);
/// Of add, sub, mul and div.
ResultShape arithmetic_shape(const Shape& a, const Shape& b);
/// An axis past the rank counts as one of extent 1. mean_axis has the shape without `keepdim`.
Shape reduced_shape(const Shape& x, Index axis, bool keepdim);
ResultShape reshape_shape(const Shape& x, const Shape& shape);
ResultShape permute_shape(const Shape& x, const Shape& perm);
ResultShape permute_backward_shape(const Shape& dy, const Shape& perm);
ResultShape transpose_shape(const Shape& x, Index i, Index j);
ResultShape cat_shape(const Shape& a, const Shape& b, Index dim);
/// Of ga and gb.
tl::expected<std::array<Shape, 2>, Refusal> cat_backward_shapes(const Shape& dz, Index dim, Index a_extent);
ResultShape bmm_shape(const Shape& x, const Shape& y);
ResultShape bmm_dx_shape(const Shape& dz, const Shape& y);
ResultShape bmm_dy_shape(const Shape& x, const Shape& dz);
ResultShape conv_bias_backward_shape(const Shape& d, Index group);

// An `out` of another shape is refused with shape_mismatch. A refused call writes nothing.
[[nodiscard]] Refused slice(const ConstView& x, Index dim, Index start, Index stop, Index step,
                            const View& out);
[[nodiscard]] Refused narrow(const ConstView& x, Index dim, Index start, Index length, const View& out);
[[nodiscard]] Refused select(const ConstView& x, Index dim, Index index, const View& out);

// The argument `shape` of a backward operation is the shape of `out`.
[[nodiscard]] Refused slice_backward(const ConstView& dy, Index dim, Index start, Index stop, Index step,
                                     const View& out);
[[nodiscard]] Refused narrow_backward(const ConstView& dy, Index dim, Index start, const View& out);
[[nodiscard]] Refused select_backward(const ConstView& dy, Index dim, Index index, const View& out);

// a and b broadcast to each other.
[[nodiscard]] Refused add(const ConstView& a, const ConstView& b, const View& out);
[[nodiscard]] Refused sub(const ConstView& a, const ConstView& b, const View& out);
[[nodiscard]] Refused mul(const ConstView& a, const ConstView& b, const View& out);
[[nodiscard]] Refused div(const ConstView& a, const ConstView& b, const View& out);

// These add into ga, gb and g, in the row-major order of dz.
[[nodiscard]] Refused add_backward(const ConstView& dz, const ConstView& a, const ConstView& b,
                                   const View& ga, const View& gb);
[[nodiscard]] Refused sub_backward(const ConstView& dz, const ConstView& a, const ConstView& b,
                                   const View& ga, const View& gb);
[[nodiscard]] Refused mul_backward(const ConstView& dz, const ConstView& a, const ConstView& b,
                                   const View& ga, const View& gb);
[[nodiscard]] Refused div_backward(const ConstView& dz, const ConstView& a, const ConstView& b,
                                   const View& ga, const View& gb);
[[nodiscard]] Refused sum_to(const ConstView& dz, const View& g);

// A sum is a left fold in row-major order from +0.0. A mean divides it by the count rounded to float32.
[[nodiscard]] Refused sum_axis(const ConstView& x, Index axis, bool keepdim, const View& out);
[[nodiscard]] Refused mean_axis(const ConstView& x, Index axis, const View& out);
[[nodiscard]] Refused sum_all(const ConstView& x, const View& out);
[[nodiscard]] Refused mean_all(const ConstView& x, const View& out);
[[nodiscard]] Refused sum_axis_backward(const ConstView& dy, Index axis, const View& out);
[[nodiscard]] Refused mean_axis_backward(const ConstView& dy, Index axis, const View& out);
[[nodiscard]] Refused sum_all_backward(const ConstView& dy, const View& out);
[[nodiscard]] Refused mean_all_backward(const ConstView& dy, const View& out);

/// Copies the cells in row-major order. The argument `shape` is the shape of `out`.
[[nodiscard]] Refused reshape(const ConstView& x, const View& out);
[[nodiscard]] Refused flatten(const ConstView& x, const View& out);
/// Axis d of `out` is axis perm[d] of x.
[[nodiscard]] Refused permute(const ConstView& x, const Shape& perm, const View& out);
[[nodiscard]] Refused permute_backward(const ConstView& dy, const Shape& perm, const View& out);
[[nodiscard]] Refused transpose(const ConstView& x, Index i, Index j, const View& out);
[[nodiscard]] Refused cat(const ConstView& a, const ConstView& b, Index dim, const View& out);
[[nodiscard]] Refused cat_backward(const ConstView& dz, Index dim, Index a_extent, const View& ga,
                                   const View& gb);

// [batch, n, k] times [batch, k, m], and its gradients. Each product is rounded, then added in order.
[[nodiscard]] Refused bmm(const ConstView& x, const ConstView& y, const View& out);
[[nodiscard]] Refused bmm_dx(const ConstView& dz, const ConstView& y, const View& out);
[[nodiscard]] Refused bmm_dy(const ConstView& x, const ConstView& dz, const View& out);

/// One sum for each channel of [images, channels, rows, columns]. Ranges of at most `group` cells are folded,
/// and their sums are added in neighbouring pairs, within each image and then over the images.
[[nodiscard]] Refused conv_bias_backward(const ConstView& d, Index group, const View& out);

/// p becomes p - lr * g, with the product rounded first.
[[nodiscard]] Refused sgd_update(const View& p, const ConstView& g, float lr);

/// What a step reads of a tape's entry.
struct TapeEntry {
  /// A leaf has none.
  std::size_t operand_count = 0;
  View value;
  std::optional<ConstView> grad;
};

/// Gives room of that shape for the value of the entry at that place in the tape.
using Room = std::function<View(std::size_t entry, const Shape& shape)>;

/// Updates the values of `params` in list order; a refusal midway keeps the earlier updates. A value that
/// broadcasts with its gradient to another shape moves: its old cells stay and `value` becomes what `room`
/// gives. Without room of that shape, the step stops there with shape_mismatch. A 16-bit value is
/// rounded after each of its updates.
[[nodiscard]] Refused sgd_step(std::span<TapeEntry> tape, float lr, std::span<const Index> params,
                               const Room& room = {});

struct AdamScalars {
  /// lr * sqrt(1 - beta2^t) / (1 - beta1^t)
  float step_size = 0;
  /// eps * sqrt(1 - beta2^t)
  float epsilon = 0;
};

/// The true real values, each rounded once to nearest, ties to even. The rationals must be canonical, as GMP
/// demands. Refuses t = 0, a beta outside [0, 1) and a negative lr or eps with invalid_argument. Throws
/// InputError if t is past 10^9.
tl::expected<AdamScalars, Refusal> adam_scalars(const Rational& lr, const Rational& beta1,
                                                const Rational& beta2, const Rational& eps, Index t);

/// The most threads that one call uses, which may be more than the cores. 0, the default, is one for each
/// core. Throws InputError unless the count is from 0 to 256. oneTBB's threads do not survive a fork, so a
/// process forked after the first large call works on one thread.
void set_threads(int count);
int threads();

/// The SIMD targets that this machine can run, the best first.
std::vector<std::string> simd_targets();
/// An empty name, the default, is the best target. Throws InputError if the name is not in simd_targets().
void use_simd_target(std::string_view name);
std::string simd_target();

/// Every operation and inner definition. Its details record the target and the threads at this moment.
std::unique_ptr<KernelSubject> subject();

}  // namespace kernlaw::impl
