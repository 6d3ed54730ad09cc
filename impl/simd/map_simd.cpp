// Cell-by-cell arithmetic on a block, compiled once for each SIMD target.
//
// An operation is an object with a call operator (tag, a, b) on vectors. It is compiled only for rows of
// stride 1, and in float32 for those of stride 0. Other operands pass through copy_block, so a new operation
// costs little compile time. A cell is a float or HalfBits, whose type only the operation knows.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/simd/map_simd.cpp"
#include <hwy/foreach_target.h>

#include "impl/simd/half-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::impl::HWY_NAMESPACE {
namespace {

/// Rounding to a 16-bit type has seen to its NaNs already.
template <class D>
HWY_INLINE hn::Vec<D> finished([[maybe_unused]] D d, hn::Vec<D> cells) {
  if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
    return with_one_nan(d, cells);
  } else {
    return cells;
  }
}

template <int64_t a_stride, int64_t b_stride, class D, class Cell, class Operation>
HWY_INLINE void map_vector(D d, const Operation& operation, Cell* out, const Cell* a, const Cell* b) {
  hn::StoreU(finished(d, operation(d, load<a_stride>(d, a), load<b_stride>(d, b))), d, out);
}

/// Any strides.
template <class Cell, class Operation>
void map_cells(Block block, Panel<Cell> out, Panel<const Cell> a, Panel<const Cell> b, Operation operation) {
  const hn::CappedTag<Cell, 1> single;
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t column = 0; column < block.columns; ++column) {
      map_vector<1, 1>(single, operation, out.at(row, column), a.at(row, column), b.at(row, column));
    }
  }
}

/// `unrolled` vectors.
template <int64_t a_stride, int64_t b_stride, class Cell, class Operation>
HWY_INLINE void map_vectors(const Operation& operation, Cell* out, const Cell* a, const Cell* b) {
  const hn::ScalableTag<Cell> d;
  hn::Vec<decltype(d)> cells[unrolled];
  HWY_UNROLL(4)
  for (int64_t k = 0, i = 0; k < unrolled; ++k, i += lanes(d))
    cells[k] = operation(d, load<a_stride>(d, a + i * a_stride), load<b_stride>(d, b + i * b_stride));
  HWY_UNROLL(4)
  for (int64_t k = 0; k < unrolled; ++k) hn::StoreU(finished(d, cells[k]), d, out + k * lanes(d));
}

template <int64_t a_stride, int64_t b_stride, class Cell, class Operation>
void map_cached(Block block, Panel<Cell> out, Panel<const Cell> a, Panel<const Cell> b, Operation operation) {
  const hn::ScalableTag<Cell> d;
  const hn::CappedTag<Cell, 1> single;
  const int64_t step = unrolled * lanes(d);
  // Memory delivers two streams faster than one, and a cache does not.
  const int64_t streams = out.uncached ? 2 : 1;
  const int64_t length = block.columns / (streams * step) * step;
  for (int64_t row = 0; row < block.rows; ++row) {
    Cell* to = out.at(row, 0);
    const Cell* left = a.at(row, 0);
    const Cell* right = b.at(row, 0);
    for (int64_t first = 0; first < length; first += step) {
      for (int64_t i = first; i < streams * length; i += length)
        map_vectors<a_stride, b_stride>(operation, to + i, left + i * a_stride, right + i * b_stride);
    }
    int64_t i = streams * length;
    for (; i + lanes(d) <= block.columns; i += lanes(d)) {
      map_vector<a_stride, b_stride>(d, operation, to + i, left + i * a_stride, right + i * b_stride);
    }
    for (; i < block.columns; ++i) {
      map_vector<1, 1>(single, operation, to + i, left + i * a_stride, right + i * b_stride);
    }
  }
}

template <int64_t a_stride, int64_t b_stride, class Cell, class Operation>
void map_rows(Block block, Panel<Cell> out, Panel<const Cell> a, Panel<const Cell> b, Operation operation) {
  if (!out.uncached || out.data == a.data || out.data == b.data)
    return map_cached<a_stride, b_stride>(block, out, a, b, operation);
  const hn::ScalableTag<Cell> d;
  for (int64_t row = 0; row < block.rows; ++row) {
    Cell* to = out.at(row, 0);
    const Cell* left = a.at(row, 0);
    const Cell* right = b.at(row, 0);
    const auto [begin, end] = whole_lines(to, block.columns);
    map_cells({1, begin}, out.from(row, 0), a.from(row, 0), b.from(row, 0), operation);
    for (int64_t i = begin; i < end; i += lanes(d)) {
      const auto cells =
          operation(d, load<a_stride>(d, left + i * a_stride), load<b_stride>(d, right + i * b_stride));
      hn::Stream(finished(d, cells), d, to + i);
    }
    map_cells({1, block.columns - end}, out.from(row, end), a.from(row, end), b.from(row, end), operation);
  }
  hwy::FlushStream();
}

/// False, with nothing done, if the strides are not ones that map_rows is compiled for.
template <class Cell, class Operation>
bool map_directly(Block block, const Panel<Cell>& out, const Panel<const Cell>& a, const Panel<const Cell>& b,
                  Operation operation) {
  if (out.column_stride != 1) return false;
  if (a.column_stride == 1 && b.column_stride == 1) {
    map_rows<1, 1>(block, out, a, b, operation);
    return true;
  }
  if constexpr (std::is_same_v<Cell, float>) {
    if (a.column_stride == 1 && b.column_stride == 0) {
      map_rows<1, 0>(block, out, a, b, operation);
      return true;
    }
    if (a.column_stride == 0 && b.column_stride == 1) {
      map_rows<0, 1>(block, out, a, b, operation);
      return true;
    }
  }
  return false;
}

