// The kernels that keep an order of additions, against plain loops.
#include "fixture.hpp"

namespace kernlaw::impl {
namespace {

class Ordered : public EveryTarget {
 protected:
  /// Numbers of like size, whose sum shows the order of its additions.
  Placed numbers(const Shape& shape, bool written = false) {
    Placed placed = place(shape, written);
    std::vector<Word> cells = placed.cells();
    for (Word& word : cells) word = (word & 0x81ffffffU) | 0x3e000000U;
    write(placed.view, cells);
    return placed;
  }
};

std::vector<float> values(const Placed& placed) {
  std::vector<float> cells;
  for (const Word word : placed.cells()) cells.push_back(float_of(word));
  return cells;
}

float paired(std::vector<float> terms) {
  while (terms.size() > 1) {
    std::vector<float> next;
    for (std::size_t i = 0; i < terms.size(); i += 2)
      next.push_back(i + 1 < terms.size() ? terms[i] + terms[i + 1] : terms[i]);
    terms = next;
  }
  return terms.empty() ? 0 : terms[0];
}

TEST_P(Ordered, DivisionGradientsFoldInRowMajorOrder) {
  for (int round = 0; round < 160; ++round) {
    const Shape shape = shape_for(round);
    Shape small = shape;
    for (Index& extent : small) extent = below(2) == 0 ? 1 : extent;
    const Placed dz = numbers(shape), a = numbers(shape), b = numbers(small);
    const Placed ga = numbers(shape, true), gb = numbers(small, true);
    const auto d = values(dz), p = values(a), q = values(b);
    auto want_a = values(ga), want_b = values(gb);
    for (Index i = 0; i < d.size(); ++i) {
      Index at = 0;
      for (Index axis = shape.size(), rest = i, stride = 1; axis-- > 0;
           rest /= shape[axis], stride *= small[axis]) {
        at += rest % shape[axis] % small[axis] * stride;
      }
      want_a[i] += d[i] / q[at];
      want_b[at] += 0 - d[i] * (p[i] / q[at] / q[at]);
    }
    ASSERT_FALSE(div_backward(dz.view, a.view, b.view, ga.view, gb.view));
    ASSERT_TRUE(values(ga) == want_a && values(gb) == want_b) << round;
    ASSERT_TRUE(ga.guards_intact() && gb.guards_intact()) << round;
  }
}

TEST_P(Ordered, ProductsAddInOrder) {
  std::vector<Shape> sizes{{1, 15, 270, 275}, {1, 3, 70, 2101}, {2, 301, 300, 1}, {1, 131, 20, 70},
                           {40, 1, 300, 1},   {1, 511, 3, 520}, {1, 513, 3, 520}, {1, 13, 530, 140}};
  while (sizes.size() < 100) sizes.push_back({1 + below(3), below(20), below(20), below(40)});
  for (const Shape& size : sizes) {
    const Index batch = size[0], n = size[1], k = size[2], m = size[3];
    const Placed x = numbers({batch, n, k}), y = numbers({batch, k, m}), out = numbers({batch, n, m}, true);
    const auto left = values(x), right = values(y);
    std::vector<float> want(batch * n * m);
    for (Index i = 0; i < want.size(); ++i) {
      for (Index t = 0; t < k; ++t) want[i] += left[i / m * k + t] * right[(i / m / n * k + t) * m + i % m];
    }
    ASSERT_FALSE(bmm(x.view, y.view, out.view));
    ASSERT_TRUE(values(out) == want && out.guards_intact()) << batch << ' ' << n << ' ' << k << ' ' << m;
  }
}

TEST_P(Ordered, ProductsGiveOneNanFromAnyCellOfATile) {
  constexpr Index n = 6, m = 16;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  for (Index cell = 0; cell < n * m; ++cell) {
    std::vector<float> x(n, 1), y(m, 1), out(n * m);
    x[cell / m] = infinity;
    y[cell % m] = 0;
    ASSERT_FALSE(bmm(contiguous(x.data(), {1, n, 1}), contiguous(y.data(), {1, 1, m}),
                     contiguous(out.data(), {1, n, m})));
    for (Index i = 0; i < out.size(); ++i) {
      ASSERT_EQ(word_of(out[i]), i == cell ? quiet_nan : word_of(x[i / m] * y[i % m])) << cell << ' ' << i;
    }
  }
}

TEST_P(Ordered, TheBiasGradientPairsItsRanges) {
  for (int round = 0; round < 60; ++round) {
    const Shape shape = round == 0 ? Shape{3, 19, 41, 37} : Shape{below(20), below(6), below(9), below(12)};
    const Index group = 1 + below(round % 2 == 0 ? 100 : 8), columns = shape[3], plane = shape[2] * columns;
    const Placed d = numbers(shape), out = numbers({shape[1]}, true);
    const auto cells = values(d);
    std::vector<float> want;
    for (Index channel = 0; channel < shape[1]; ++channel) {
      std::vector<float> images;
      for (Index image = 0; image < shape[0]; ++image) {
        std::vector<float> ranges;
        for (Index p = 0; p < plane; ++p) {
          if ((columns <= group ? p % (group / columns * columns) : p % columns % group) == 0)
            ranges.push_back(0);
          ranges.back() += cells[(image * shape[1] + channel) * plane + p];
        }
        images.push_back(paired(ranges));
      }
      want.push_back(paired(images));
    }
    ASSERT_FALSE(conv_bias_backward(d.view, group, out.view));
    ASSERT_TRUE(values(out) == want && out.guards_intact()) << round;
  }
}

// The laws give every result a contiguous layout, so they never come this way.
TEST_P(Ordered, ReshapeCopiesBetweenTwoStridedViews) {
  for (int round = 0; round < 60; ++round) {
    const Shape shape = shape_for(round);
    Shape reversed = shape;
    std::ranges::reverse(reversed);
    const Placed x = place(shape, false), out = place(reversed, true);
    ASSERT_FALSE(reshape(x.view, out.view));
    ASSERT_TRUE(out.cells() == x.cells() && out.guards_intact()) << round;
  }
}

INSTANTIATE_TEST_SUITE_P(Impl, Ordered,
                         testing::Combine(testing::ValuesIn(simd_targets()), testing::Values(1, 8)));

}  // namespace
}  // namespace kernlaw::impl
