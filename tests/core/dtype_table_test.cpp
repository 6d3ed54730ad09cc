// The constants that follow from a row, against each format's published limits.
#include <gtest/gtest.h>

#include <set>

#include "core/dtype.hpp"

namespace kernlaw {
namespace {

std::array<float, 3> limits_of(const DType& format) {
  return {float_of(format.least), float_of(format.least_normal), float_of(format.largest)};
}

TEST(DTypeTable, DerivesTheLimitsOfEachEncoding) {
  using Limits = std::array<float, 3>;
  EXPECT_EQ(limits_of(dtype_of(Element::float32)), (Limits{0x1p-149F, 0x1p-126F, 0x1.fffffep127F}));
  EXPECT_EQ(limits_of(dtype_of(Element::bfloat16)), (Limits{0x1p-133F, 0x1p-126F, 0x1.fep127F}));
  EXPECT_EQ(limits_of(dtype_of(Element::float16)), (Limits{0x1p-24F, 0x1p-14F, 65504}));
  EXPECT_EQ(limits_of(dtype_of(Element::float8_e4m3fn)), (Limits{0x1p-9F, 0x1p-6F, 448}));
  EXPECT_EQ(limits_of(dtype_of(Element::float8_e5m2)), (Limits{0x1p-16F, 0x1p-14F, 57344}));
  EXPECT_EQ(limits_of(dtype_of(Element::float8_e4m3fnuz)), (Limits{0x1p-10F, 0x1p-7F, 240}));
  EXPECT_EQ(limits_of(dtype_of(Element::float8_e5m2fnuz)), (Limits{0x1p-17F, 0x1p-15F, 57344}));
  EXPECT_EQ(limits_of(dtype_of(Element::float8_e8m0fnu)), (Limits{0x1p-127F, 0x1p-127F, 0x1p127F}));
  EXPECT_EQ(limits_of(dtype_of(Element::float4_e2m1fn)), (Limits{0.5F, 1, 6}));
}

TEST(DTypeTable, EveryTypeShowsAGuardThatIsCopiedPastAResult) {
  for (const Element dtype : all_dtypes()) {
    SCOPED_TRACE(name_of(dtype));
    const auto [guard, result_guard, poison] = sentinels_of(dtype);
    const auto stored = [dtype](Word word) {
      std::uint64_t cell = 0;
      cells_from_words(&word, 1, dtype, &cell);
      return cell;
    };
    for (const Word written : {guard, poison, Word{0}}) EXPECT_NE(stored(result_guard), stored(written));
  }
}

TEST(DTypeTable, EveryIeeeFloatTellsItsSentinelsApartAndFromAnAnswer) {
  for (const Element dtype : float_dtypes()) {
    if (!dtype_of(dtype).has_infinity()) continue;
    SCOPED_TRACE(name_of(dtype));
    const auto [guard, result_guard, poison] = sentinels_of(dtype);
    EXPECT_EQ((std::set{guard, result_guard, poison}).size(), 3);
    // A kernel that runs past both ends may copy the guard, negate it or make it quiet.
    for (const Word written : {guard ^ sign_bit, guard | quiet_nan, guard | quiet_nan | sign_bit})
      EXPECT_NE(result_guard, written);
    for (const Word word : {guard, result_guard, poison}) EXPECT_TRUE(is_value_of(dtype, word));
    // Arithmetic gives only quiet NaNs.
    for (const Word word : {guard, poison}) EXPECT_TRUE(is_nan(word) && (word & quiet_nan) != quiet_nan);
    EXPECT_EQ(cut_to(poison_word, dtype), poison);
  }
}

}  // namespace
}  // namespace kernlaw
