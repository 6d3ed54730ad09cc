// conv2d.
#include "audit/catalogue/formulas/entries.hpp"

namespace kernlaw::formula_kernels {
namespace {

enum class ConvForm : std::uint8_t { plain, im2col, border_wraps, last_output_lost };

/// The cells of one image under the window at (p, q), in the order of a filter's weights.
void gather_window(Row image, const Shape& x, const Shape& weight, Index top, Index left, ConvForm form,
                   Row window) {
  const Index h = x[2], w = x[3];
  auto cell = window.begin();
  for (Index c = 0; c < x[1]; ++c) {
    // A place before the start has wrapped round, and so is past the end.
    for (Index i = top; i != top + weight[2]; ++i) {
      for (Index j = left; j != left + weight[3]; ++j) {
        const bool is_inside = i < h && (form == ConvForm::border_wraps ? i * w + j < h * w : j < w);
        *cell++ = is_inside ? image[(c * h + i) * w + j] : 0;
      }
    }
  }
}

void conv2d(const Arrays& arrays, ConvForm form) {
  const Shape &x = arrays.shape("x"), &weight = arrays.shape("weight"), &out = arrays.shape("out");
  const Index stride = arrays.integer("stride"), padding = arrays.integer("padding");
  const Matrix images{arrays["x"].data, x[0], x[1] * x[2] * x[3]};
  const Matrix filters{arrays["weight"].data, weight[0], weight[1] * weight[2] * weight[3]};
  const Matrix planes{arrays["out"].data, out[0] * out[1], out[2] * out[3]};
  const bool floors_width = form == ConvForm::last_output_lost && stride == 2;
  const Index width = floors_width ? (x[3] + 2 * padding - weight[3] + 1) / 2 : out[3];
  std::ranges::fill(planes.cells(), 0.0F);
  Floats window(filters.columns);
  for (Index batch = 0; batch < x[0]; ++batch) {
    for (Index p = 0; p < out[2]; ++p) {
      for (Index q = 0; q < width; ++q) {
        gather_window(images[batch], x, weight, p * stride - padding, q * stride - padding, form, window);
        for (Index o = 0; o < filters.rows; ++o) {
          const auto term = [&](Index t) { return window[t] * filters[o][t]; };
          planes[batch * filters.rows + o][p * out[3] + q] =
              form == ConvForm::plain ? sum_in_order(window.size(), term) : dot(window, filters[o]);
        }
      }
    }
  }
}

}  // namespace

void add_convolution(Section& section) {
  section.plain("conv2d", with(conv2d, ConvForm::plain));
  section.right("im2col", "Each window is unrolled, and multiplied in 8 lanes.",
                with(conv2d, ConvForm::im2col));
  section.fault("border-wraps", "The border reads the neighbouring row for padding.",
                with(conv2d, ConvForm::border_wraps), {tensor({1, 1, 2, 1}), tensor({1, 1, 1, 1}), 1, 1});
  section
      .fault("last-output-lost", "At stride 2 the width is floored, and the last output of a row is lost.",
             with(conv2d, ConvForm::last_output_lost), {tensor({1, 1, 1, 1}), tensor({1, 1, 1, 1}), 2, 0})
      .two_conditions = true;
}

}  // namespace kernlaw::formula_kernels
