// Copying a block between any two layouts. Highway includes this once for each target.
#if defined(KERNLAW_IMPL_COPY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNLAW_IMPL_COPY_INL
#undef KERNLAW_IMPL_COPY_INL
#else
#define KERNLAW_IMPL_COPY_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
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

/// Unless `stride` is any_stride, it is the source's column stride, and the result's is 1.
template <int64_t stride>
void copy_rows(Block block, OutPanel out, InPanel source) {
  const hn::ScalableTag<float> d;
  for (int64_t row = 0; row < block.rows; ++row) {
    float* to = out.at(row, 0);
    const float* from = source.at(row, 0);
    int64_t column = 0;
    if constexpr (stride != any_stride) {
      // At stride 2 a load reads the cell after its last, which the row's last cell may not have.
      const int64_t last = block.columns - lanes(d) - (stride == 2 ? 1 : 0);
      for (; column <= last; column += lanes(d)) {
        hn::StoreU(load<stride>(d, from + column * stride), d, to + column);
      }
    }
    HWY_UNROLL(4)
    for (; column < block.columns; ++column) {
      std::memcpy(to + column * out.column_stride, from + column * source.column_stride, sizeof(float));
    }
  }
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

/// Four rows, one vector wide.
HWY_INLINE void transpose_four_rows(const OutPanel& out, const InPanel& source) {
  const TransposeTag d;
  const auto first = load_columns(source, 0);
  const auto second = load_columns(source, 1);
  const auto third = load_columns(source, 2);
  const auto fourth = load_columns(source, 3);
  const auto even_top = hn::InterleaveLower(d, first, third);
  const auto odd_top = hn::InterleaveLower(d, second, fourth);
  const auto even_bottom = hn::InterleaveUpper(d, first, third);
  const auto odd_bottom = hn::InterleaveUpper(d, second, fourth);
  hn::StoreU(hn::InterleaveLower(d, even_top, odd_top), d, out.at(0, 0));
  hn::StoreU(hn::InterleaveUpper(d, even_top, odd_top), d, out.at(1, 0));
  hn::StoreU(hn::InterleaveLower(d, even_bottom, odd_bottom), d, out.at(2, 0));
  hn::StoreU(hn::InterleaveUpper(d, even_bottom, odd_bottom), d, out.at(3, 0));
}

/// The source is contiguous down its columns, and the result along its rows.
inline void transpose(Block block, OutPanel out, InPanel source) {
  static_assert(tuning::transposed_rows % 4 == 0);
  const int64_t width = lanes(TransposeTag());
  const int64_t rows = block.rows - block.rows % 4;
  const int64_t columns = block.columns - block.columns % width;
  for (int64_t top = 0; top < rows; top += tuning::transposed_rows) {
    const int64_t bottom = std::min(top + tuning::transposed_rows, rows);
    for (int64_t column = 0; column < columns; column += width) {
      for (int64_t row = top; row < bottom; row += 4) {
        transpose_four_rows(out.from(row, column), source.from(row, column));
      }
    }
  }
  if (columns < block.columns) {
    copy_rows<any_stride>({block.columns - columns, rows}, out.from(0, columns).transposed(),
                          source.from(0, columns).transposed());
  }
  if (rows < block.rows) {
    copy_rows<any_stride>({block.rows - rows, block.columns}, out.from(rows, 0), source.from(rows, 0));
  }
}

#else
inline void transpose(Block block, OutPanel out, InPanel source) {
  copy_rows<any_stride>(block, out, source);
}
#endif

inline void copy_block(Block block, const OutPanel& out, const InPanel& source) {
  if (block.columns < tuning::short_row && block.rows > block.columns) {
    return copy_rows<any_stride>({block.columns, block.rows}, out.transposed(), source.transposed());
  }
  if (out.column_stride != 1) return copy_rows<any_stride>(block, out, source);
  switch (source.column_stride) {
    case 1:
      if (block.columns < tuning::library_copy_cells) return copy_rows<1>(block, out, source);
      for (int64_t row = 0; row < block.rows; ++row) {
        std::memcpy(out.at(row, 0), source.at(row, 0), static_cast<size_t>(block.columns) * sizeof(float));
      }
      return;
    case 0:
      return copy_rows<0>(block, out, source);
    case -1:
      return copy_rows<-1>(block, out, source);
    case 2:
      return copy_rows<2>(block, out, source);
    default:
      if (source.row_stride == 1) return transpose(block, out, source);
      return copy_rows<any_stride>(block, out, source);
  }
}

}  // namespace kernlaw::impl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
