// A quantiser by groups, and the product of what it gives.
#include "audit/catalogue/formulas/entries.hpp"

namespace kernlaw::formula_kernels {
namespace {

constexpr Index scaled_group = 128;

enum class QuantiserForm : std::uint8_t {
  plain,
  reciprocal,
  // The rest are wrong.
  cuts,
  no_floor,
  high_floor,
  half_scale,
  signed_maximum,
  transposed,
};

void quantize_groups(const Arrays& arrays, QuantiserForm form) {
  using enum QuantiserForm;
  const Matrix x = arrays["x"], codes = arrays["codes"], scales = arrays["scales"];
  const float floor = form == no_floor ? 0 : form == high_floor ? 1e-3F : arrays.scalar("eps");
  for (Index row = 0; row < x.rows; ++row) {
    for (Index group = 0; group < scales.columns; ++group) {
      const Row cells = tile_of(x[row], group * scaled_group, scaled_group);
      float top = floor;
      for (const float cell : cells) top = std::max(top, form == signed_maximum ? cell : std::abs(cell));
      float scale = form == reciprocal ? top * (1 / 448.0F) : top / 448;
      if (form == half_scale) scale = half::rounded(scale, Element::bfloat16);
      (form == transposed ? scales.data[group * x.rows + row] : scales[row][group]) = scale;
      for (Index i = 0; i < cells.size(); ++i) {
        const float code =
            std::clamp(form == reciprocal ? cells[i] * (1 / scale) : cells[i] / scale, -448.0F, 448.0F);
        codes[row][group * scaled_group + i] =
            form == cuts ? float_of(cut_to(word_of(code), Element::float8_e4m3fn)) : code;
      }
    }
  }
}

enum class ScaledForm : std::uint8_t {
  outside,
  inside,
  fast,
  // The rest are wrong.
  neighbours_scale,
  first_block,
  half_sum,
};

void scaled_matmul(const Arrays& arrays, ScaledForm form, std::optional<half::Fp8Unit> unit) {
  using enum ScaledForm;
  const Matrix a = arrays["a"], b = arrays["b"], out = arrays["out"];
  const Matrix a_scales = arrays["a_scales"], b_scales = arrays["b_scales"];
  for (Index cell = 0; cell < out.rows * out.columns; ++cell) {
    const Index row = cell / out.columns, column = cell % out.columns;
    float sum = 0;
    for (Index group = 0, run = 1; group < a_scales.columns; group += run) {
      const auto is_scaled_alike = [&](Index other) {
        const Row of_b = b_scales[column / scaled_group];
        return other < of_b.size() && a_scales[row][other] == a_scales[row][group] &&
               of_b[other] == of_b[group];
      };
      for (run = 1; form == fast && is_scaled_alike(group + run);) ++run;
      const Row left = tile_of(a[row], group * scaled_group, run * scaled_group);
      const Row right = tile_of(b[column], group * scaled_group, run * scaled_group);
      const float first = a_scales[row][form == neighbours_scale && group > 0 ? group - 1 : group];
      const float second = b_scales[form == first_block ? 0 : column / scaled_group][group];
      if (form == inside) {
        sum += sum_in_lanes(left.size(), [&](Index i) { return left[i] * first * (right[i] * second); });
      } else {
        sum += (unit ? half::sum_on(*unit, left, right) : dot(left, right)) * (first * second);
      }
      if (form == half_sum) sum = half::rounded(sum, Element::bfloat16);
    }
    out.data[cell] = sum;
  }
}

/// A row that starts with those cells, and is 0 after them.
faults::Pattern starting_with(Index groups, std::vector<float> cells) {
  cells.resize(groups * scaled_group);
  return tensor({1, cells.size()}, cells);
}

void add_quantiser(Section& section) {
  using enum QuantiserForm;
  section.plain("quantize_groups", with(quantize_groups, plain));
  if (section.element != Element::bfloat16) return;
  section.right("reciprocal", "It multiplies by reciprocals.", with(quantize_groups, reciprocal));
  const auto fault = [&](std::string_view kind, std::string says, QuantiserForm form,
                         const faults::Pattern& x) {
    section.fault(kind, std::move(says), with(quantize_groups, form), {x, Scalar{word_of(1e-10F)}});
  };
  fault("cuts", "It cuts each code toward zero.", cuts, starting_with(1, {448, 31.5F}));
  fault("no-floor", "A group of zeros gets a scale of 0.", no_floor, starting_with(1, {}));
  fault("high-floor", "No largest magnitude is taken as less than 0.001.", high_floor,
        starting_with(1, {0x1p-12F}));
  fault("half-scale", "The scale is rounded to bfloat16.", half_scale, starting_with(1, {1}));
  fault("signed-maximum", "It takes the largest cell, and not the largest magnitude.", signed_maximum,
        starting_with(1, {-2, 1}));
  std::vector<float> cells(4 * scaled_group);
  cells[scaled_group] = 1;
  fault("transposed", "The scales are stored by columns.", transposed, tensor({2, 2 * scaled_group}, cells));
}

void add_scaled_product(Section& section) {
  using enum ScaledForm;
  const auto body = [](ScaledForm form, std::optional<half::Fp8Unit> unit = {}) {
    return with(scaled_matmul, form, unit);
  };
  section.plain("scaled_matmul", body(outside));
  // Every tensor has a type of its own, so one run shows all.
  if (section.element != default_dtype) return;
  section.right("inside", "It scales the codes before it multiplies them.", body(inside));
  const faults::Pattern unscaled = tensor({1, 1}, {1});
  const Shown small_term{starting_with(1, {256, 1.875F, -256}), starting_with(1, {256, 1.875F, 256}),
                         unscaled, unscaled};
  section.taking(freedom::truncate, "h100", "Each group is summed as on NVIDIA's H100.",
                 body(outside, half::Fp8Unit::h100), small_term);
  section.taking(freedom::truncate, "ada", "Each group is summed as on NVIDIA's Ada.",
                 body(outside, half::Fp8Unit::ada), small_term);
  section.taking(freedom::fp8_sums, "fast",
                 "The sum stays in the unit for as long as the scales are the same.",
                 body(fast, half::Fp8Unit::h100), small_term);
  section.right("b200", "Each group is summed as on NVIDIA's B200.", body(outside, half::Fp8Unit::b200));
  const faults::Pattern ones = tensor({1, 2 * scaled_group}, {1});
  section.fault("neighbours-scale", "A group takes the scale of the one before it.", body(neighbours_scale),
                {ones, ones, tensor({1, 2}, {1, 2}), tensor({1, 2}, {1})});
  section.fault("first-block", "Every row of b takes the scales of the first block.", body(first_block),
                {tensor({1, scaled_group}, {1}), tensor({scaled_group + 1, scaled_group}, {1}), unscaled,
                 tensor({2, 1}, {1, 2})});
  std::vector<float> cancelling(2 * scaled_group);
  cancelling[0] = 256, cancelling[1] = 0.5F, cancelling[scaled_group] = -256;
  section.fault("half-sum", "The sum is rounded to bfloat16 after each group.", body(half_sum),
                {starting_with(2, cancelling), ones, tensor({1, 2}, {1}), tensor({1, 2}, {1})});
}

}  // namespace

void add_quantised(Section& section) {
  add_quantiser(section);
  add_scaled_product(section);
}

}  // namespace kernlaw::formula_kernels
