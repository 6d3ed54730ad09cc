// Compiled once for each SIMD target.
#include "oracle/bit_exact/judge/fast/simd/loops.hpp"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oracle/bit_exact/judge/fast/simd/loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kernlaw::oracle::fast::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr Index tile_vectors = 2;

template <class Number, bool fuses>
void add_products(const Number* left, const Number* right, Index depth, Number* tile, Index row_stride) {
  const hn::ScalableTag<Number> d;
  const Index lanes = hn::Lanes(d);
  hn::Vec<decltype(d)> sums[tile_rows * tile_vectors];
#pragma GCC unroll 12
  for (Index i = 0; i < tile_rows * tile_vectors; ++i)
    sums[i] = hn::LoadU(d, tile + i / tile_vectors * row_stride + i % tile_vectors * lanes);
  for (Index step = 0; step < depth; ++step) {
#pragma GCC unroll 12
    for (Index i = 0; i < tile_rows * tile_vectors; ++i) {
      const auto x = hn::Set(d, left[i / tile_vectors]);
      const auto y = hn::LoadU(d, right + i % tile_vectors * lanes);
      sums[i] = fuses ? hn::MulAdd(x, y, sums[i]) : hn::Add(sums[i], hn::Mul(x, y));
    }
    left += tile_rows;
    right += tile_vectors * lanes;
  }
#pragma GCC unroll 12
  for (Index i = 0; i < tile_rows * tile_vectors; ++i)
    hn::StoreU(sums[i], d, tile + i / tile_vectors * row_stride + i % tile_vectors * lanes);
}

template <class Number, bool fuses>
TileLoop<Number> tile_loop() {
  return {tile_vectors * hn::Lanes(hn::ScalableTag<Number>()), add_products<Number, fuses>};
}

template <bool fuses>
HWY_INLINE float plus_term(float sum, const Word* left, const Word* right, Index i) {
  if constexpr (fuses) return std::fma(float_of(left[i]), float_of(right[i]), sum);
  return sum + float_of(left[i]);
}

/// A run over an output's cells has a table or a stride of 0 or 1, so no other stride is handled.
template <bool fuses>
void fold_run(const Word* left, const Word* right, Run run, Word* HWY_RESTRICT sums) {
  if (run.table != nullptr) {
    for (Index i = 0; i < run.length; ++i)
      sums[run.table[i]] = word_of(plus_term<fuses>(float_of(sums[run.table[i]]), left, right, i));
  } else if (run.stride == 0) {
    float sum = float_of(*sums);
    for (Index i = 0; i < run.length; ++i) sum = plus_term<fuses>(sum, left, right, i);
    *sums = word_of(sum);
  } else {
    for (Index i = 0; i < run.length; ++i)
      sums[i] = word_of(plus_term<fuses>(float_of(sums[i]), left, right, i));
  }
}

void fold(const Word* left, const Word* right, Run run, Word* sums) {
  if (right == nullptr) {
    fold_run<false>(left, right, run, sums + run.offset);
  } else {
    fold_run<true>(left, right, run, sums + run.offset);
  }
}

/// The totals of TotalsByCell, with one cell in each SIMD lane.
template <class D>
struct LaneTotals {
  hn::Vec<D> sum;
  hn::Vec<D> magnitude;
  hn::Vec<D> count;
  hn::Vec<D> grain;
};

template <class D>
HWY_INLINE LaneTotals<D> totals_of(D d, const double* terms) {
  const hn::RebindToUnsigned<D> du;
  const auto term = hn::LoadU(d, terms);
  const auto size = hn::Abs(term);
  const auto is_zero = hn::Eq(size, hn::Zero(d));
  // The grain is what clearing the fraction's lowest set bit subtracts. A power of two is its own grain.
  const auto bits = hn::BitCast(du, size);
  const auto cleared = hn::BitCast(d, hn::And(bits, hn::Sub(bits, hn::Set(du, 1))));
  const auto infinite = hn::Set(d, HUGE_VAL);
  const auto grain = hn::IfThenElse(hn::Eq(hn::And(size, infinite), size), size, hn::Sub(size, cleared));
  return {term, size, hn::IfThenZeroElse(is_zero, hn::Set(d, 1)), hn::IfThenElse(is_zero, infinite, grain)};
}

template <class D>
HWY_INLINE LaneTotals<D> joined(const LaneTotals<D>& a, const LaneTotals<D>& b) {
  return {hn::Add(a.sum, b.sum), hn::Add(a.magnitude, b.magnitude), hn::Add(a.count, b.count),
          hn::Min(a.grain, b.grain)};
}

