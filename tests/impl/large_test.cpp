// The paths that only large tensors take, on both sides of their thresholds.
#include "fixture.hpp"
#include "impl/block.hpp"
#include "impl/tuning.hpp"

namespace kernlaw::impl {
namespace {

using std::int64_t;

class Large : public EveryTarget {};

/// Distinct finite numbers.
std::vector<float> counting(Index cells) {
  std::vector<float> numbers(cells);
  for (Index i = 0; i < cells; ++i) numbers[i] = float_of(0x3f000000U + static_cast<Word>(i));
  return numbers;
}

TEST_P(Large, UncachedKernelsWriteWhatCachedOnesDoAtEveryAlignment) {
  const std::vector<float> source = counting(1 << 17);
  for (int64_t round = 0; round < 16 * 9; ++round) {
    const int64_t rows = round % 5 == 0 ? tuning::staged_side + 3 : 5;
    const int64_t columns = tuning::uncached_row + static_cast<int64_t>(below(2 * tuning::staged_side));
    const float* cells = source.data() + 512;
    const InPanel plain{cells, columns, 1};
    const std::array<InPanel, 5> layouts{
        plain, {cells, 1, 0}, {cells, columns, -1}, {cells, 2 * columns, 2}, {cells, 1, rows}};
    const auto written = [&](bool uncached) {
      std::vector<float> room(static_cast<std::size_t>(rows * (2 * columns + 1) + 32), -1.0F);
      const Block block{rows, columns};
      OutPanel out{room.data(), 2 * columns + 1, 1, uncached};
      out.data += round % 16;
      const auto kind = static_cast<std::size_t>(round / 16);
      if (kind < layouts.size()) kernels().copy(block, out, layouts[kind]);
      if (kind == 5) kernels().spread(block, {out.data, out.row_stride, 2, uncached}, plain, 1);
      if (kind == 6) kernels().combine(Arithmetic::div, block, out, plain, layouts[1]);
      if (kind == 7) kernels().descend(block, out, plain, plain.from(0, 7), 0.1F);
      if (kind == 8) kernels().spread(block, out, plain, columns);
      return room;
    };
    ASSERT_TRUE(written(true) == written(false)) << "round " << round;
  }
}

TEST_P(Large, OperationsAreRightOnBothSidesOfTheUncachedThreshold) {
  constexpr Index columns = 1023;
  constexpr Index most_cached_rows = (tuning::uncached_cells - 1) / columns;
  const std::vector<float> cells = counting((most_cached_rows + 1) * columns);
  std::vector<float> room(2 * cells.size() + 2);
  for (const Index rows : {most_cached_rows, most_cached_rows + 1}) {
    const ConstView x = contiguous(cells.data(), {rows, columns});
    const auto gives = [&](const Shape& shape, const auto& operation, const auto& expected) {
      const Index count = cell_count(shape);
      std::fill_n(room.begin(), count + 2, -1.0F);
      const float* next = room.data() + 1;
      bool right = !operation(contiguous(room.data() + 1, shape)) && room[0] == -1 && room[count + 1] == -1;
      for (Index i = 0; i < shape[0]; ++i) {
        for (Index j = 0; j < shape[1]; ++j) right &= word_of(*next++) == word_of(expected(i, j));
      }
      return right;
    };
    const auto at = [&](Index i, Index j) { return x.data[i * columns + j]; };
    EXPECT_TRUE(gives(
        {rows, columns},
        [&](const View& out) {
          return add(x, {x.data, {columns}, {1}}, out);
        },
        [&](Index i, Index j) { return at(i, j) + at(0, j); }));
    EXPECT_TRUE(gives(
        {columns, rows}, [&](const View& out) { return transpose(x, 0, 1, out); },
        [&](Index i, Index j) { return at(j, i); }));
    EXPECT_TRUE(gives(
        {rows, 2 * columns}, [&](const View& out) { return slice_backward(x, 1, 0, 2 * columns, 2, out); },
        [&](Index i, Index j) { return j % 2 == 0 ? at(i, j / 2) : 0.0F; }));
  }
}

TEST_P(Large, BothGradientsFromOnePassAreThoseOfTwo) {
  constexpr Index widest = tuning::reread_cells;
  const std::vector<std::array<Shape, 2>> pairs{{{{47, 1031}, {1031}}},     {{{67, 1031}, {1031}}},
                                                {{{257, 481}, {481}}},      {{{513, 129}, {513, 1}}},
                                                {{{3, widest}, {widest}}},  {{{3, widest + 1}, {widest + 1}}},
                                                {{{7, 129, 1}, {129, 83}}}, {{{1, 301, 257}, {301, 257}}}};
  for (const auto& [a_shape, b_shape] : pairs) {
    const Shape shape = arithmetic_shape(a_shape, b_shape).value();
    const std::vector<float> cells = counting(cell_count(shape) + 2);
    const ConstView dz = contiguous(cells.data(), shape);
    const ConstView a = contiguous(cells.data() + 1, a_shape), b = contiguous(cells.data() + 2, b_shape);
    std::vector<float> terms(cell_count(shape));
    const auto apart = [&](const ConstView& factor, const Shape& kept) {
      std::vector<float> g = counting(cell_count(kept));
      const View products = contiguous(terms.data(), shape);
      EXPECT_FALSE(mul(dz, factor, products) || sum_to(products, contiguous(g.data(), kept)));
      return g;
    };
    std::vector<float> ga = counting(cell_count(a_shape)), gb = counting(cell_count(b_shape));
    ASSERT_FALSE(mul_backward(dz, a, b, contiguous(ga.data(), a_shape), contiguous(gb.data(), b_shape)));
    EXPECT_TRUE(ga == apart(b, a_shape) && gb == apart(a, b_shape)) << cell_count(shape) << " cells";
  }
}

TEST_P(Large, LastAxisSumsKeepTheirOrderOnBothSidesOfEveryTile) {
  constexpr Index prefetched = tuning::prefetched_rows;
  for (const Index sums : {15, 16, 17, 32, 50}) {
    for (const Index terms : {Index{15}, Index{16}, Index{17}, Index{47}, prefetched, prefetched + 1}) {
      const std::vector<float> cells = counting(sums * terms);
      std::vector<float> want(sums), got(sums);
      for (Index i = 0; i < cells.size(); ++i) want[i / terms] += cells[i];
      ASSERT_FALSE(
          sum_axis(contiguous(cells.data(), {sums, terms}), 1, false, contiguous(got.data(), {sums})));
      ASSERT_EQ(got, want) << sums << " sums of " << terms;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Impl, Large,
                         testing::Combine(testing::ValuesIn(simd_targets()), testing::Values(1, 2)));

}  // namespace
}  // namespace kernlaw::impl
