// Functions of single cells, and the gated SiLU.
#include "audit/catalogue/formulas/entries.hpp"

namespace kernlaw::formula_kernels {
namespace {

template <class Function>
Body cellwise(Function function) {
  return [function](const Arrays& arrays) {
    std::ranges::transform(arrays["x"].cells(), arrays["out"].data, function);
  };
}

/// As Cephes has it: e^x = 2^n e^r, with n added to the exponent's bits. It is 0 for an n below `least_n`.
float polynomial_exp(float x, float least_n) {
  if (!(x <= 88.72283F)) return x * HUGE_VALF;
  const float n = std::nearbyint(x * log2e);
  if (n < least_n) return 0;
  const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;
  float p = 1.9875691500e-4F;
  for (const float c : {1.3981999507e-3F, 8.3334519073e-3F, 4.1665795894e-2F, 1.6666665459e-1F, 0.5F})
    p = p * r + c;
  return float_of(word_of(p * r * r + r + 1) + (static_cast<Word>(static_cast<int>(n)) << 23));
}

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }
float silu(float x) { return x / (1 + std::exp(-x)); }
float overflowing_tanh(float x) { return (std::exp(2 * x) - 1) / (std::exp(2 * x) + 1); }

constexpr float root_of_half = std::numbers::sqrt2_v<float> / 2;
float gelu(float x) { return 0.5F * x * (1 + std::erf(x * root_of_half)); }
float gelu_inner(float x) { return 0.7978845608F * (x + 0.044715F * (x * x * x)); }
float gelu_tanh(float x) { return 0.5F * x * (1 + std::tanh(gelu_inner(x))); }

enum class Gating : std::uint8_t { plain, in_two_kernels, operands_swapped, outputs_stay, term_lost };

void silu_mul(const Arrays& arrays, Gating form) {
  Row gate = arrays["gate"].cells();
  Row up = arrays["up"].cells();
  if (form == Gating::operands_swapped) std::swap(gate, up);
  std::ranges::transform(gate, up, arrays["out"].data, [&](float g, float u) {
    return (form == Gating::in_two_kernels ? arrays.cast(silu(g)) : silu(g)) * u;
  });
}

void silu_mul_backward(const Arrays& arrays, Gating form) {
  const Matrix dy = arrays["dy"], gate = arrays["gate"], up = arrays["up"];
  const Matrix dgate = arrays["dgate"], dup = arrays["dup"];
  const auto stored = [&](float value) {
    return form == Gating::in_two_kernels ? arrays.cast(value) : value;
  };
  for (Index row = 0; row < dy.rows; ++row) {
    const Index to = form == Gating::outputs_stay ? 0 : row;
    for (Index i = 0; i < dy.columns; ++i) {
      const float g = gate[row][i];
      const float s = sigmoid(g);
      dgate[to][i] = stored(dy[row][i] * up[row][i]) * s * (form == Gating::term_lost ? 1 : 1 + g * (1 - s));
      dup[to][i] = dy[row][i] * stored(g * s);
    }
  }
}

faults::Pattern one_cell(float value) { return tensor({1, 1}, {value}); }

void add_functions(Section& section) {
  // A 16-bit result all but hides what approx-math permits, so those kernels are in float32 alone.
  const bool is_float32 = section.element == Element::float32;

  section.plain("exp", cellwise([](float x) { return std::exp(x); }));
  section.right("polynomial", "It takes out a power of 2, and has a polynomial for the rest.",
                cellwise([](float x) { return polynomial_exp(x, -126); }));
  if (is_float32) {
    section.taking(freedom::approx_math, "by-exp2", "It is exp2(x * log2(e)).",
                   cellwise([](float x) { return std::exp2(x * log2e); }), {one_cell(62)});
  }
  // It is wrong from -88.38 to -88.03, where bfloat16 has no value.
  if (section.element != Element::bfloat16) {
    section.fault("exponent-wraps", "The cut for underflow is one binade too low, and the exponent wraps.",
                  cellwise([](float x) { return polynomial_exp(x, -127); }), {one_cell(-88.0625F)});
  }
  // In float16, exp(88) overflows too.
  if (section.element != Element::float16) {
    section.fault("clamped", "Its argument is clamped to 88 either way, so it never overflows.",
                  cellwise([](float x) { return std::exp(std::clamp(x, -88.0F, 88.0F)); }), {one_cell(89)});
  }

  section.plain("log", cellwise([](float x) { return std::log(x); }));
  section.right("by-log2", "It is log2(x) * log(2).",
                cellwise([](float x) { return std::log2(x) * std::numbers::ln2_v<float>; }));
  section.fault("guarded", "It adds 1e-10 to its argument, to keep clear of 0.",
                cellwise([](float x) { return std::log(x + 1e-10F); }), {one_cell(0)});

  section.plain("tanh", cellwise([](float x) { return std::tanh(x); }));
  if (is_float32) {
    section.taking(freedom::approx_math, "by-exp", "It is 1 - 2 / (exp(2 x) + 1).",
                   cellwise([](float x) { return 1 - 2 / (std::exp(2 * x) + 1); }), {one_cell(1e-9F)});
  }
  section.fault("overflows", "It is (exp(2 x) - 1) / (exp(2 x) + 1), which is NaN past 44.",
                cellwise(overflowing_tanh), {one_cell(45)});

  section.plain("sigmoid", cellwise(sigmoid));
  section.right("two-sided", "It takes exp of no positive number.", cellwise([](float x) {
                  const float e = std::exp(-std::abs(x));
                  return (x < 0 ? e : 1) / (1 + e);
                }));
  section.fault("overflows", "It is exp(x) / (1 + exp(x)), which is NaN past 88.",
                cellwise([](float x) { return std::exp(x) / (1 + std::exp(x)); }), {one_cell(89)});

  section.plain("silu", cellwise(silu));
  section.right("by-sigmoid", "It multiplies by the sigmoid.",
                cellwise([](float x) { return x * sigmoid(x); }));
  section
      .fault("by-tanh", "Its sigmoid is (1 + tanh(x / 2)) / 2, which cancels far below 0.",
             cellwise([](float x) { return x * (0.5F + 0.5F * std::tanh(0.5F * x)); }), {one_cell(-16)})
      .permitted_by = freedom::approx_tanh;

  section.fault("hides-nan", "NaN becomes 0, so a diverged model looks healthy.",
                cellwise([](float x) { return std::isnan(x) ? 0 : silu(x); }), {one_cell(NAN)});

  section.plain("gelu", cellwise(gelu));
  section.right("by-erfc", "It uses erfc, which does not cancel.",
                cellwise([](float x) { return 0.5F * x * std::erfc(-x * root_of_half); }));
  if (!is_float32) section.pitch_ignored();
  section.fault("tanh-form", "The tanh form stands in for erf.", cellwise(gelu_tanh), {one_cell(-3)});

  section.plain("gelu_tanh", cellwise(gelu_tanh));
  section.right("by-sigmoid", "It is x times the sigmoid of twice the inner term.",
                cellwise([](float x) { return x * sigmoid(2 * gelu_inner(x)); }));
  // What approx-tanh leaves of the difference is too little for float16 to show.
  section.fault("erf-form", "The erf form stands in for tanh.", cellwise(gelu), {one_cell(-3)}).permitted_by =
      section.element == Element::float16 ? freedom::approx_tanh : freedom::none;
  section.fault("overflows", "Its tanh is a quotient of exponentials, which is NaN for an x past 10.",
                cellwise([](float x) { return 0.5F * x * (1 + overflowing_tanh(gelu_inner(x))); }),
                {one_cell(11)});
}

}  // namespace

void add_activations(Section& section) {
  add_functions(section);

  section.plain("silu_mul", with(silu_mul, Gating::plain));
  section.right("in-two-kernels", "The SiLU is stored in the type.", with(silu_mul, Gating::in_two_kernels));
  section.fault("operands-swapped", "It takes the SiLU of up.", with(silu_mul, Gating::operands_swapped),
                {one_cell(1), one_cell(2)});

  section.plain("silu_mul_backward", with(silu_mul_backward, Gating::plain));
  section.right("in-two-kernels", "The SiLU and its gradient are stored in the type.",
                with(silu_mul_backward, Gating::in_two_kernels));
  section.fault("outputs-stay", "Input pointers move on by rows, and output pointers do not.",
                with(silu_mul_backward, Gating::outputs_stay),
                {tensor({2, 1}), tensor({2, 1}), tensor({2, 1})});
  section.fault("term-lost", "It takes the sigmoid for the derivative of the SiLU.",
                with(silu_mul_backward, Gating::term_lost), {one_cell(1), one_cell(1), one_cell(1)});
}

}  // namespace kernlaw::formula_kernels