template <class D>
HWY_INLINE LaneTotals<D> loaded(D d, const TotalsByCell& from, Index at) {
  return {hn::LoadU(d, from.sum + at), hn::LoadU(d, from.magnitude + at), hn::LoadU(d, from.count + at),
          hn::LoadU(d, from.grain + at)};
}

template <class D>
HWY_INLINE void store(D d, const LaneTotals<D>& lanes, const TotalsByCell& to, Index at) {
  hn::StoreU(lanes.sum, d, to.sum + at);
  hn::StoreU(lanes.magnitude, d, to.magnitude + at);
  hn::StoreU(lanes.count, d, to.count + at);
  hn::StoreU(lanes.grain, d, to.grain + at);
}

void accumulate(const double* terms, Run run, TotalsByCell totals) {
  const hn::ScalableTag<double> d;
  const hn::CappedTag<double, 1> single;
  const Index lanes = hn::Lanes(d);
  Index i = 0;
  if (run.table == nullptr && run.stride == 1) {
    for (; i + lanes <= run.length; i += lanes)
      store(d, joined(loaded(d, totals, run.offset + i), totals_of(d, terms + i)), totals, run.offset + i);
  } else if (run.table == nullptr && run.length >= lanes) {
    auto partial = totals_of(d, terms);
    for (i = lanes; i + lanes <= run.length; i += lanes) partial = joined(partial, totals_of(d, terms + i));
    double buffer[4][hn::MaxLanes(d)];
    const TotalsByCell by_lane{buffer[0], buffer[1], buffer[2], buffer[3]};
    store(d, partial, by_lane, 0);
    auto total = loaded(single, totals, run.offset);
    for (Index lane = 0; lane < lanes; ++lane) total = joined(total, loaded(single, by_lane, lane));
    store(single, total, totals, run.offset);
  }
  for (; i < run.length; ++i) {
    const Index at = run.offset + (run.table != nullptr ? run.table[i] : i * run.stride);
    store(single, joined(loaded(single, totals, at), totals_of(single, terms + i)), totals, at);
  }
}

template <class D>
void round_lanes(D d, Word* words, const DType& half) {
  const hn::RebindToFloat<D> as_float;
  const auto all = [d](Word word) { return hn::Set(d, static_cast<std::int32_t>(word)); };
  auto* lanes = reinterpret_cast<std::int32_t*>(words);
  const auto word = hn::LoadU(d, lanes);
  const auto size = hn::And(word, all(~sign_bit));
  const auto step = all(half.word_step());
  // Ties go to even: up from an odd value, and not from an even one.
  const auto minus_one_if_even = hn::VecFromMask(d, hn::Eq(hn::And(size, step), hn::Zero(d)));
  const auto raised =
      hn::Add(hn::Add(hn::Min(size, all(infinity)), all(half.word_step() / 2)), minus_one_if_even);
  auto rounded = hn::And(raised, all(~(half.word_step() - 1)));
  if (half.least_normal != smallest_normal) {
    // The ulp of `pad` is the type's least subnormal, so adding and subtracting it rounds a tiny value.
    const auto pad = hn::Set(as_float, float_of(half.least) * 0x1p23F);
    const auto is_tiny = hn::Lt(size, all(half.least_normal));
    const auto tiny = hn::Sub(hn::Add(hn::BitCast(as_float, hn::IfThenElseZero(is_tiny, size)), pad), pad);
    rounded = hn::IfThenElse(is_tiny, hn::BitCast(d, tiny), rounded);
    rounded = hn::IfThenElse(hn::Gt(rounded, all(half.largest)), all(infinity), rounded);
  }
  rounded = hn::IfThenElse(hn::Gt(size, all(infinity)), size, rounded);
  hn::StoreU(hn::Or(rounded, hn::Xor(word, size)), d, lanes);
}

void round_to_half(Word* words, Index count, const DType& format) {
  const DType half = format;  // A local copy, which the stores below cannot alias.
  const hn::ScalableTag<std::int32_t> d;
  Index i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) round_lanes(d, words + i, half);
  for (; i < count; ++i) round_lanes(hn::CappedTag<std::int32_t, 1>(), words + i, half);
}

}  // namespace

const Loops* target_loops() {
  static const Loops table{tile_loop<float, false>(),
                           tile_loop<float, true>(),
                           tile_loop<double, true>(),
                           fold,
                           accumulate,
                           round_to_half};
  return &table;
}

}  // namespace kernlaw::oracle::fast::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kernlaw::oracle::fast {

HWY_EXPORT(target_loops);

const Loops& loops() { return *HWY_DYNAMIC_DISPATCH(target_loops)(); }

}  // namespace kernlaw::oracle::fast
#endif