/// The tile's cells with contiguous rows, in `room` if they have to be copied.
template <class Cell>
Panel<const Cell> with_contiguous_rows(Block tile, const Panel<const Cell>& source, Cell* room) {
  if (source.column_stride == 1) return source;
  copy_block(tile, {room, tile.columns, 1}, source);
  return {room, tile.columns, 1};
}

template <class Cell, class Operation>
void map_tile(Block tile, const Panel<Cell>& out, const Panel<const Cell>& a, const Panel<const Cell>& b,
              Operation operation) {
  HWY_ALIGN Cell a_room[tuning::tile_cells];
  HWY_ALIGN Cell b_room[tuning::tile_cells];
  const Panel<const Cell> left = with_contiguous_rows(tile, a, a_room);
  const Panel<const Cell> right = with_contiguous_rows(tile, b, b_room);
  if (out.column_stride == 1) return map_rows<1, 1>(tile, out, left, right, operation);
  const Panel<Cell> aside{a_room, tile.columns, 1};
  map_rows<1, 1>(tile, aside, left, right, operation);
  copy_block(tile, out, aside.read_only());
}

template <class Cell, class Operation>
void map_block(Block block, const Panel<Cell>& out, const Panel<const Cell>& a, const Panel<const Cell>& b,
               Operation operation) {
  if (block.rows * block.columns < tuning::vector_cells) return map_cells(block, out, a, b, operation);
  if (block.columns < tuning::short_row) {
    return map_cells({block.columns, block.rows}, out.transposed(), a.transposed(), b.transposed(),
                     operation);
  }
  if (map_directly(block, out, a, b, operation)) return;
  const auto [height, width] = tile_of(block);
  for (int64_t row = 0; row < block.rows; row += height) {
    for (int64_t column = 0; column < block.columns; column += width) {
      map_tile({std::min(height, block.rows - row), std::min(width, block.columns - column)},
               out.from(row, column), a.from(row, column), b.from(row, column), operation);
    }
  }
}

template <class Operation>
void map_halves(Block block, const AnyOutPanel& out, const AnyInPanel& a, const AnyInPanel& b,
                Operation operation) {
  const auto to = out.as<HalfBits>();
  const auto left = a.as<HalfBits>();
  const auto right = b.as<HalfBits>();
  if (out.data.element == Element::bfloat16)
    return map_block(block, to, left, right, InFloat32<BFloat16, Operation>{operation});
  map_block(block, to, left, right, InFloat32<Float16, Operation>{operation});
}

template <class Operation>
void map_any(Block block, const AnyOutPanel& out, const AnyInPanel& a, const AnyInPanel& b,
             Operation operation) {
  if (out.data.is_16_bit()) return map_halves(block, out, a, b, operation);
  map_block(block, out.as<float>(), a.as<float>(), b.as<float>(), operation);
}

/// The divisor is a float32, which no 16-bit operand could hold.
struct DivideBy {
  float divisor;

  template <class D>
  HWY_INLINE hn::Vec<D> operator()(D d, hn::Vec<D> a, hn::Vec<D> /*unused*/) const {
    return hn::Div(a, hn::Set(d, divisor));
  }
};

struct Descend {
  float lr;

  template <class D>
  HWY_INLINE hn::Vec<D> operator()(D d, hn::Vec<D> p, hn::Vec<D> g) const {
    return hn::Sub(p, hn::Mul(hn::Set(d, lr), g));
  }
};

template <Arithmetic arithmetic>
struct Combine {
  template <class D>
  HWY_INLINE hn::Vec<D> operator()(D /*d*/, hn::Vec<D> a, hn::Vec<D> b) const {
    if constexpr (arithmetic == Arithmetic::add) return hn::Add(a, b);
    if constexpr (arithmetic == Arithmetic::sub) return hn::Sub(a, b);
    if constexpr (arithmetic == Arithmetic::mul) return hn::Mul(a, b);
    return hn::Div(a, b);
  }
};

}  // namespace

void descend_block(Block block, const AnyOutPanel& out, const AnyInPanel& p, const AnyInPanel& g, float lr) {
  map_any(block, out, p, g, Descend{lr});
}

void combine_block(Arithmetic arithmetic, Block block, const AnyOutPanel& out, const AnyInPanel& a,
                   const AnyInPanel& b) {
  switch (arithmetic) {
    case Arithmetic::add:
      return map_any(block, out, a, b, Combine<Arithmetic::add>{});
    case Arithmetic::sub:
      return map_any(block, out, a, b, Combine<Arithmetic::sub>{});
    case Arithmetic::mul:
      return map_any(block, out, a, b, Combine<Arithmetic::mul>{});
    case Arithmetic::div:
      return map_any(block, out, a, b, Combine<Arithmetic::div>{});
  }
}

void divide_block(Block block, const AnyOutPanel& out, const AnyInPanel& a, float divisor) {
  if (out.data.is_16_bit()) return map_halves(block, out, a, a, DivideBy{divisor});
  combine_block(Arithmetic::div, block, out, a, {&divisor, 0, 0});
}

}  // namespace kernlaw::impl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
