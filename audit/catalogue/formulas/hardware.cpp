// Kernels that take the hardware's tanh or flush float16 factors, and faults that those must not hide.
#include "audit/catalogue/formulas/entries.hpp"

namespace kernlaw::formula_kernels {
namespace {

using Curve = float (*)(float);

template <int bits>
float tanh_cut_to(float x) {
  const float exact = std::tanh(x);
  const bool is_cut = std::abs(exact) >= 0x1p-126F;
  return is_cut ? float_of(word_of(exact) & ~Word{0} << (24 - bits)) : exact;
}

/// It is off by up to 2^-11 of its value, and always toward zero, which is the worst that PTX permits.
constexpr Curve hardware_tanh = tanh_cut_to<12>;

float saturating_tanh(float x) { return std::abs(x) > 2.5F ? std::copysign(1.0F, x) : hardware_tanh(x); }

float sigmoid_from(Curve tanh, float x) { return 0.5F + 0.5F * tanh(0.5F * x); }
float silu_from(Curve tanh, float x) { return 0.5F * x * tanh(0.5F * x) + 0.5F * x; }
float gelu_from(float cubic, float x) {
  return 0.5F * x * (1 + hardware_tanh(0.7978845608F * (x + cubic * (x * x * x))));
}

Body of_each_cell(const std::function<float(float)>& function) {
  return [function](const Arrays& arrays) {
    std::ranges::transform(arrays["x"].cells(), arrays["out"].data, function);
  };
}

void gated_gradients_from(const Arrays& arrays, Curve tanh) {
  const Row dy = arrays["dy"].cells(), gate = arrays["gate"].cells(), up = arrays["up"].cells();
  const Row dgate = arrays["dgate"].cells(), dup = arrays["dup"].cells();
  for (Index i = 0; i < dy.size(); ++i) {
    const float s = sigmoid_from(tanh, gate[i]);
    dgate[i] = dy[i] * up[i] * s * (1 + gate[i] * (1 - s));
    dup[i] = dy[i] * (gate[i] * s);
  }
}

constexpr float least_normal_half = 0x1p-14F;

float zero_if_under(float least, float x) { return std::abs(x) < least ? 0 : x; }

/// a b, without the cells of either that are under `least`.
Floats flushed_product(const Arrays& arrays, float least) {
  const Matrix a = arrays["a"], b = arrays["b"];
  Floats right(b.cells().size());
  std::ranges::transform(b.cells(), right.begin(), std::bind_front(zero_if_under, least));
  Floats product(a.rows * b.columns);
  for (Index row = 0; row < a.rows; ++row) {
    for (Index t = 0; t < b.rows; ++t) {
      add_scaled(tile_of(product, row * b.columns, b.columns), zero_if_under(least, a[row][t]),
                 tile_of(right, t * b.columns, b.columns));
    }
  }
  return product;
}

void flushing_matmul(const Arrays& arrays, float least_factor, float least_result) {
  std::ranges::transform(flushed_product(arrays, least_factor), arrays["out"].data,
                         std::bind_front(zero_if_under, least_result));
}

void flushing_gemm(const Arrays& arrays) {
  const float alpha = arrays.scalar("alpha"), beta = arrays.scalar("beta");
  const Row c = arrays["c"].cells();
  std::ranges::transform(flushed_product(arrays, least_normal_half), c, c.begin(), [&](float sum, float old) {
    return beta == 0 ? alpha * sum : alpha * sum + beta * old;
  });
}

faults::Pattern only_cell(float value) { return tensor({1, 1}, {value}); }

void add_tanh_kernels(Section& section) {
  constexpr Freedoms needed = freedom::approx_tanh;
  const char* const says = "Its tanh is cut to 12 bits, as the hardware's may be.";
  // A 16-bit result hides a tanh's own error, which shows only where 1 + tanh cancels.
  if (section.element == Element::float32) {
    section.resume("tanh");
    section.taking(needed, "in-hardware", says, of_each_cell(hardware_tanh), {only_cell(0.5F)});
    section.fault("cut-to-10-bits", "It is cut to 10 bits.", of_each_cell(tanh_cut_to<10>), {only_cell(8)})
        .despite = needed;
  }

  section.resume("sigmoid");
  section.taking(needed, "hardware-tanh", says, of_each_cell(std::bind_front(sigmoid_from, hardware_tanh)),
                 {only_cell(-8)});
  section
      .fault("not-halved", "It is (1 + tanh(x)) / 2, where x should be halved.",
             of_each_cell([](float x) { return sigmoid_from(hardware_tanh, 2 * x); }), {only_cell(1)})
      .despite = needed;

  section.resume("silu");
  section.taking(needed, "hardware-tanh", says, of_each_cell(std::bind_front(silu_from, hardware_tanh)),
                 {only_cell(-8)});
  section
      .fault("saturates-early", "Its tanh is 1 from 2.5 on.",
             of_each_cell(std::bind_front(silu_from, saturating_tanh)), {only_cell(-5.5F)})
      .despite = needed;

  section.resume("gelu_tanh");
  section.taking(needed, "hardware-tanh", says, of_each_cell(std::bind_front(gelu_from, 0.044715F)),
                 {only_cell(-3.5F)});
  section
      .fault("digit-lost", "Its cubic term has 0.04715 for 0.044715.",
             of_each_cell(std::bind_front(gelu_from, 0.04715F)), {only_cell(-2)})
      .despite = needed;

  section.resume("silu_mul_backward");
  section.taking(needed, "hardware-tanh", says, with(gated_gradients_from, hardware_tanh),
                 {only_cell(1), only_cell(-8), only_cell(1)});
}

void add_flushing_kernels(Section& section) {
  constexpr Freedoms needed = freedom::half_flush;
  const char* const says = "Subnormal factors become zero, as on AMD's MI200.";
  section.resume("matmul");
  section.taking(needed, "flushed-factors", says, with(flushing_matmul, least_normal_half, 0.0F),
                 {only_cell(0x1p-15F), only_cell(1024)});
  section
      .fault("flushes-normals", "Factors under twice the least normal value become zero.",
             with(flushing_matmul, 2 * least_normal_half, 0.0F), {only_cell(least_normal_half), only_cell(1)})
      .despite = needed;
  section
      .fault("flushes-result", "A subnormal result becomes zero too.",
             with(flushing_matmul, least_normal_half, least_normal_half),
             {only_cell(0x1p-8F), only_cell(0x1p-8F)})
      .despite = needed;

  section.resume("gemm");
  section.taking(needed, "flushed-factors", says, flushing_gemm,
                 {4.0F, only_cell(0x1p-15F), only_cell(1024), 0.0F, only_cell(0)});
}

}  // namespace

void add_hardware_forms(Section& section) {
  add_tanh_kernels(section);
  if (has_short_range(section.element)) add_flushing_kernels(section);
}

}  // namespace kernlaw::formula_kernels
