// What the SIMD kernels share. Highway includes this once for each target.
#if defined(KERNLAW_IMPL_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNLAW_IMPL_SIMD_INL
#undef KERNLAW_IMPL_SIMD_INL
#else
#define KERNLAW_IMPL_SIMD_INL
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "impl/simd/block.hpp"
#include "impl/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::impl::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::int64_t;

template <class D>
HWY_INLINE int64_t lanes(D d) {
  return static_cast<int64_t>(hn::Lanes(d));
}

/// The cells first[0], first[stride], first[2 * stride] and so on.
template <int64_t stride, class D>
HWY_INLINE hn::Vec<D> load(D d, const float* first) {
  if constexpr (stride == 0) {
    return hn::Set(d, *first);
  } else if constexpr (stride == -1) {
    return hn::Reverse(d, hn::LoadU(d, first - (lanes(d) - 1)));
#if HWY_TARGET != HWY_SCALAR
  } else if constexpr (stride == 2) {
    return hn::ConcatEven(d, hn::LoadU(d, first + lanes(d)), hn::LoadU(d, first));
#endif
  } else {
    return hn::LoadU(d, first);
  }
}

/// Which NaN the hardware gives depends on the order in which the compiler puts the operands.
template <class D>
HWY_INLINE hn::Vec<D> with_one_nan(D d, hn::Vec<D> value) {
  const auto nan = hn::BitCast(d, hn::Set(hn::RebindToUnsigned<D>(), 0x7fc00000U));
  return hn::IfThenElse(hn::Eq(value, value), value, nan);
}

inline constexpr int64_t line_cells = 16;
/// The vectors that a loop over a row loads before it stores any.
inline constexpr int64_t unrolled = 4;

struct Span {
  int64_t begin;
  int64_t end;
};

/// The cells of a row that fill whole cache lines. Only those may be written past the caches.
HWY_INLINE Span whole_lines(const float* row, int64_t cells) {
  const auto to_line = static_cast<int64_t>(-(reinterpret_cast<uintptr_t>(row) / sizeof(float)) % line_cells);
  const int64_t begin = std::min(to_line, cells);
  return {begin, cells - (cells - begin) % line_cells};
}

#if HWY_TARGET != HWY_SCALAR

// load_columns puts four rows of one source column in each 128 bits, the columns being four apart.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
using TransposeTag = hn::FixedTag<float, 8>;
HWY_INLINE hn::Vec<TransposeTag> load_columns(const InPanel& source, int64_t column) {
  const hn::Half<TransposeTag> half;
  return hn::Combine(TransposeTag(), hn::LoadU(half, source.at(0, column + 4)),
                     hn::LoadU(half, source.at(0, column)));
}
#else
using TransposeTag = hn::FixedTag<float, 4>;
HWY_INLINE hn::Vec<TransposeTag> load_columns(const InPanel& source, int64_t column) {
  return hn::LoadU(TransposeTag(), source.at(0, column));
}
#endif

struct FourRows {
  hn::Vec<TransposeTag> first, second, third, fourth;
};

/// The source is contiguous down its columns.
HWY_INLINE FourRows load_four_rows(const InPanel& source) {
  const TransposeTag d;
  const auto first = load_columns(source, 0);
  const auto second = load_columns(source, 1);
  const auto third = load_columns(source, 2);
  const auto fourth = load_columns(source, 3);
  const auto even_top = hn::InterleaveLower(d, first, third);
  const auto odd_top = hn::InterleaveLower(d, second, fourth);
  const auto even_bottom = hn::InterleaveUpper(d, first, third);
  const auto odd_bottom = hn::InterleaveUpper(d, second, fourth);
  return {hn::InterleaveLower(d, even_top, odd_top), hn::InterleaveUpper(d, even_top, odd_top),
          hn::InterleaveLower(d, even_bottom, odd_bottom), hn::InterleaveUpper(d, even_bottom, odd_bottom)};
}

#endif

// The entries of the table, each defined in the file of its traversal.
void copy_block(Block block, const OutPanel& out, const InPanel& source);
void spread_block(Block block, const OutPanel& out, const InPanel& source, int64_t gap);
void join_rows(int64_t rows, const OutPanel& out, std::span<const Segment> segments);
void descend_block(Block block, const OutPanel& out, const InPanel& p, const InPanel& g, float lr);
void combine_block(Arithmetic arithmetic, Block block, const OutPanel& out, const InPanel& a,
                   const InPanel& b);
void fold_block(Term term, Block block, const OutPanel& g, const TermPanels& inputs);
void fold_pair_block(Block block, const Fold& first, const Fold& second);
void multiply_block(Block block, int64_t depth, const OutPanel& out, const InPanel& x, const InPanel& y);

/// The tile's cells with contiguous rows, in `room` if they have to be copied.
inline InPanel with_contiguous_rows(Block tile, const InPanel& source, float* room) {
  if (source.column_stride == 1) return source;
  copy_block(tile, {room, tile.columns, 1}, source);
  return {room, tile.columns, 1};
}

}  // namespace kernlaw::impl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
