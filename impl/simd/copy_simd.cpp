// Copying a block between any two layouts, compiled once for each SIMD target.
//
// A cell is a float or HalfBits, and nothing here looks at its value.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/simd/copy_simd.cpp"
#include <hwy/foreach_target.h>

#include <bit>

#include "impl/simd/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::impl::HWY_NAMESPACE {
namespace {

template <class Cell>
void copy_cells(Block block, Panel<Cell> out, Panel<const Cell> source) {
  for (int64_t row = 0; row < block.rows; ++row) {
    Cell* to = out.at(row, 0);
    const Cell* from = source.at(row, 0);
    HWY_UNROLL(4)
    for (int64_t column = 0; column < block.columns; ++column) {
      std::memcpy(to + column * out.column_stride, from + column * source.column_stride, sizeof(Cell));
    }
  }
}

/// At stride 2 a load reads the cell after its last, which a row's last cell may not have.
template <int64_t stride>
constexpr int64_t unloadable = stride == 2 ? 1 : 0;

/// A row's last vector overlaps the one before it, so there must be room for one.
template <int64_t stride, class D, class Cell>
HWY_INLINE void copy_vectors(D d, Block block, Panel<Cell> out, Panel<const Cell> source) {
  const int64_t last = block.columns - unloadable<stride> - lanes(d);
  for (int64_t row = 0; row < block.rows; ++row) {
    Cell* to = out.at(row, 0);
    const Cell* from = source.at(row, 0);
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
      std::memcpy(to + block.columns - 1, from + (block.columns - 1) * stride, sizeof(Cell));
    }
  }
}

template <int64_t stride, class Cell>
HWY_INLINE void copy_cached(Block block, const Panel<Cell>& out, const Panel<const Cell>& source) {
  const hn::ScalableTag<Cell> wide;
  const hn::CappedTag<Cell, square_side<Cell>> narrow;
  const int64_t loadable = block.columns - unloadable<stride>;
  if (loadable >= lanes(wide)) return copy_vectors<stride>(wide, block, out, source);
  if (loadable >= lanes(narrow)) return copy_vectors<stride>(narrow, block, out, source);
  if (block.columns > 0) copy_cells(block, out, source);
}

/// `stride` is the source's column stride, and the result's is 1.
template <int64_t stride, class Cell>
void copy_uncached(Block block, Panel<Cell> out, Panel<const Cell> source) {
  const hn::ScalableTag<Cell> d;
  for (int64_t row = 0; row < block.rows; ++row) {
    Cell* to = out.at(row, 0);
    const Cell* from = source.at(row, 0);
    const auto [begin, end] = whole_lines(to, block.columns - unloadable<stride>);
    copy_cached<stride>({1, begin}, out.from(row, 0), source.from(row, 0));
    for (int64_t i = begin; i < end; i += lanes(d)) hn::Stream(load<stride>(d, from + i * stride), d, to + i);
    copy_cached<stride>({1, block.columns - end}, out.from(row, end), source.from(row, end));
  }
  hwy::FlushStream();
}

template <int64_t stride, class Cell>
HWY_INLINE void copy_rows(Block block, const Panel<Cell>& out, const Panel<const Cell>& source) {
  return out.uncached ? copy_uncached<stride>(block, out, source) : copy_cached<stride>(block, out, source);
}

#if HWY_TARGET != HWY_SCALAR

/// The rows of a square, one vector wide.
template <class Cell>
HWY_INLINE void transpose_squares(const Panel<Cell>& out, const Panel<const Cell>& source) {
  const TransposeTag<Cell> d;
  constexpr int64_t side = square_side<Cell>;
  hn::Vec<TransposeTag<Cell>> cells[side];
  HWY_UNROLL(8)
  for (int64_t i = 0; i < side; ++i) cells[i] = load_columns(d, source.at(0, i), source.column_stride);
  turn(d, cells);
  HWY_UNROLL(8)
  for (int64_t i = 0; i < side; ++i) hn::StoreU(cells[i], d, out.at(i, 0));
}

