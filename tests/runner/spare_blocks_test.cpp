#include "runner/search/spare_blocks.hpp"

#include <gtest/gtest.h>
#include <malloc.h>

#include <set>

namespace kernlaw {
namespace {

TEST(SpareBlocks, GiveAReleasedBlockOutAgain) {
  const SpareBlocks spares;
  void* const block = SpareBlocks::allocate(40);
  SpareBlocks::release(block, 40);
  void* const again = SpareBlocks::allocate(37);
  EXPECT_EQ(again, block);
  std::free(again);
}

TEST(SpareBlocks, NeverGiveABlockTwiceOrTooSmall) {
  const SpareBlocks spares;
  for (std::size_t bytes = 1; bytes < 1100; ++bytes) {
    // Blocks from before any spares were kept have no more than their own size.
    for (int i = 0; i < 40; ++i) SpareBlocks::release(std::malloc(bytes), bytes);
    std::set<void*> given;
    for (int i = 0; i < 40; ++i) {
      void* const block = SpareBlocks::allocate(bytes + i % 2);
      ASSERT_GE(malloc_usable_size(block), bytes + i % 2);
      ASSERT_TRUE(given.insert(block).second);
    }
    for (void* const block : given) SpareBlocks::release(block, bytes);
  }
}

}  // namespace
}  // namespace kernlaw
