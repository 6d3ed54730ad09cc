#include "core/dtype.hpp"

#include <gmock/gmock.h>

#include <hwy/targets.h>

#include <cmath>
#include <numeric>

#include "core/layout.hpp"
#include "core/operations.hpp"

namespace kernlaw {
namespace {

constexpr std::array half_types{Element::bfloat16, Element::float16};

TEST(DTypes, EveryCellKeepsItsValueAndItsBits) {
  for (const Element element : half_types) {
    const DType& format = dtype_of(element);
    for (int bits = 0; bits < 1 << 16; ++bits) {
      const Word word = word_from_bits(bits, element);
      ASSERT_EQ(bits_from_word(word, element), bits);
      ASSERT_EQ(has_sign(word), bits >= 0x8000);
      const int field = (bits & 0x7fff) >> format.fraction_bits;
      const int fraction = bits % (1 << format.fraction_bits);
      if (field == (1 << format.exponent_bits) - 1) {
        ASSERT_EQ(magnitude(word), infinity | fraction * format.word_step());
        continue;
      }
      const int significand = field == 0 ? fraction : fraction + (1 << format.fraction_bits);
      ASSERT_EQ(float_of(magnitude(word)),
                std::ldexp(significand, std::max(field, 1) - 1 + format.least_exponent()));
    }
  }
}

TEST(DTypes, RunsOfCellsConvertAsSingleOnesDoOnEveryTarget) {
  std::vector<HalfBits> all(1 << 16);
  std::iota(all.begin(), all.end(), HalfBits{0});
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const Element element : half_types) {
      for (const Index length : {Index{32}, Index{100}, all.size()}) {
        std::vector<Word> words(all.size());
        std::vector<HalfBits> back(all.size());
        for (Index first = 0; first < all.size(); first += length) {
          const Index count = std::min(length, all.size() - first);
          words_from_cells(&all[first], count, element, &words[first]);
          cells_from_words(&words[first], count, element, &back[first]);
        }
        EXPECT_TRUE(back == all) << hwy::TargetName(target);
        for (const HalfBits bits : all)
          ASSERT_EQ(words[bits], word_from_bits(bits, element)) << hwy::TargetName(target);
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(DTypes, GuardsAndPoisonStaySignallingAndApart) {
  for (const Element element : half_types) {
    for (const Word mark : {guard_word, result_guard_word, poison_word}) {
      EXPECT_TRUE(is_nan(cut_to(mark, element)));
      EXPECT_NE(cut_to(mark, element) & quiet_nan, quiet_nan);
    }
    EXPECT_NE(cut_to(guard_word, element), cut_to(poison_word, element));
    EXPECT_NE(cut_to(guard_word, element), cut_to(result_guard_word, element));
  }
}

TEST(DTypes, AreKnownByTheNamesThatPeopleUse) {
  for (const char* name : {"bfloat16", "bf16", "BF16", "torch.bfloat16", "jnp.bfloat16"})
    EXPECT_EQ(float_dtype_named(name), Element::bfloat16) << name;
  for (const char* name : {"float16", "fp16", "half", "torch.half"})
    EXPECT_EQ(float_dtype_named(name), Element::float16) << name;
  EXPECT_THAT([] { float_dtype_named("fp8"); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("may be float8_e5m2, float8_e4m3fn")));
  EXPECT_THAT([] { float_dtype_named("fp12"); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("float32, bfloat16, float16")));
}

TEST(DTypes, ACallHasOneTypeAndOnlyItsValues) {
  const Tensor half{{}, {one}, {}, Element::float16};
  EXPECT_NO_THROW(validate(make_call(op::add, half, half)));
  EXPECT_THAT(
      [&] {
        validate(make_call(op::add, Tensor{{}, {one}}, half));
      },
      testing::ThrowsMessage<InputError>(testing::HasSubstr("a is float32 and b is float16")));
  for (const float stray : {0.1F, 65536.0F, 0x1p-25F}) {
    EXPECT_THAT(
        [&] {
          validate(make_call(op::sum_all, Tensor{{}, {word_of(stray)}, {}, Element::float16}));
        },
        testing::ThrowsMessage<InputError>(testing::HasSubstr("is no float16")));
  }
}

}  // namespace
}  // namespace kernlaw
