// What the SIMD kernels share. Highway includes this once for each target.
#if defined(KERNLAW_IMPL_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNLAW_IMPL_SIMD_INL
#undef KERNLAW_IMPL_SIMD_INL
#else
#define KERNLAW_IMPL_SIMD_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "impl/block.hpp"
#include "impl/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::impl::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::int64_t;

template <class D>
HWY_INLINE int64_t lanes(D d) {
  return static_cast<int64_t>(hn::Lanes(d));
}

/// A row's stride that is known only at run time.
inline constexpr int64_t any_stride = INT64_MAX;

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

// The entries of the table, each defined in the file of its traversal.
void copy_block(Block block, const OutPanel& out, const InPanel& source);
void descend_block(Block block, const OutPanel& out, const InPanel& p, const InPanel& g, float lr);
void combine_block(Arithmetic arithmetic, Block block, const OutPanel& out, const InPanel& a,
                   const InPanel& b);
void fold_block(Term term, Block block, const OutPanel& g, const TermPanels& inputs);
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
