// Copying a block between any two layouts, compiled once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/copy_simd.cpp"
#include <hwy/foreach_target.h>

#include "impl/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::impl::HWY_NAMESPACE {
namespace {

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
void transpose(Block block, OutPanel out, InPanel source) {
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
void transpose(Block block, OutPanel out, InPanel source) { copy_rows<any_stride>(block, out, source); }
#endif

}  // namespace

void copy_block(Block block, const OutPanel& out, const InPanel& source) {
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
