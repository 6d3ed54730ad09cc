#include <cmath>

#include "audit/catalogue/faults/parts.hpp"

namespace kernlaw::faults {
namespace {

/// A grid of threads has at most this many batches.
constexpr Index grid_limit = Index{1} << 16;
/// A longer k is split into tiles.
constexpr Index short_k = Index{1} << 14;

constexpr Word tf32_bits = 0xffffe000;
constexpr Word bfloat16_bits = 0xffff0000;

struct Product {
  const View& x;
  const View& y;
  float* out;
  Index batches;
  Index rows;
  Index k;
  Index columns;
};

/// Spoils a product that has cells.
Kernel spoiled_product(void (*spoil)(const Invocation&, const Product&)) {
  return spoiled([spoil](const Invocation& call) {
    const View& x = call.tensor("x");
    const View& out = call.results[0];
    if (cell_count(out.shape) == 0) return;
    spoil(call, {x, call.tensor("y"), out.data, out.shape[0], out.shape[1], x.shape[2], out.shape[2]});
  });
}

void skip_empty_sums(const Invocation& call, const Product& product) {
  if (product.k == 0) unwrite_result(call);
}

Reply scale_old_result(const Invocation& call) {
  const View& out = call.results[0];
  const Cells old = cells_of(out);
  Reply reply = right(call);
  if (reply.status != Reply::Status::done || out.shape.back() < lanes) return reply;
  const Index columns = out.shape.back();
  for (Index i = 0; i < old.size(); ++i) {
    if (i % columns >= columns / lanes * lanes) out.data[i] += 0 * old[i];
  }
  return reply;
}

void repeat_first_batch(const Invocation& /*call*/, const Product& product) {
  const Index size = product.rows * product.columns;
  for (Index batch = 1; product.x.strides[0] == 0 && batch < product.batches; ++batch) {
    std::copy_n(product.out, size, product.out + batch * size);
  }
}

void clear_late_batches(const Invocation& /*call*/, const Product& product) {
  const Index size = product.rows * product.columns;
  if (product.batches > grid_limit)
    std::fill(product.out + grid_limit * size, product.out + product.batches * size, 0.0F);
}

/// y's last tile is padded with zeros, and x's is not, so only an infinity or a NaN past a row shows.
void read_past_rows(const Invocation& call, const Product& product) {
  if (product.k <= short_k) return;
  for (Index row = 0; row < product.batches * product.rows; ++row) {
    const float* start = &cell(product.x, row * product.k);
    float excess = 0;
    for (Index t = product.k; t % lanes != 0; ++t) {
      excess += 0 * stray_read(call, start, static_cast<std::int64_t>(t) * product.x.strides[2]);
    }
    if (std::isnan(excess)) std::fill_n(product.out + row * product.columns, product.columns, excess);
  }
}

Kernel cut_to(Word kept_bits) {
  return [kept_bits](const Invocation& call) {
    const auto cut = [&](std::string_view name) {
      Cells cells = cells_of(call.tensor(name));
      for (float& value : cells) value = std::isnan(value) ? value : float_of(word_of(value) & kept_bits);
      return cells;
    };
    Cells x = cut("x");
    Cells y = cut("y");
    return right(with_cells(with_cells(call, "x", x), "y", y));
  };
}

/// A skipped zero matters only where it would have made a NaN, so only rows with one are summed again.
void skip_zeros(const Invocation& /*call*/, const Product& product) {
  const Cells x = cells_of(product.x);
  const Cells y = cells_of(product.y);
  for (Index row = 0; row < product.batches * product.rows; ++row) {
    const std::span<float> sums(product.out + row * product.columns, product.columns);
    const auto factors = std::span(x).subspan(row * product.k, product.k);
    if (std::ranges::count(factors, 0.0F) == 0 ||
        std::ranges::none_of(sums, [](float sum) { return std::isnan(sum); }))
      continue;
    std::ranges::fill(sums, 0.0F);
    for (Index t = 0; t < product.k; ++t) {
      if (factors[t] == 0) continue;
      const float* y_row = &y[(row / product.rows * product.k + t) * product.columns];
      for (Index j = 0; j < sums.size(); ++j) sums[j] += factors[t] * y_row[j];
    }
  }
}

Witness product_of_scalars(float x, float y) {
  return witness(op::bmm, tensor({1, 1, 1}, {x}), tensor({1, 1, 1}, {y}));
}

}  // namespace

Faults bmm_faults() {
  const Pattern many_batches = tensor({grid_limit + 1, 1, 1}, {1});
  return {
      {"bmm-empty-sum-unwritten", "With k = 0 the result is never written.", &op::bmm,
       spoiled_product(skip_empty_sums), witness(op::bmm, tensor({1, 1, 0}), tensor({1, 0, 1}))},
      {"bmm-ragged-tile-reads-result",
       "After full tiles of 8 columns, the ragged one adds 0 times the old result.", &op::bmm,
       scale_old_result, witness(op::bmm, tensor({1, 1, 1}), tensor({1, 1, lanes + 1}))},
      {"bmm-broadcast-batch-shortcut",
       "If x has a batch stride of 0, the first product stands for every batch.", &op::bmm,
       spoiled_product(repeat_first_batch),
       witness(op::bmm, tensor({2, 1, 1}, {1}, first_axis_step(0)), tensor({2, 1, 1}))},
      {"bmm-late-batches-zero", "Batches past 2^16 are zero.", &op::bmm, spoiled_product(clear_late_batches),
       witness(op::bmm, many_batches, many_batches)},
      {"bmm-long-k-reads-past", "The last tile of a k past 2^14 reads beyond each row of x.", &op::bmm,
       spoiled_product(read_past_rows),
       witness(op::bmm, tensor({1, 1, short_k + 1}, {1}), tensor({1, short_k + 1, 1}, {1}))},
      {"bmm-tf32", "Operands are cut to 10 fraction bits.", &op::bmm, cut_to(tf32_bits),
       product_of_scalars(1024.5F, 1), freedom::tf32},
      {"bmm-bfloat16", "Operands are cut to 7 fraction bits.", &op::bmm, cut_to(bfloat16_bits),
       product_of_scalars(257, 1)},
      {"bmm-skips-zeros", "Zeros of x are skipped, so 0 times infinity adds nothing.", &op::bmm,
       spoiled_product(skip_zeros), product_of_scalars(0, float_of(infinity))},
  };
}

}  // namespace kernlaw::faults
