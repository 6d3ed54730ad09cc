// Copying a block between any two layouts, compiled once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/simd/copy_simd.cpp"
#include <hwy/foreach_target.h>

#include <bit>

#include "impl/simd/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::impl::HWY_NAMESPACE {
namespace {

void copy_cells(Block block, OutPanel out, InPanel source) {
  for (int64_t row = 0; row < block.rows; ++row) {
    float* to = out.at(row, 0);
    const float* from = source.at(row, 0);
    HWY_UNROLL(4)
    for (int64_t column = 0; column < block.columns; ++column) {
      std::memcpy(to + column * out.column_stride, from + column * source.column_stride, sizeof(float));
    }
  }
}

/// At stride 2 a load reads the cell after its last, which a row's last cell may not have.
template <int64_t stride>
constexpr int64_t unloadable = stride == 2 ? 1 : 0;

/// A row's last vector overlaps the one before it, so there must be room for one.
template <int64_t stride, class D>
HWY_INLINE void copy_vectors(D d, Block block, OutPanel out, InPanel source) {
  const int64_t last = block.columns - unloadable<stride> - lanes(d);
  for (int64_t row = 0; row < block.rows; ++row) {
    float* to = out.at(row, 0);
    const float* from = source.at(row, 0);
    int64_t i = 0;
    for (; i + (unrolled - 1) * lanes(d) < last; i += unrolled * lanes(d)) {
      hn::Vec<D> cells[unrolled];
      HWY_UNROLL(4)
      for (int64_t k = 0; k < unrolled; ++k) cells[k] = load<stride>(d, from + (i + k * lanes(d)) * stride);
      HWY_UNROLL(4)
      for (int64_t k = 0; k < unrolled; ++k) hn::StoreU(cells[k], d, to + i + k * lanes(d));
    }
    for (; i < last; i += lanes(d)) hn::StoreU(load<stride>(d, from + i * stride), d, to + i);
    hn::StoreU(load<stride>(d, from + last * stride), d, to + last);
    if constexpr (unloadable<stride> != 0) {
      std::memcpy(to + block.columns - 1, from + (block.columns - 1) * stride, sizeof(float));
    }
  }
}

template <int64_t stride>
HWY_INLINE void copy_cached(Block block, const OutPanel& out, const InPanel& source) {
  const hn::ScalableTag<float> wide;
  const hn::CappedTag<float, 4> narrow;
  const int64_t loadable = block.columns - unloadable<stride>;
  if (loadable >= lanes(wide)) return copy_vectors<stride>(wide, block, out, source);
  if (loadable >= lanes(narrow)) return copy_vectors<stride>(narrow, block, out, source);
  if (block.columns > 0) copy_cells(block, out, source);
}

/// `stride` is the source's column stride, and the result's is 1.
template <int64_t stride>
void copy_uncached(Block block, OutPanel out, InPanel source) {
  const hn::ScalableTag<float> d;
  for (int64_t row = 0; row < block.rows; ++row) {
    float* to = out.at(row, 0);
    const float* from = source.at(row, 0);
    const auto [begin, end] = whole_lines(to, block.columns - unloadable<stride>);
    copy_cached<stride>({1, begin}, out.from(row, 0), source.from(row, 0));
    for (int64_t i = begin; i < end; i += lanes(d)) hn::Stream(load<stride>(d, from + i * stride), d, to + i);
    copy_cached<stride>({1, block.columns - end}, out.from(row, end), source.from(row, end));
  }
  hwy::FlushStream();
}

template <int64_t stride>
HWY_INLINE void copy_rows(Block block, const OutPanel& out, const InPanel& source) {
  return out.uncached ? copy_uncached<stride>(block, out, source) : copy_cached<stride>(block, out, source);
}

#if HWY_TARGET != HWY_SCALAR

/// Four rows, one vector wide.
HWY_INLINE void transpose_four_rows(const OutPanel& out, const InPanel& source) {
  const FourRows rows = load_four_rows(source);
  hn::StoreU(rows.first, TransposeTag(), out.at(0, 0));
  hn::StoreU(rows.second, TransposeTag(), out.at(1, 0));
  hn::StoreU(rows.third, TransposeTag(), out.at(2, 0));
  hn::StoreU(rows.fourth, TransposeTag(), out.at(3, 0));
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
    copy_cells({block.columns - columns, rows}, out.from(0, columns).transposed(),
               source.from(0, columns).transposed());
  }
  if (rows < block.rows) {
    copy_cells({block.rows - rows, block.columns}, out.from(rows, 0), source.from(rows, 0));
  }
}

/// Each word stands in the first or the second half of a 64-bit lane, beside a zero.
HWY_INLINE hn::Vec<hn::ScalableTag<float>> load_spread(const float* from, bool second) {
  const hn::ScalableTag<uint64_t> pairs;
  const hn::Rebind<float, decltype(pairs)> cells;
  const auto words = hn::BitCast(hn::RebindToUnsigned<decltype(cells)>(), hn::LoadU(cells, from));
  const int shift = second == (std::endian::native == std::endian::little) ? 32 : 0;
  return hn::BitCast(hn::ScalableTag<float>(), hn::ShiftLeftSame(hn::PromoteTo(pairs, words), shift));
}

