#include <gtest/gtest.h>

#include <cfenv>
#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "impl/traversal/traversal.hpp"
#include "kernlaw/impl.hpp"

namespace kernlaw::impl {
namespace {

/// The threads that a traversal runs on, when each block waits for `awaited` of them to turn up.
std::set<std::thread::id> threads_used(Index cells, std::size_t awaited) {
  std::vector<float> out(cells);
  std::set<std::thread::id> seen;
  std::mutex mutex;
  std::condition_variable arrived;
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  const auto meet = [&](Block, const AnyOutPanel&) {
    std::unique_lock lock(mutex);
    seen.insert(std::this_thread::get_id());
    arrived.notify_all();
    arrived.wait_until(lock, give_up, [&] { return seen.size() >= awaited; });
  };
  traverse(meet, contiguous(out.data(), {cells}));
  return seen;
}

class Threads : public testing::Test {
  void TearDown() override { set_threads(0); }
};

TEST_F(Threads, ALargeCallRunsOnAsManyAsWereAskedFor) {
  for (const int count : {1, 2, 8}) {
    set_threads(count);
    EXPECT_EQ(threads(), count);
    EXPECT_EQ(std::ssize(threads_used(1 << 20, static_cast<std::size_t>(count))), count);
  }
}

TEST_F(Threads, ASmallCallStaysWithItsCaller) {
  set_threads(8);
  EXPECT_EQ(threads_used(tuning::parallel_cells - 1, 1), std::set{std::this_thread::get_id()});
}

TEST_F(Threads, CallersInAnotherRoundingModeGetTheSameBitsAndKeepTheirMode) {
  set_threads(8);
  const auto caller = [](Index cells) {
    std::vector<float> p(cells, 1.0F);
    const float tiny = 0x1p-30F;
    std::fesetround(FE_DOWNWARD);
    EXPECT_EQ(sgd_update(contiguous(p.data(), {cells}), {&tiny, {}, {}}, 1.0F), std::nullopt);
    EXPECT_EQ(static_cast<Index>(std::ranges::count(p, 1.0F)), cells);
    const volatile float unit = 1.0F;
    EXPECT_LT(unit - tiny, 1.0F);
  };
  std::vector<std::jthread> callers;
  for (const Index cells : {5, 1 << 18, 1 << 19, 1 << 20}) callers.emplace_back(caller, cells);
}

TEST(Settings, BadOnesAreRefusedAndGoodOnesHold) {
  EXPECT_THROW(set_threads(-1), InputError);
  EXPECT_THROW(use_simd_target("AVX9"), InputError);
  for (const std::string& target : simd_targets()) {
    use_simd_target(target);
    EXPECT_EQ(subject()->info().details.at("simd"), target);
  }
  use_simd_target("");
  EXPECT_EQ(simd_target(), simd_targets().front());
}

}  // namespace
}  // namespace kernlaw::impl
