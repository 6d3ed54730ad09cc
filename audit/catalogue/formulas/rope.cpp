// The rotary embedding.
#include "audit/catalogue/formulas/entries.hpp"

namespace kernlaw::formula_kernels {
namespace {

enum class RopeForm : std::uint8_t { plain, fused, neighbours, sign_swapped };

void rope(const Arrays& arrays, RopeForm form) {
  const Matrix x = arrays["x"], cos = arrays["cos"], sin = arrays["sin"], out = arrays["out"];
  const Index heads = arrays.shape("x")[1], pairs = cos.columns;
  const auto multiply_add = [&](float a, float b, float c) {
    return form == RopeForm::fused ? std::fma(a, b, c) : a * b + c;
  };
  for (Index row = 0; row < x.rows; ++row) {
    for (Index i = 0; i < pairs; ++i) {
      const Index first = form == RopeForm::neighbours ? 2 * i : i;
      const Index second = first + (form == RopeForm::neighbours ? 1 : pairs);
      const float c = cos[row / heads][i];
      const float s = form == RopeForm::sign_swapped ? -sin[row / heads][i] : sin[row / heads][i];
      out[row][first] = multiply_add(x[row][first], c, -x[row][second] * s);
      out[row][second] = multiply_add(x[row][second], c, x[row][first] * s);
    }
  }
}

}  // namespace

void add_rope(Section& section) {
  section.plain("rope", with(rope, RopeForm::plain));
  section.right("fused", "One product of each pair is fused with the addition.", with(rope, RopeForm::fused));
  section.fault("neighbours", "Neighbours are paired, and not halves.", with(rope, RopeForm::neighbours),
                {tensor({1, 1, 4}), tensor({1, 2}, {0}), tensor({1, 2}, {1})});
  section.fault("sign-swapped", "The sine has the wrong sign in each half.",
                with(rope, RopeForm::sign_swapped),
                {tensor({1, 1, 2}), tensor({1, 1}, {0}), tensor({1, 1}, {1})});
}

}  // namespace kernlaw::formula_kernels
