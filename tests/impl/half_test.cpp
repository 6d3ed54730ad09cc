// The 16-bit kernels against the float32 ones on widened cells, with plain scalar conversions.
#include <cfenv>
#include <cmath>
#include <numeric>

#include "fixture.hpp"
#include "impl/simd/block.hpp"

namespace kernlaw::impl {
namespace {

/// A 16-bit type by its values.
struct HalfType {
  Element element;
  int fraction_bits;
  int least_normal_exponent;
  HalfBits infinity;
  HalfBits nan;

  /// Infinity's bits give the power of two that would follow the largest value.
  double magnitude(unsigned bits) const {
    const int field = static_cast<int>(bits >> fraction_bits);
    const unsigned places = bits % (1U << fraction_bits) + (field > 0 ? 1U << fraction_bits : 0);
    return std::ldexp(places, std::max(field, 1) - 1 + least_normal_exponent - fraction_bits);
  }

  float widened(HalfBits bits) const {
    const unsigned size = bits & 0x7fffU;
    if (size > infinity) return NAN;
    const float value = size == infinity ? INFINITY : static_cast<float>(magnitude(size));
    return bits == size ? value : -value;
  }

  HalfBits rounded(float value) const {
    if (std::isnan(value)) return nan;
    const double size = std::min<double>(std::abs(value), magnitude(infinity));
    const int exponent = std::max(std::ilogb(size), least_normal_exponent);
    const auto places = static_cast<int>(std::nearbyint(std::ldexp(size, fraction_bits - exponent)));
    return static_cast<HalfBits>(((exponent - least_normal_exponent) << fraction_bits) + places +
                                 (std::signbit(value) ? 0x8000 : 0));
  }
};
constexpr std::array<HalfType, 2> half_types{
    {{Element::bfloat16, 7, -126, 0x7f80, 0x7fc0}, {Element::float16, 10, -14, 0x7c00, 0x7e00}}};

using Views = std::vector<View>;
using OnViews = std::function<Refused(const Views&)>;

enum class Cells {
  moved,    // Any bits, which the operation must keep.
  any,      // Any bits, as numbers.
  similar,  // Numbers of like size, whose sums show every rounding.
};

class Half : public EveryTarget {
 protected:
  /// Runs the operation in the type, in random layouts, and in float32. Its last `written` tensors may
  /// change, and all of each buffer is compared.
  void compare(const HalfType& type, Cells cells, const std::vector<Shape>& shapes, std::size_t written,
               const OnViews& run) {
    std::vector<Placed> floats;
    std::vector<std::vector<HalfBits>> halves;
    Views float_views;
    Views half_views;
    for (const Shape& shape : shapes) {
      Placed& placed = floats.emplace_back(place(shape, floats.size() + written >= shapes.size()));
      std::vector<HalfBits>& bits = halves.emplace_back();
      for (float& cell : placed.buffer) {
        bits.push_back(drawn(type, cells));
        cell = cells == Cells::moved ? static_cast<float>(bits.back()) : type.widened(bits.back());
      }
      float_views.push_back(placed.view);
      half_views.push_back({nullptr, shape, placed.view.strides, type.element,
                            bits.data() + (placed.view.data - placed.buffer.data())});
    }
    ASSERT_FALSE(run(float_views));
    ASSERT_FALSE(run(half_views));
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      std::vector<HalfBits> expected;
      for (const float cell : floats[i].buffer)
        expected.push_back(cells == Cells::moved ? static_cast<HalfBits>(cell) : type.rounded(cell));
      ASSERT_TRUE(halves[i] == expected) << name_of(type.element) << ", tensor " << i;
    }
  }

  /// Calls check(type, shape) on small shapes, and on one that is split over threads.
  void for_shapes(const std::function<void(const HalfType&, const Shape&)>& check) {
    const std::array<Shape, 3> large{{{131, 397}, {3, 9001, 2}, {13, 5, 19, 41}}};
    for (int round = 1; round < 50 && !HasFailure(); ++round) {
      SCOPED_TRACE(round);
      const HalfType& type = half_types[below(2)];
      if (round % 8 == 0) {
        check(type, {1 + below(70), 1 + below(150)});
      } else {
        check(type, round == 49 ? large[below(large.size())] : shape_for(round));
      }
    }
  }

  /// A shape that broadcasts to this one.
  Shape thinned(Shape shape) {
    for (Index& extent : shape) extent = below(3) == 0 ? 1 : extent;
    return shape;
  }

