// The kernels that write past the caches, called on small blocks.
#include "fixture.hpp"
#include "impl/simd/block.hpp"
#include "impl/tuning.hpp"

namespace kernlaw::impl {
namespace {

using std::int64_t;

class Uncached : public EveryTarget {};

/// Distinct finite numbers.
std::vector<float> counting(Index cells) {
  std::vector<float> numbers(cells);
  for (Index i = 0; i < cells; ++i) numbers[i] = float_of(0x3f000000U + static_cast<Word>(i));
  return numbers;
}

TEST_P(Uncached, KernelsWriteWhatCachedOnesDoAtEveryAlignment) {
  const std::vector<float> source = counting(1 << 17);
  for (int64_t round = 0; round < 3 * 16 * 9; ++round) {
    const int64_t rows = round % 5 == 0 ? tuning::staged_side + 3 : 5;
    const int64_t columns = tuning::uncached_row + static_cast<int64_t>(below(2 * tuning::staged_side));
    // A 16-bit type takes the same memory as twice as many cells.
    const Element element = bit_exact_dtypes[static_cast<std::size_t>(round % 3)];
    const AnyPointer<const void> cells{source.data() + 512, element};
    const AnyInPanel plain{cells, columns, 1};
    const std::array<AnyInPanel, 5> layouts{
        plain, {cells, 1, 0}, {cells, columns, -1}, {cells, 2 * columns, 2}, {cells, 1, rows}};
    const auto written = [&](bool uncached) {
      std::vector<float> room(static_cast<std::size_t>(rows * (2 * columns + 1) + 32), -1.0F);
      const Block block{rows, columns};
      const AnyOutPanel out{AnyPointer<void>(room.data(), element) + round / 3 % 16, 2 * columns + 1, 1,
                            uncached};
      const auto kind = static_cast<std::size_t>(round / 48);
      if (kind < layouts.size()) kernels().copy(block, out, layouts[kind]);
      if (kind == 5) kernels().spread(block, {out.data, out.row_stride, 2, uncached}, plain, 1);
      if (kind == 6) kernels().combine(Arithmetic::div, block, out, plain, layouts[1]);
      if (kind == 7) kernels().descend(block, out, plain, plain.from(0, 7), 0.1F);
      if (kind == 8) kernels().spread(block, out, plain, columns);
      std::vector<Word> words(room.size());
      std::ranges::transform(room, words.begin(), word_of);
      return words;
    };
    ASSERT_TRUE(written(true) == written(false)) << "round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(Impl, Uncached,
                         testing::Combine(testing::ValuesIn(simd_targets()), testing::Values(1)));

}  // namespace
}  // namespace kernlaw::impl
