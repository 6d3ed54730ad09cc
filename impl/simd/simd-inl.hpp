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
HWY_INLINE hn::Vec<D> load(D d, const hn::TFromD<D>* first) {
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

/// The cells in a cache line, and in 128 bits.
template <class Cell>
inline constexpr int64_t line_cells_of = 64 / sizeof(Cell);
inline constexpr int64_t line_cells = line_cells_of<float>;
template <class Cell>
inline constexpr int64_t square_side = 16 / sizeof(Cell);

/// The vectors that a loop over a row loads before it stores any.
inline constexpr int64_t unrolled = 4;

struct Span {
  int64_t begin;
  int64_t end;
};

/// The cells of a row that fill whole cache lines. Only those may be written past the caches.
template <class Cell>
HWY_INLINE Span whole_lines(const Cell* row, int64_t cells) {
  constexpr int64_t line = line_cells_of<Cell>;
  const auto to_line = static_cast<int64_t>(-(reinterpret_cast<uintptr_t>(row) / sizeof(Cell)) % line);
  const int64_t begin = std::min(to_line, cells);
  return {begin, cells - (cells - begin) % line};
}

/// The largest tile in which a block passes through the stack.
HWY_INLINE Block tile_of(Block block) {
  const int64_t width =
      std::min(block.columns, tuning::tile_cells / std::min(block.rows, tuning::transposed_rows));
  return {tuning::tile_cells / width, width};
}

#if HWY_TARGET != HWY_SCALAR

// A transposition turns one square of cells in each 128 bits.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
inline constexpr int64_t squares = 2;
#else
inline constexpr int64_t squares = 1;
#endif
template <class Cell>
using TransposeTag = hn::FixedTag<Cell, squares * square_side<Cell>>;

/// The top of one source column for each square. The source is contiguous down its columns.
template <class D>
HWY_INLINE hn::Vec<D> load_columns(D d, const hn::TFromD<D>* first, [[maybe_unused]] int64_t column_stride) {
  if constexpr (squares == 1) {
    return hn::LoadU(d, first);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, hn::LoadU(half, first + lanes(half) * column_stride), hn::LoadU(half, first));
  }
}

/// Turns the columns of the squares into their rows. Each round exchanges one bit of the two indices.
template <class D, size_t side>
HWY_INLINE void turn(D d, hn::Vec<D> (&cells)[side]) {
  HWY_UNROLL(4)
  for (size_t bit = 1; bit < side; bit *= 2) {
    hn::Vec<D> shuffled[side];
    HWY_UNROLL(4)
    for (size_t i = 0; i < side / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveLower(d, cells[i], cells[i + side / 2]);
      shuffled[2 * i + 1] = hn::InterleaveUpper(d, cells[i], cells[i + side / 2]);
    }
    HWY_UNROLL(8)
    for (size_t i = 0; i < side; ++i) cells[i] = shuffled[i];
  }
}

#endif

// The entries of the table, each defined in the file of its traversal.
void convert_block(Block block, const AnyOutPanel& out, const AnyInPanel& source);
void spread_block(Block block, const AnyOutPanel& out, const AnyInPanel& source, int64_t gap);
void join_rows(int64_t rows, const AnyOutPanel& out, std::span<const Segment> segments);
void descend_block(Block block, const AnyOutPanel& out, const AnyInPanel& p, const AnyInPanel& g, float lr);
void combine_block(Arithmetic arithmetic, Block block, const AnyOutPanel& out, const AnyInPanel& a,
                   const AnyInPanel& b);
void divide_block(Block block, const AnyOutPanel& out, const AnyInPanel& a, float divisor);
void fold_block(Term term, Block block, const AnyOutPanel& g, const AnyTermPanels& inputs);
void fold_pair_block(Block block, const Fold& first, const Fold& second);
void multiply_block(Block block, int64_t depth, const AnyOutPanel& out, const AnyInPanel& x,
                    const AnyInPanel& y, const ProductTiling& tiling);

/// Keeps every bit.
void copy_block(Block block, const OutPanel& out, const InPanel& source);
void copy_block(Block block, const Panel<HalfBits>& out, const Panel<const HalfBits>& source);

}  // namespace kernlaw::impl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
