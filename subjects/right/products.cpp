// Matrix products as libraries compute them.
#include <cmath>
#include <numeric>

#include "subjects/right/parts.hpp"

namespace kernlaw::right_kernels {
namespace {

using Row = std::span<const float>;

float in_order(Row x, Row y) { return std::inner_product(x.begin(), x.end(), y.begin(), 0.0F); }

float fused(Row x, Row y) {
  float sum = 0;
  for (std::size_t t = 0; t < x.size(); ++t) sum = std::fma(x[t], y[t], sum);
  return sum;
}

float split_k(Row x, Row y) {
  const std::size_t half = x.size() / 2;
  return in_order(x.first(half), y.first(half)) + in_order(x.subspan(half), y.subspan(half));
}

float in_float64(Row x, Row y) {
  double sum = 0;
  for (std::size_t t = 0; t < x.size(); ++t) sum += double{x[t]} * y[t];
  return static_cast<float>(sum);
}

float to_tf32(float x) {
  constexpr Word last_kept = 1U << 13;
  return std::isfinite(x) ? float_of((word_of(x) + last_kept / 2) & ~(last_kept - 1)) : x;
}

float in_tf32(Row x, Row y) {
  float sum = 0;
  for (std::size_t t = 0; t < x.size(); ++t) sum += to_tf32(x[t]) * to_tf32(y[t]);
  return sum;
}

/// Packs the operand so that the axis summed over is its last.
Cells packed(const Invocation& call, std::size_t operand) {
  View matrices = std::get<View>(call.arguments[operand]);
  if (call.operation == &op::bmm_dy || (call.operation == &op::bmm && operand == 1)) {
    std::swap(matrices.shape[1], matrices.shape[2]);
    std::swap(matrices.strides[1], matrices.strides[2]);
  }
  return cells_of(matrices);
}

Kernel by_dots(float (*dot)(Row, Row)) {
  return computing([dot](const Invocation& call) {
    const Cells x = packed(call, 0);
    const Cells y = packed(call, 1);
    const View& out = call.results[0];
    const Index rows = out.shape[0] * out.shape[1];
    const Index columns = out.shape[2];
    const Index k = x.size() / rows;
    for (Index row = 0; row < rows; ++row) {
      for (Index j = 0; j < columns; ++j) {
        out.data[row * columns + j] =
            dot(Row(x).subspan(row * k, k), Row(y).subspan((row / out.shape[1] * columns + j) * k, k));
      }
    }
  });
}

}  // namespace

RightKernels products() {
  // The square of `wide` is `square` + 2^-24, which float32 cannot hold.
  constexpr float wide = 1 + 0x1p-12F;
  constexpr float square = 1 + 0x1p-11F;
  return {
      {"bmm-fused", "Each product enters its addition unrounded.", &op::bmm, by_dots(fused), freedom::fma,
       shown_by(op::bmm, tensor({1, 1, 2}, {-square, wide}), tensor({1, 2, 1}, {1, wide}))},
      {"bmm-split-k", "Each half of k is summed by itself.", &op::bmm, by_dots(split_k), freedom::reorder,
       shown_by(op::bmm, tensor({1, 1, 3}, {big, 1, 1}), tensor({1, 3, 1}, {1}))},
      {"bmm-float64", "Products and sums are taken in float64.", &op::bmm, by_dots(in_float64),
       freedom::fma | freedom::reorder,
       shown_by(op::bmm, tensor({1, 1, 2}, {wide, -square}), tensor({1, 2, 1}, {wide, 1}))},
      {"bmm-rounded-to-tf32", "Operands are rounded to 10 fraction bits.", &op::bmm, by_dots(in_tf32),
       freedom::tf32, shown_by(op::bmm, tensor({1, 1, 1}, {wide}), tensor({1, 1, 1}))},
      {"bmm-dx-fused", "Each product enters its addition unrounded.", &op::bmm_dx, by_dots(fused),
       freedom::fma, shown_by(op::bmm_dx, tensor({1, 1, 2}, {-square, wide}), tensor({1, 1, 2}, {1, wide}))},
      {"bmm-dy-split-k", "Each half of the rows is summed by itself.", &op::bmm_dy, by_dots(split_k),
       freedom::reorder, shown_by(op::bmm_dy, tensor({1, 3, 1}, {big, 1, 1}), tensor({1, 3, 1}, {1}))},
  };
}

}  // namespace kernlaw::right_kernels