/// The source is contiguous down its columns, and the result along its rows.
template <class Cell>
void transpose(Block block, Panel<Cell> out, Panel<const Cell> source) {
  constexpr int64_t side = square_side<Cell>;
  constexpr int64_t band = tuning::transposed_rows * sizeof(float) / sizeof(Cell);
  static_assert(band % side == 0);
  const int64_t width = lanes(TransposeTag<Cell>());
  const int64_t rows = block.rows - block.rows % side;
  const int64_t columns = block.columns - block.columns % width;
  for (int64_t top = 0; top < rows; top += band) {
    const int64_t bottom = std::min(top + band, rows);
    for (int64_t column = 0; column < columns; column += width) {
      for (int64_t row = top; row < bottom; row += side) {
        transpose_squares(out.from(row, column), source.from(row, column));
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

/// Each cell stands in the first or the second half of a lane of twice its width, beside a zero.
template <class Cell>
HWY_INLINE hn::Vec<hn::ScalableTag<Cell>> load_spread(const Cell* from, bool second) {
  const hn::ScalableTag<hwy::UnsignedFromSize<2 * sizeof(Cell)>> pairs;
  const hn::Rebind<Cell, decltype(pairs)> cells;
  const auto words = hn::BitCast(hn::RebindToUnsigned<decltype(cells)>(), hn::LoadU(cells, from));
  const int shift = second == (std::endian::native == std::endian::little) ? 8 * sizeof(Cell) : 0;
  return hn::BitCast(hn::ScalableTag<Cell>(), hn::ShiftLeftSame(hn::PromoteTo(pairs, words), shift));
}

/// Gives the cells that it has spread.
template <class Cell>
Span spread_row(Cell* to, const Cell* from, int64_t count, bool uncached) {
  const hn::ScalableTag<Cell> d;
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
template <class Cell>
void spread_rows(Block block, Panel<Cell> out, Panel<const Cell> source) {
  for (int64_t row = 0; row < block.rows; ++row) {
    const Span done = spread_row(out.at(row, 0), source.at(row, 0), block.columns, out.uncached);
    for (const Span rest : {Span{0, done.begin}, Span{done.end, block.columns}}) {
      for (int64_t i = rest.begin; i < rest.end; ++i) {
        std::memcpy(out.at(row, i), source.at(row, i), sizeof(Cell));
        out.at(row, i)[1] = 0;
      }
    }
  }
  if (out.uncached) hwy::FlushStream();
}

#else
template <class Cell>
void transpose(Block block, Panel<Cell> out, Panel<const Cell> source) {
  copy_cells(block, out, source);
}
#endif

/// Memory is read and written in long runs only. The turning is done on the stack.
template <class Cell>
HWY_NOINLINE void transpose_uncached(Block block, const Panel<Cell>& out, const Panel<const Cell>& source) {
  constexpr int64_t side = tuning::staged_side;
  constexpr int64_t line = line_cells_of<Cell>;
  // The padding keeps the cells of a column in different sets of the cache.
  constexpr int64_t pitch = side + line;
  HWY_ALIGN Cell room[side * pitch];
  const Panel<Cell> staged{room, pitch, 1};
  for (int64_t row = 0; row < block.rows; row += side) {
    for (int64_t column = 0; column < block.columns; column += side) {
      const Block tile{std::min(side, block.rows - row), std::min(side, block.columns - column)};
      for (int64_t left = 0; left < tile.columns; left += line) {
        transpose({tile.rows, std::min(line, tile.columns - left)}, staged.from(0, left),
                  source.from(row, column + left));
      }
      copy_uncached<1>(tile, out.from(row, column), staged.read_only());
    }
  }
}

template <class Cell>
HWY_INLINE void copy_panel(Block block, const Panel<Cell>& out, const Panel<const Cell>& source) {
  if (block.columns < tuning::short_row && block.rows > block.columns) {
    return copy_cells({block.columns, block.rows}, out.transposed(), source.transposed());
  }
  if (out.column_stride != 1) return copy_cells(block, out, source);
  switch (source.column_stride) {
    case 1:
      if (out.uncached || block.columns < tuning::library_copy_cells) return copy_rows<1>(block, out, source);
      for (int64_t row = 0; row < block.rows; ++row) {
        std::memcpy(out.at(row, 0), source.at(row, 0), static_cast<size_t>(block.columns) * sizeof(Cell));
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

template <class Cell>
void join_segments(int64_t rows, const Panel<Cell>& out, std::span<const Segment> segments) {
  for (int64_t row = 0; row < rows; ++row) {
    int64_t column = 0;
    for (const auto& [columns, cells] : segments) {
      const Panel<const Cell> source = cells.template as<Cell>();
      const Panel<Cell> to{out.at(row, column), 0, 1};
      if (source.column_stride == 1) {
        copy_cached<1>({1, columns}, to, source.from(row, 0));
      } else {
        copy_cached<0>({1, columns}, to, source.from(row, 0));
      }
      column += columns;
    }
  }
}

template <class Cell>
void spread_panel(Block block, const Panel<Cell>& out, const Panel<const Cell>& source, int64_t gap) {
#if HWY_TARGET != HWY_SCALAR
  if (gap == 1 && out.column_stride == 2 && source.column_stride == 1) return spread_rows(block, out, source);
#endif
  static constexpr Cell zero = 0;
  const Panel<Cell> gaps{out.data + gap, out.row_stride, out.column_stride};
  const int64_t height = std::max<int64_t>(1, tuning::spread_cells / block.columns);
  for (int64_t row = 0; row < block.rows; row += height) {
    const Block band{std::min(height, block.rows - row), block.columns};
    copy_block(band, out.from(row, 0).with_uncached(out.uncached), source.from(row, 0));
    copy_block(band, gaps.from(row, 0).with_uncached(out.uncached), {&zero, 0, 0});
  }
}

}  // namespace

void copy_block(Block block, const OutPanel& out, const InPanel& source) { copy_panel(block, out, source); }

void copy_block(Block block, const Panel<HalfBits>& out, const Panel<const HalfBits>& source) {
  copy_panel(block, out, source);
}

void join_rows(int64_t rows, const AnyOutPanel& out, std::span<const Segment> segments) {
  if (out.data.is_16_bit()) return join_segments(rows, out.as<HalfBits>(), segments);
  join_segments(rows, out.as<float>(), segments);
}

void spread_block(Block block, const AnyOutPanel& out, const AnyInPanel& source, int64_t gap) {
  if (out.data.is_16_bit()) return spread_panel(block, out.as<HalfBits>(), source.as<HalfBits>(), gap);
  spread_panel(block, out.as<float>(), source.as<float>(), gap);
}

}  // namespace kernlaw::impl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
