// Converts a tensor's cells between float16 and float32 words. Compiled once for each SIMD target.
#include "core/simd/float16.hpp"

#include "core/word.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/simd/float16.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kernlaw::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, float16_run>;
using Integers = hn::Rebind<std::int32_t, Floats>;
using Halves = hn::Rebind<hwy::float16_t, Floats>;
using Bits = hn::Rebind<HalfBits, Floats>;

bool widen_run(const HalfBits* bits, Index count, Word* words) {
  constexpr std::int32_t float16_infinity = 0x7c00;
  auto largest = hn::Zero(Integers());
  for (Index i = 0; i < count; i += hn::Lanes(Floats())) {
    const auto cells = hn::LoadU(Bits(), bits + i);
    largest = hn::Max(largest, hn::And(hn::PromoteTo(Integers(), cells), hn::Set(Integers(), 0x7fff)));
    const auto values = hn::PromoteTo(Floats(), hn::BitCast(Halves(), cells));
    hn::StoreU(hn::BitCast(Integers(), values), Integers(), reinterpret_cast<std::int32_t*>(words + i));
  }
  return hn::AllTrue(Integers(), hn::Lt(largest, hn::Set(Integers(), float16_infinity)));
}

bool narrow_run(const Word* words, Index count, HalfBits* bits) {
  // What Highway 1.0 puts in the place of the instruction gets some cells wrong.
  constexpr bool has_instruction = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;
  if (!has_instruction) return false;
  auto largest = hn::Zero(Integers());
  for (Index i = 0; i < count; i += hn::Lanes(Floats())) {
    const auto cells = hn::LoadU(Integers(), reinterpret_cast<const std::int32_t*>(words + i));
    largest = hn::Max(largest, hn::And(cells, hn::Set(Integers(), INT32_MAX)));
    hn::StoreU(hn::BitCast(Bits(), hn::DemoteTo(Halves(), hn::BitCast(Floats(), cells))), Bits(), bits + i);
  }
  return hn::AllTrue(Integers(), hn::Lt(largest, hn::Set(Integers(), static_cast<std::int32_t>(infinity))));
}

}  // namespace kernlaw::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kernlaw {

HWY_EXPORT(widen_run);
HWY_EXPORT(narrow_run);

bool widen_float16_numbers(const HalfBits* bits, Index count, Word* words) {
  return HWY_DYNAMIC_DISPATCH(widen_run)(bits, count, words);
}

bool narrow_float16_numbers(const Word* words, Index count, HalfBits* bits) {
  return HWY_DYNAMIC_DISPATCH(narrow_run)(words, count, bits);
}

}  // namespace kernlaw
#endif
