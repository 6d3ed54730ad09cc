// Compiled once for each SIMD target.
#include "oracle/accuracy/simd/noise_loops.hpp"

#include "oracle/intervals/fast/simd/op_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oracle/accuracy/simd/noise_loops.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace kernlaw::oracle::accuracy::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<double, intervals::lane_padding>;

void perturb_values(const Perturbation how, std::span<double> values) {
  const Tag d;
  const hn::Rebind<float, Tag> floats;
  const hn::Rebind<std::uint32_t, Tag> words;
  const auto all = [&](double value) HWY_ATTR { return hn::Set(d, value); };
  const auto first = hn::Set(words, static_cast<std::uint32_t>(how.salt >> 32) | 1U);
  const auto second = hn::Set(words, static_cast<std::uint32_t>(how.salt >> 1) | 1U);
  for (std::size_t i = 0; i < values.size(); i += hn::Lanes(d)) {
    const auto given = hn::LoadU(d, &values[i]);
    const auto value = hn::IfThenZeroElse(hn::Abs(given) < all(how.least_kept), given);
    auto hash = (hn::BitCast(words, hn::DemoteTo(floats, value)) + second) * first;
    hash = hn::Xor(hash, hn::ShiftRight<16>(hash)) * hn::Set(words, 0x7feb352dU);
    hash = hn::Xor(hash, hn::ShiftRight<15>(hash)) * hn::Set(words, 0x846ca68bU);
    const auto sign = hn::PromoteTo(d, hn::CopySign(hn::Set(floats, 1), hn::BitCast(floats, hash)));
    const auto size = hn::Abs(value);
    const auto step = hn::Max(all(how.spread) * size, hn::Min(size, all(how.underflow))) + all(how.absolute);
    hn::StoreU(hn::IfThenElse(size < all(HUGE_VAL), value * all(how.kept) - sign * step, value), d,
               &values[i]);
  }
}

bool find_value_outside(std::span<const double> values, double least, double most) {
  const Tag d;
  for (std::size_t i = 0; i < values.size(); i += hn::Lanes(d)) {
    const auto size = hn::Abs(hn::LoadU(d, &values[i]));
    const auto is_outside = hn::Or(hn::And(size > hn::Zero(d), size < hn::Set(d, least)),
                                   hn::And(size > hn::Set(d, most), size < hn::Set(d, HUGE_VAL)));
    if (!hn::AllFalse(d, is_outside) &&
        static_cast<std::size_t>(hn::FindFirstTrue(d, is_outside)) < values.size() - i)
      return true;
  }
  return false;
}

}  // namespace kernlaw::oracle::accuracy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kernlaw::oracle::accuracy {

HWY_EXPORT(perturb_values);
void perturb(const Perturbation& how, std::span<double> values) {
  HWY_DYNAMIC_DISPATCH(perturb_values)(how, values);
}

HWY_EXPORT(find_value_outside);
bool has_value_outside(std::span<const double> values, double least, double most) {
  return HWY_DYNAMIC_DISPATCH(find_value_outside)(values, least, most);
}

}  // namespace kernlaw::oracle::accuracy
#endif
