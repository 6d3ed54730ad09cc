// The kernels against plain loops.
#include "fixture.hpp"
#include "impl/operations/build.hpp"

namespace kernlaw::impl {
namespace {

TEST_P(EveryTarget, SliceAndItsBackwardMoveTheRightCells) {
  for (int round = 0; round < 400; ++round) {
    const Shape shape = shape_for(round);
    const Index dim = below(shape.size());
    const Index start = below(3);
    const Index stop = below(2) == 0 ? shape[dim] + 1 : below(shape[dim] + 1);
    const Index step = 1 + below(2) * (1 + below(2) * below(5));
    const Placed x = place(shape, false);
    const Placed y = place(slice_shape(shape, dim, start, stop, step).value(), true);
    const Placed dx = place(shape, true);
    ASSERT_EQ(slice(x.view, dim, start, stop, step, y.view), std::nullopt);
    ASSERT_EQ(slice_backward(y.view, dim, start, stop, step, dx.view), std::nullopt);

    std::vector<Word> picked;
    std::vector<Word> scattered;
    Shape at = Shape::filled(shape.size(), 0);
    for (const Word word : x.cells()) {
      const bool hit = at[dim] >= start && at[dim] < stop && (at[dim] - start) % step == 0;
      if (hit) picked.push_back(word);
      scattered.push_back(hit ? word : 0);
      advance(at, shape);
    }
    ASSERT_EQ(y.cells(), picked) << "round " << round;
    ASSERT_EQ(dx.cells(), scattered) << "round " << round;
    ASSERT_TRUE(y.guards_intact() && dx.guards_intact()) << "round " << round;
  }
}

TEST_P(EveryTarget, UpdateRoundsTheProductAndGivesOneNan) {
  for (int round = 0; round < 400; ++round) {
    const Shape shape = shape_for(round);
    const Placed p = place(shape, true);
    const Placed g = place(shape, false);
    const float lr = round % 16 == 15 ? float_of(0x7f800123) : 0.1F;
    std::vector<Word> expected = p.cells();
    const std::vector<Word> gradient = g.cells();
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const Word word = word_of(float_of(expected[i]) - lr * float_of(gradient[i]));
      expected[i] = is_nan(word) ? quiet_nan : word;
    }
    ASSERT_EQ(sgd_update(p.view, g.view, lr), std::nullopt);
    ASSERT_EQ(p.cells(), expected) << "round " << round;
    ASSERT_TRUE(p.guards_intact()) << "round " << round;
  }
}

Word built(const Plan& plan, const std::vector<Word>& source, Index position) {
  const auto& [around, run] = plan;
  if (around.extent == 0 || around.inner == 0 || run.length == 0) return 0;
  const Index row = position / around.inner;
  const Index i = run.start + row % run.length * run.step;
  return source[((row / run.length * around.extent + i) * around.inner + position % around.inner) %
                source.size()];
}

Word scattered(const Plan& plan, const std::vector<Word>& source, Index position) {
  const auto& [around, run] = plan;
  if (around.extent == 0 || around.inner == 0) return 0;
  const Index row = position / around.inner;
  for (Index k = 0; k < run.length; ++k) {
    if (run.start + static_cast<__uint128_t>(k) * run.step != row % around.extent) continue;
    return source[((row / around.extent * run.length + k) * around.inner + position % around.inner) %
                  source.size()];
  }
  return 0;
}

TEST_P(EveryTarget, BuildsFollowTheFormulaInAnyWindow) {
  for (int round = 0; round < 1000; ++round) {
    const bool large = round % 250 < 2;
    const bool backward = round % 2 == 1;
    Plan plan{{below(4), 0, large ? 999 : below(6)}, {below(4), below(4), large ? 5 : below(5)}};
    plan.view.extent = plan.run.start + plan.run.length * plan.run.step + 1 + below(3);
    const Index rows = backward ? plan.run.length : plan.view.extent;
    const Placed source = place({std::bit_ceil(plan.view.outer * rows * plan.view.inner)}, false);
    if (backward && !large) {
      if (below(2) == 0) plan.view.extent = below(2) == 0 ? below(6) : UINT64_MAX - below(3);
      if (below(4) == 0) plan.run.step = UINT64_MAX - below(3);
    }
    std::vector<float> slots(Index{1} << (large ? 17 : below(8)), 1.0F);
    const Index base = below(4) == 0 ? UINT64_MAX - below(200) : below(50);
    const Window window{large || below(2) == 0 ? UINT64_MAX : below(150), base, below(9)};
    (backward ? scatter_build : build)(plan, window, source.view, slots);

    const std::vector<Word> cells = source.cells();
    for (Index j = 0; j < slots.size(); ++j) {
      const bool live = base < window.count && j < window.count - base;
      ASSERT_EQ(word_of(slots[j]), live ? (backward ? scattered : built)(plan, cells, base + j) : 0)
          << "round " << round << ", slot " << j;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Impl, EveryTarget,
                         testing::Combine(testing::ValuesIn(simd_targets()), testing::Values(1, 2, 8)),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::to_string(std::get<1>(test.param));
                         });

}  // namespace
}  // namespace kernlaw::impl
