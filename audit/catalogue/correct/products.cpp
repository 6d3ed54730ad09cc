// Matrix products as libraries compute them.
#include <cmath>

#include "audit/catalogue/correct/parts.hpp"

namespace kernlaw::right_kernels {
namespace {

/// How a product enters a sum.
struct Rounded {
  using Sum = float;
  static Sum add(Sum sum, float x, float y) { return sum + x * y; }
};
struct Fused {
  using Sum = float;
  static Sum add(Sum sum, float x, float y) { return std::fma(x, y, sum); }
};
struct InFloat64 {
  using Sum = double;
  static Sum add(Sum sum, float x, float y) { return sum + double{x} * y; }
};

constexpr Index tile_rows = 4;
constexpr Index tile_columns = 16;

/// Dense rows of x times a packed panel of y. Each cell is one left fold, and the vectors lie across cells.
template <class Step, Index rows, Index columns>
void multiply_tile(const float* x, const float* panel, Index k, float* out, Index pitch) {
  std::array<std::array<typename Step::Sum, columns>, rows> sums{};
  for (Index t = 0; t < k; ++t) {
#pragma GCC unroll 4
    for (Index i = 0; i < rows; ++i) {
#pragma GCC unroll 16
      for (Index j = 0; j < columns; ++j)
        sums[i][j] = Step::add(sums[i][j], x[i * k + t], panel[t * columns + j]);
    }
  }
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) out[i * pitch + j] = static_cast<float>(sums[i][j]);
  }
}

/// One batch of dense matrices: x[n, k], y[k, m] and out[n, m].
struct DenseProduct {
  const float* x;
  const float* y;
  float* out;
  Index n;
  Index k;
  Index m;
};

template <class Step, Index columns>
void multiply_panel(const DenseProduct& product, Index first_column, Cells& panel) {
  const auto [x, y, out, n, k, m] = product;
  panel.resize(k * columns);
  for (Index t = 0; t < k; ++t) std::copy_n(y + t * m + first_column, columns, &panel[t * columns]);
  Index i = 0;
  for (; i + tile_rows <= n; i += tile_rows)
    multiply_tile<Step, tile_rows, columns>(x + i * k, panel.data(), k, out + i * m + first_column, m);
  for (; i < n; ++i)
    multiply_tile<Step, 1, columns>(x + i * k, panel.data(), k, out + i * m + first_column, m);
}

template <class Step>
void multiply_dense(const DenseProduct& product, Cells& panel) {
  Index j = 0;
  for (; j + tile_columns <= product.m; j += tile_columns)
    multiply_panel<Step, tile_columns>(product, j, panel);
  for (; j < product.m; ++j) multiply_panel<Step, 1>(product, j, panel);
}

#if defined(__x86_64__)
/// The same, compiled for wider vectors. Without them, each std::fma is a call.
template <class Step>
[[gnu::target("avx2,fma"), gnu::flatten]] void multiply_dense_avx2(const DenseProduct& product,
                                                                   Cells& panel) {
  multiply_dense<Step>(product, panel);
}
#endif

/// x[batch, n, k] times y[batch, k, m], into a contiguous result.
template <class Step>
void multiply(const View& x, const View& y, const View& out) {
  auto* multiply_one = &multiply_dense<Step>;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    multiply_one = &multiply_dense_avx2<Step>;
#endif
  const Cells dense_x = cells_of(x);
  const Cells dense_y = cells_of(y);
  const Index n = x.shape[1];
  const Index k = x.shape[2];
  const Index m = y.shape[2];
  Cells panel;
  for (Index batch = 0; batch < out.shape[0]; ++batch) {
    multiply_one(
        {dense_x.data() + batch * n * k, dense_y.data() + batch * k * m, out.data + batch * n * m, n, k, m},
        panel);
  }
}

void split_k(const View& x, const View& y, const View& out) {
  const Index half = x.shape[2] / 2;
  View early_x = x;
  View early_y = y;
  early_x.shape[2] = half;
  early_y.shape[1] = half;
  multiply<Rounded>(early_x, early_y, out);
  Cells late_sums(cell_count(out.shape));
  const View late = contiguous(late_sums.data(), out.shape);
  multiply<Rounded>(faults::from_on(x, 2, half), faults::from_on(y, 1, half), late);
  for_each_cell([](float& sum, float rest) { sum += rest; }, out, late);
}

Cells rounded_to_tf32(const View& view) {
  constexpr Word last_kept = 1U << 13;
  Cells cells = cells_of(view);
  for (float& x : cells) x = std::isfinite(x) ? float_of((word_of(x) + last_kept / 2) & ~(last_kept - 1)) : x;
  return cells;
}

void in_tf32(const View& x, const View& y, const View& out) {
  Cells short_x = rounded_to_tf32(x);
  Cells short_y = rounded_to_tf32(y);
  multiply<Rounded>(contiguous(short_x.data(), x.shape), contiguous(short_y.data(), y.shape), out);
}

/// A gradient is a product with one operand transposed.
Kernel as_product(void (*product)(const View& x, const View& y, const View& out)) {
  return computing([product](const Invocation& call) {
    const auto& first = std::get<View>(call.arguments[0]);
    const auto& second = std::get<View>(call.arguments[1]);
    product(call.operation == &op::bmm_dy ? faults::swapped(first, 1, 2) : first,
            call.operation == &op::bmm_dx ? faults::swapped(second, 1, 2) : second, call.results[0]);
  });
}

}  // namespace

RightKernels products() {
  // The square of `wide` is `square` + 2^-24, which float32 cannot hold.
  constexpr float wide = 1 + 0x1p-12F;
  constexpr float square = 1 + 0x1p-11F;
  return {
      {"bmm-fused", "Each product enters its addition unrounded.", &op::bmm, as_product(multiply<Fused>),
       freedom::fma, shown_by(op::bmm, tensor({1, 1, 2}, {-square, wide}), tensor({1, 2, 1}, {1, wide}))},
      {"bmm-split-k", "Each half of k is summed by itself.", &op::bmm, as_product(split_k), freedom::reorder,
       shown_by(op::bmm, tensor({1, 1, 3}, {big, 1, 1}), tensor({1, 3, 1}, {1}))},
      {"bmm-float64", "Products and sums are taken in float64.", &op::bmm, as_product(multiply<InFloat64>),
       freedom::fma | freedom::reorder,
       shown_by(op::bmm, tensor({1, 1, 2}, {wide, -square}), tensor({1, 2, 1}, {wide, 1}))},
      {"bmm-rounded-to-tf32", "Operands are rounded to 10 fraction bits.", &op::bmm, as_product(in_tf32),
       freedom::tf32, shown_by(op::bmm, tensor({1, 1, 1}, {wide}), tensor({1, 1, 1}))},
      {"bmm-dx-fused", "Each product enters its addition unrounded.", &op::bmm_dx,
       as_product(multiply<Fused>), freedom::fma,
       shown_by(op::bmm_dx, tensor({1, 1, 2}, {-square, wide}), tensor({1, 1, 2}, {1, wide}))},
      {"bmm-dy-split-k", "Each half of the rows is summed by itself.", &op::bmm_dy, as_product(split_k),
       freedom::reorder, shown_by(op::bmm_dy, tensor({1, 3, 1}, {big, 1, 1}), tensor({1, 3, 1}, {1}))},
  };
}

}  // namespace kernlaw::right_kernels