/// Gives the cells that it has spread.
Span spread_row(float* to, const float* from, int64_t count, bool uncached) {
  const hn::ScalableTag<float> d;
  const int64_t half = lanes(d) / 2;
  if (!uncached) {
    const int64_t end = count - count % half;
    for (int64_t i = 0; i < end; i += half) hn::StoreU(load_spread(from + i, false), d, to + 2 * i);
    return {0, end};
  }
  const auto [begin, end] = whole_lines(to, 2 * count);
  // Lines that begin with a zero end with a cell, whose own zero is in the next line.
  const bool odd = begin % 2 == 1;
  for (int64_t i = begin, cell = (begin + 1) / 2; i < end; i += lanes(d), cell += half)
    hn::Stream(load_spread(from + cell, odd), d, to + i);
  if (odd) to[end] = 0;
  return {(begin + 1) / 2, (end + 1) / 2};
}

/// The source's rows are contiguous, and so are the result's with their zeros.
void spread_rows(Block block, OutPanel out, InPanel source) {
  for (int64_t row = 0; row < block.rows; ++row) {
    const Span done = spread_row(out.at(row, 0), source.at(row, 0), block.columns, out.uncached);
    for (const Span rest : {Span{0, done.begin}, Span{done.end, block.columns}}) {
      for (int64_t i = rest.begin; i < rest.end; ++i) {
        std::memcpy(out.at(row, i), source.at(row, i), sizeof(float));
        out.at(row, i)[1] = 0;
      }
    }
  }
  if (out.uncached) hwy::FlushStream();
}

#else
void transpose(Block block, OutPanel out, InPanel source) { copy_cells(block, out, source); }
#endif

/// Memory is read and written in long runs only. The turning is done on the stack.
HWY_NOINLINE void transpose_uncached(Block block, const OutPanel& out, const InPanel& source) {
  constexpr int64_t side = tuning::staged_side;
  // The padding keeps the cells of a column in different sets of the cache.
  constexpr int64_t pitch = side + line_cells;
  HWY_ALIGN float room[side * pitch];
  const OutPanel staged{room, pitch, 1};
  for (int64_t row = 0; row < block.rows; row += side) {
    for (int64_t column = 0; column < block.columns; column += side) {
      const Block tile{std::min(side, block.rows - row), std::min(side, block.columns - column)};
      for (int64_t left = 0; left < tile.columns; left += line_cells) {
        transpose({tile.rows, std::min(line_cells, tile.columns - left)}, staged.from(0, left),
                  source.from(row, column + left));
      }
      copy_uncached<1>(tile, out.from(row, column), staged.read_only());
    }
  }
}

}  // namespace

void copy_block(Block block, const OutPanel& out, const InPanel& source) {
  if (block.columns < tuning::short_row && block.rows > block.columns) {
    return copy_cells({block.columns, block.rows}, out.transposed(), source.transposed());
  }
  if (out.column_stride != 1) return copy_cells(block, out, source);
  switch (source.column_stride) {
    case 1:
      if (out.uncached || block.columns < tuning::library_copy_cells) return copy_rows<1>(block, out, source);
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
      if (source.row_stride != 1) return copy_cells(block, out, source);
      return out.uncached ? transpose_uncached(block, out, source) : transpose(block, out, source);
  }
}

void join_rows(int64_t rows, const OutPanel& out, std::span<const Segment> segments) {
  for (int64_t row = 0; row < rows; ++row) {
    int64_t column = 0;
    for (const auto& [columns, source] : segments) {
      const OutPanel to{out.at(row, column), 0, 1};
      if (source.column_stride == 1) {
        copy_cached<1>({1, columns}, to, source.from(row, 0));
      } else {
        copy_cached<0>({1, columns}, to, source.from(row, 0));
      }
      column += columns;
    }
  }
}

void spread_block(Block block, const OutPanel& out, const InPanel& source, int64_t gap) {
#if HWY_TARGET != HWY_SCALAR
  if (gap == 1 && out.column_stride == 2 && source.column_stride == 1) return spread_rows(block, out, source);
#endif
  static constexpr float zero = 0;
  const OutPanel gaps{out.data + gap, out.row_stride, out.column_stride};
  const int64_t height = std::max<int64_t>(1, tuning::spread_cells / block.columns);
  for (int64_t row = 0; row < block.rows; row += height) {
    const Block band{std::min(height, block.rows - row), block.columns};
    copy_block(band, out.from(row, 0).with_uncached(out.uncached), source.from(row, 0));
    copy_block(band, gaps.from(row, 0).with_uncached(out.uncached), {&zero, 0, 0});
  }
}

}  // namespace kernlaw::impl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