 private:
  HalfBits drawn(const HalfType& type, Cells cells) {
    const auto bits = static_cast<HalfBits>(below(1 << 16));
    if (cells == Cells::similar) return static_cast<HalfBits>((bits & 0x87ffU) | 0x3800U);
    // A NaN that no kernel writes has to come back from `rounded` as it was.
    return cells == Cells::any && (bits & 0x7fffU) > type.infinity ? type.nan : bits;
  }
};

TEST_P(Half, EveryValueWidensAndEveryTieAndItsNeighboursRound) {
  for (const HalfType& type : half_types) {
    std::vector<HalfBits> all(1 << 16);
    std::iota(all.begin(), all.end(), 0);
    std::vector<float> values(all.size());
    kernels().copy({1, std::ssize(all)}, {values.data(), 0, 1}, {{all.data(), type.element}, 0, 1});
    for (const HalfBits bits : all) {
      const float wanted = type.widened(bits);
      ASSERT_TRUE(std::isnan(wanted) ? std::isnan(values[bits]) : word_of(values[bits]) == word_of(wanted))
          << name_of(type.element) << ' ' << bits;
    }
    for (unsigned bits = 0; bits < type.infinity; ++bits) {
      const Word tie = word_of(static_cast<float>((type.magnitude(bits) + type.magnitude(bits + 1)) / 2));
      for (const Word word : {tie - 1, tie, tie + 1})
        values.insert(values.end(), {float_of(word), -float_of(word)});
    }
    for (const Word word : {1U, 0x7f7fffffU, 0x7f800001U, 0xffffffffU}) values.push_back(float_of(word));
    std::vector<HalfBits> results(values.size());
    kernels().copy({1, std::ssize(values)}, {{results.data(), type.element}, 0, 1}, {values.data(), 0, 1});
    for (std::size_t i = 0; i < values.size(); ++i)
      ASSERT_EQ(results[i], type.rounded(values[i])) << name_of(type.element) << ' ' << word_of(values[i]);
  }
}

TEST_P(Half, CopiesKeepEveryBit) {
  for_shapes([&](const HalfType& type, const Shape& shape) {
    const auto check = [&](const std::vector<Shape>& shapes, std::size_t written, const OnViews& run) {
      compare(type, Cells::moved, shapes, written, run);
    };
    const Index dim = below(shape.size()), start = below(3), stop = shape[dim], step = 1 + below(3);
    const Index last = shape.size() - 1, split = below(stop + 1);
    const Shape part = slice_shape(shape, dim, start, stop, step).value();
    const Shape turned = transpose_shape(shape, dim, last).value();
    const auto [a, b] = cat_backward_shapes(shape, dim, split).value();
    check({shape, part}, 1, [&](const Views& t) { return slice(t[0], dim, start, stop, step, t[1]); });
    check({part, shape}, 1,
          [&](const Views& t) { return slice_backward(t[0], dim, start, stop, step, t[1]); });
    check({shape, turned}, 1, [&](const Views& t) { return transpose(t[0], dim, last, t[1]); });
    check({shape, turned}, 1, [&](const Views& t) { return reshape(t[0], t[1]); });
    check({a, b, shape}, 1, [&](const Views& t) { return cat(t[0], t[1], dim, t[2]); });
    check({shape, a, b}, 2, [&](const Views& t) { return cat_backward(t[0], dim, split, t[1], t[2]); });
    check({reduced_shape(shape, dim, false), shape}, 1,
          [&](const Views& t) { return sum_axis_backward(t[0], dim, t[1]); });
  });
}

TEST_P(Half, ArithmeticRoundsOnce) {
  for_shapes([&](const HalfType& type, const Shape& shape) {
    const auto check = [&](const std::vector<Shape>& shapes, const OnViews& run) {
      compare(type, below(2) == 0 ? Cells::any : Cells::similar, shapes, 1, run);
    };
    const Index axis = below(shape.size());
    for (const auto operation : {add, sub, mul, div})
      check({shape, thinned(shape), shape}, [&](const Views& t) { return operation(t[0], t[1], t[2]); });
    check({thinned(shape), shape}, [](const Views& t) { return sgd_update(t[1], t[0], 0.1F); });
    check({reduced_shape(shape, axis, false), shape},
          [&](const Views& t) { return mean_axis_backward(t[0], axis, t[1]); });
    check({{}, shape}, [](const Views& t) { return mean_all_backward(t[0], t[1]); });
  });
}

TEST_P(Half, SumsStayInFloat32ToTheEnd) {
  for_shapes([&](const HalfType& type, const Shape& shape) {
    const auto check = [&](const std::vector<Shape>& shapes, std::size_t written, const OnViews& run) {
      compare(type, below(8) == 0 ? Cells::any : Cells::similar, shapes, written, run);
    };
    const Index axis = below(shape.size()), group = 1 + below(60);
    const Shape reduced = reduced_shape(shape, axis, false), b = thinned(shape);
    check({shape, reduced}, 1, [&](const Views& t) { return sum_axis(t[0], axis, false, t[1]); });
    check({shape, reduced}, 1, [&](const Views& t) { return mean_axis(t[0], axis, t[1]); });
    check({shape, {}}, 1, [](const Views& t) { return mean_all(t[0], t[1]); });
    const auto gradients = std::array{add_backward, sub_backward, mul_backward, div_backward}[below(4)];
    check({shape, shape, b, shape, b}, 2,
          [&](const Views& t) { return gradients(t[0], t[1], t[2], t[3], t[4]); });
    Shape images = shape;
    while (images.size() < 4) images.insert(0, 2);
    check({images, {images[1]}}, 1, [&](const Views& t) { return conv_bias_backward(t[0], group, t[1]); });
  });
}

TEST_P(Half, ProductsStayInFloat32ToTheEnd) {
  std::vector<Shape> sizes{{1, 15, 270, 275}, {2, 301, 300, 1}, {1, 290, 20, 70}, {40, 1, 300, 1}};
  while (sizes.size() < 40) sizes.push_back({1 + below(3), below(20), below(20), below(40)});
  for (const Shape& size : sizes) {
    const Index batch = size[0], n = size[1], k = size[2], m = size[3];
    compare(half_types[below(2)], Cells::similar, {{batch, n, k}, {batch, k, m}, {batch, n, m}}, 1,
            [](const Views& t) { return bmm(t[0], t[1], t[2]); });
    ASSERT_FALSE(HasFailure()) << batch << ' ' << n << ' ' << k << ' ' << m;
  }
}

TEST_P(Half, TheCallersRoundingModeChangesNothing) {
  for_shapes([&](const HalfType& type, const Shape& shape) {
    compare(type, Cells::any, {shape, shape, shape}, 1, [](const Views& t) {
      std::fesetround(t[0].element == Element::float32 ? FE_TONEAREST : FE_UPWARD);
      const Refused refusal = mul(t[0], t[1], t[2]);
      std::fesetround(FE_TONEAREST);
      return refusal;
    });
  });
}

INSTANTIATE_TEST_SUITE_P(Impl, Half,
                         testing::Combine(testing::ValuesIn(simd_targets()), testing::Values(1, 8)));

TEST(HalfStep, RoundsEachUpdateOfAParameter) {
  // A step of 3/8 of the last place is lost each time. Two together would not be.
  std::array<HalfBits, 2> cells{0x3fc0, 0x3f80};
  const auto scalar = [](HalfBits& cell) { return View{nullptr, {}, {}, Element::bfloat16, &cell}; };
  std::array<TapeEntry, 1> tape{{{0, scalar(cells[0]), scalar(cells[1])}}};
  ASSERT_FALSE(sgd_step(tape, 0x3p-10F, std::array<Index, 2>{0, 0}));
  EXPECT_EQ(cells[0], 0x3fc0);
  ASSERT_FALSE(sgd_step(tape, 0x6p-10F, std::array<Index, 1>{0}));
  EXPECT_EQ(cells[0], 0x3fbf);
}

TEST(HalfViews, OfMixedTypesAreRefused) {
  const Shape cube{1, 1, 1};
  const std::vector<std::pair<std::vector<Shape>, OnViews>> calls{
      {{{1}, {1}}, [](const Views& t) { return slice(t[0], 0, 0, 1, 1, t[1]); }},
      {{{}, {1}}, [](const Views& t) { return select_backward(t[0], 0, 0, t[1]); }},
      {{{}, {}, {}}, [](const Views& t) { return add(t[0], t[1], t[2]); }},
      {{{}, {}, {}, {}, {}}, [](const Views& t) { return div_backward(t[0], t[1], t[2], t[3], t[4]); }},
      {{{1}, {}}, [](const Views& t) { return sum_to(t[0], t[1]); }},
      {{{1}, {}}, [](const Views& t) { return mean_all(t[0], t[1]); }},
      {{{}, {1}}, [](const Views& t) { return sum_all_backward(t[0], t[1]); }},
      {{{1}, {1}}, [](const Views& t) { return permute(t[0], {0}, t[1]); }},
      {{{1}, {1}, {2}}, [](const Views& t) { return cat(t[0], t[1], 0, t[2]); }},
      {{cube, cube, cube}, [](const Views& t) { return bmm_dy(t[0], t[1], t[2]); }},
      {{{1, 1, 1, 1}, {1}}, [](const Views& t) { return conv_bias_backward(t[0], 1, t[1]); }},
      {{{}, {}}, [](const Views& t) { return sgd_update(t[0], t[1], 1); }},
      {{{}, {2}, {2}}, [](const Views& t) {
         std::array<TapeEntry, 1> tape{{{0, t[0], t[1]}}};
         return sgd_step(tape, 1, std::array<Index, 1>{0}, [&](std::size_t, const Shape&) { return t[2]; });
       }}};
  for (const auto& [shapes, run] : calls) {
    for (std::size_t odd = 0; odd <= shapes.size(); ++odd) {
      std::array<std::array<HalfBits, 2>, 5> cells{};
      Views views;
      for (std::size_t i = 0; i < shapes.size(); ++i) {
        views.push_back({nullptr, shapes[i], Strides::filled(shapes[i].size(), 1),
                         i == odd ? Element::float16 : Element::bfloat16, cells[i].data()});
      }
      EXPECT_EQ(run(views), odd < shapes.size() ? Refused(Refusal::invalid_argument) : std::nullopt);
    }
  }
}

}  // namespace
}  // namespace kernlaw::impl
