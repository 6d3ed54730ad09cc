// Compiled once for each SIMD target.
#include "oracle/intervals/fast/simd/compare.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oracle/intervals/fast/simd/compare.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace kernlaw::oracle::intervals::HWY_NAMESPACE {

ComparedCells compare(Ends exact, Ends stored, const double* answers, Index cells, const FloatFormat type,
                      double threshold) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<double, lane_padding> d;
  const auto all = [&](double value) HWY_ATTR { return hn::Set(d, value); };
  const auto is_finite = [&](auto x) HWY_ATTR { return hn::Abs(x) < all(HUGE_VAL); };
  const auto half_ulp_at = [&](auto x) HWY_ATTR {
    return hn::Clamp(hn::And(x, all(HUGE_VAL)), all(type.least_normal), all(type.largest)) *
           all(type.ulp_at_one() / 2);
  };
  ComparedCells found;
  Index finite = 0;
  Index measured = 0;
  auto squares = all(0);
  auto total_used = all(0);
  auto most_used = all(0);
  for (Index i = 0; i < cells; i += hn::Lanes(d)) {
    const auto is_cell = hn::FirstN(d, std::min<Index>(cells - i, lane_padding));
    const auto bits = [&](auto mask) HWY_ATTR {
      std::array<std::uint8_t, 8> bytes{};
      hn::StoreMaskBits(d, hn::And(mask, is_cell), bytes.data());
      return std::uint64_t{bytes[0]} << i;
    };
    const auto answer = hn::LoadU(d, answers + i);
    const auto low = hn::LoadU(d, stored.low + i);
    const auto high = hn::LoadU(d, stored.high + i);
    const auto middle = (hn::LoadU(d, exact.low + i) + hn::LoadU(d, exact.high + i)) * all(0.5);
    const auto radius = (hn::LoadU(d, exact.high + i) - hn::LoadU(d, exact.low + i)) * all(0.5);
    const auto is_inside = hn::And(low <= answer, answer <= high);
    const auto is_narrow =
        hn::Or(low == high, hn::And(all(8) * (high - low) <= hn::Abs(middle), is_finite(radius)));
    if (!hn::AllTrue(d, hn::And(is_inside, is_narrow))) {
      found.may_be_nan |= bits(hn::IsNaN(low));
      found.outside |= bits(hn::Not(hn::Or(is_inside, hn::IsNaN(low))));
      found.wide |= bits(hn::Not(hn::Or(is_narrow, hn::IsNaN(low))));
    }

    // `squares` takes each cell's least magnitude, so one wide interval cannot make the rest look sharp.
    const auto is_bounded = hn::And(is_cell, is_finite(high - low));
    const auto least = hn::IfThenElseZero(is_bounded, hn::Max(hn::Abs(middle) - radius, all(0)));
    squares = squares + least * least;
    finite += hn::CountTrue(d, is_bounded);

    const auto is_measured =
        hn::And(hn::And(hn::And(is_cell, is_inside), hn::And(is_narrow, radius > all(0))),
                hn::And(all(16) * radius <= hn::Abs(middle), is_finite(answer + radius)));
    // The answer's distance from the midpoint, less what the final rounding to its dtype explains.
    const auto error = hn::Abs(answer - middle) - half_ulp_at(answer);
    measured += hn::CountTrue(d, is_measured);
    if (!hn::AllFalse(d, error > all(0))) {
      const auto used = hn::IfThenElseZero(
          is_measured, hn::Floor(hn::Clamp(error / radius, all(0), all(1)) * all(Accuracy::whole_share)));
      total_used = total_used + used;
      most_used = hn::Max(most_used, used);
    }

    if (found.outside >> i == 0) continue;
    const auto passed = hn::IfThenElse(answer < low, low, high);
    const auto permitted =
        hn::Max(hn::IfThenElse(is_bounded, (high - low) * all(0.5), hn::Abs(passed)), half_ulp_at(passed));
    found.far_outside |= bits(hn::Not(hn::Abs(answer - passed) <= all(threshold - 1) * permitted));
  }
  found.far_outside &= threshold < HUGE_VAL ? found.outside : 0;
  found.finite = finite;
  found.accuracy.measured = measured;
  found.squares = hn::GetLane(hn::SumOfLanes(d, squares));
  found.accuracy.total_used = static_cast<Index>(hn::GetLane(hn::SumOfLanes(d, total_used)));
  found.accuracy.most_used = static_cast<Index>(hn::GetLane(hn::MaxOfLanes(d, most_used)));
  return found;
}

}  // namespace kernlaw::oracle::intervals::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kernlaw::oracle::intervals {

HWY_EXPORT(compare);
ComparedCells compare_cells(Ends exact, Ends stored, const double* answer, Index cells,
                            const FloatFormat& type, double threshold) {
  return HWY_DYNAMIC_DISPATCH(compare)(exact, stored, answer, cells, type, threshold);
}

}  // namespace kernlaw::oracle::intervals
#endif
