// Widening 16-bit cells and rounding to them, in vectors. Highway includes this once for each target.
//
// Highway's own conversions serve only where they are the processor's. Its others truncate, or know no
// infinity. All of this needs the default floating-point mode.
#if defined(KERNLAW_IMPL_HALF_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNLAW_IMPL_HALF_INL
#undef KERNLAW_IMPL_HALF_INL
#else
#define KERNLAW_IMPL_HALF_INL
#endif

#include "impl/simd/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::impl::HWY_NAMESPACE {

/// The 16-bit cells that stand for one vector of floats.
template <class D>
using Halves = hn::Rebind<HalfBits, D>;

/// Rounds to nearest, ties to even. The bfloat16 is the upper half of each word.
template <class D>
HWY_INLINE auto bfloat16_words(D d, hn::Vec<D> value) {
  const hn::RebindToUnsigned<D> words;
  const auto bits = hn::BitCast(words, with_one_nan(d, value));
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
  return hn::Add(hn::Add(bits, hn::Set(words, 0x7fff)), odd);
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)

template <class D>
HWY_INLINE hn::Vec<D> from_float16(D d, hn::Vec<Halves<D>> cells) {
  return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), cells));
}

template <class D>
HWY_INLINE hn::Vec<Halves<D>> to_float16(D d, hn::Vec<D> value) {
  return hn::BitCast(Halves<D>(), hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), with_one_nan(d, value)));
}

#else

template <class D>
HWY_INLINE hn::Vec<D> from_float16(D d, hn::Vec<Halves<D>> cells) {
  const hn::RebindToUnsigned<D> words;
  const auto bits = hn::ShiftLeft<16>(hn::PromoteTo(words, cells));
  const auto sign = hn::And(bits, hn::Set(words, 0x80000000U));
  // In a float32's fields the magnitude is too small by the difference of the biases, subnormal or not.
  const auto size = hn::Mul(hn::BitCast(d, hn::ShiftRight<3>(hn::Xor(bits, sign))), hn::Set(d, 0x1p112F));
  const auto top_exponent =
      hn::IfThenElseZero(hn::Gt(size, hn::Set(d, 65504.0F)), hn::BitCast(d, hn::Set(words, 0x7f800000U)));
  return hn::Or(hn::Or(size, top_exponent), hn::BitCast(d, sign));
}

template <class D>
HWY_INLINE hn::Vec<Halves<D>> to_float16(D d, hn::Vec<D> value) {
  const hn::RebindToUnsigned<D> words;
  const auto least_normal = hn::Set(d, 0x1p-14F);
  // 2^16 comes out as infinity's bits.
  const auto size = hn::Min(hn::Abs(value), hn::Set(d, 0x1p16F));
  const auto binade = hn::Max(hn::And(size, hn::BitCast(d, hn::Set(words, 0x7f800000U))), least_normal);
  // The last place of this is the float16's, so the addition rounds, and leaves a count of those places.
  const auto large = hn::Mul(binade, hn::Set(d, 0x1p13F));
  const auto places = hn::Sub(hn::BitCast(words, hn::Add(size, large)), hn::BitCast(words, large));
  const auto below =
      hn::ShiftRight<13>(hn::Sub(hn::BitCast(words, binade), hn::BitCast(words, least_normal)));
  const auto sign = hn::And(hn::ShiftRight<16>(hn::BitCast(words, value)), hn::Set(words, 0x8000));
  const auto bits = hn::IfThenElse(hn::RebindMask(words, hn::Eq(value, value)),
                                   hn::Or(hn::Add(below, places), sign), hn::Set(words, 0x7e00));
  return hn::TruncateTo(Halves<D>(), bits);
}

#endif

/// Exact, but for the payload of a NaN.
template <class Cell, class D>
HWY_INLINE hn::Vec<D> widened(D d, hn::Vec<Halves<D>> cells) {
  if constexpr (std::is_same_v<Cell, Float16>) {
    return from_float16(d, cells);
  } else {
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), cells)));
  }
}

/// To nearest, ties to even. Every NaN becomes the type's quiet one.
template <class Cell, class D>
HWY_INLINE hn::Vec<Halves<D>> rounded(D d, hn::Vec<D> value) {
  if constexpr (std::is_same_v<Cell, Float16>) {
    return to_float16(d, value);
  } else {
    return hn::TruncateTo(Halves<D>(), hn::ShiftRight<16>(bfloat16_words(d, value)));
  }
}

/// Contiguous cells of any type, as floats.
template <class D, class Cell>
HWY_INLINE hn::Vec<D> load_floats(D d, const Cell* first) {
  if constexpr (std::is_same_v<Cell, float>) {
    return hn::LoadU(d, first);
  } else {
    return widened<Cell>(d, hn::LoadU(Halves<D>(), reinterpret_cast<const HalfBits*>(first)));
  }
}

template <class D, class Cell>
HWY_INLINE void store_floats(hn::Vec<D> value, D d, Cell* first) {
  if constexpr (std::is_same_v<Cell, float>) {
    hn::StoreU(value, d, first);
  } else {
    hn::StoreU(rounded<Cell>(d, value), Halves<D>(), reinterpret_cast<HalfBits*>(first));
  }
}

/// An operation on vectors of floats, as one on vectors of 16-bit cells.
template <class Cell, class Operation>
struct InFloat32 {
  Operation operation;

  template <class D>
  HWY_INLINE hn::Vec<D> operator()(D d, hn::Vec<D> a, hn::Vec<D> b) const {
    if constexpr (hn::MaxLanes(D()) == 1) {
      return in_order(d, a, b);
#if HWY_TARGET != HWY_SCALAR
    } else if constexpr (std::is_same_v<Cell, Float16>) {
      const hn::Half<D> half;
      return hn::Combine(d, in_order(half, hn::UpperHalf(half, a), hn::UpperHalf(half, b)),
                         in_order(half, hn::LowerHalf(half, a), hn::LowerHalf(half, b)));
    } else {
      // Two bfloat16 share a word. Taking them apart by mask and shift moves nothing across lanes.
      const hn::Repartition<float, D> floats;
      const hn::Repartition<uint32_t, D> words;
      const auto left = hn::BitCast(words, a);
      const auto right = hn::BitCast(words, b);
      const auto mask = hn::Set(words, 0xffff0000U);
      const auto upper = operation(floats, hn::BitCast(floats, hn::And(left, mask)),
                                   hn::BitCast(floats, hn::And(right, mask)));
      const auto lower = operation(floats, hn::BitCast(floats, hn::ShiftLeft<16>(left)),
                                   hn::BitCast(floats, hn::ShiftLeft<16>(right)));
      return hn::BitCast(d, hn::Or(hn::And(bfloat16_words(floats, upper), mask),
                                   hn::ShiftRight<16>(bfloat16_words(floats, lower))));
#endif
    }
  }

 private:
  template <class D>
  HWY_INLINE hn::Vec<D> in_order(D /*d*/, hn::Vec<D> a, hn::Vec<D> b) const {
    const hn::Rebind<float, D> floats;
    return rounded<Cell>(floats, operation(floats, widened<Cell>(floats, a), widened<Cell>(floats, b)));
  }
};

}  // namespace kernlaw::impl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
