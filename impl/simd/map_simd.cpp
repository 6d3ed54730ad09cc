// Cell-by-cell arithmetic on a block, compiled once for each SIMD target.
//
// An operation is an object with a call operator (tag, a, b) on vectors. It is compiled only for rows of
// stride 1 or 0. Other operands pass through copy_block, so a new operation costs little compile time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/simd/map_simd.cpp"
#include <hwy/foreach_target.h>

#include "impl/simd/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::impl::HWY_NAMESPACE {
namespace {

template <int64_t a_stride, int64_t b_stride, class D, class Operation>
HWY_INLINE void map_vector(D d, const Operation& operation, float* out, const float* a, const float* b) {
  hn::StoreU(with_one_nan(d, operation(d, load<a_stride>(d, a), load<b_stride>(d, b))), d, out);
}

/// Any strides.
template <class Operation>
void map_cells(Block block, OutPanel out, InPanel a, InPanel b, Operation operation) {
  const hn::CappedTag<float, 1> single;
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t column = 0; column < block.columns; ++column) {
      map_vector<1, 1>(single, operation, out.at(row, column), a.at(row, column), b.at(row, column));
    }
  }
}

/// `unrolled` vectors.
template <int64_t a_stride, int64_t b_stride, class Operation>
HWY_INLINE void map_vectors(const Operation& operation, float* out, const float* a, const float* b) {
  const hn::ScalableTag<float> d;
  hn::Vec<decltype(d)> cells[unrolled];
  HWY_UNROLL(4)
  for (int64_t k = 0, i = 0; k < unrolled; ++k, i += lanes(d))
    cells[k] = operation(d, load<a_stride>(d, a + i * a_stride), load<b_stride>(d, b + i * b_stride));
  HWY_UNROLL(4)
  for (int64_t k = 0; k < unrolled; ++k) hn::StoreU(with_one_nan(d, cells[k]), d, out + k * lanes(d));
}

template <int64_t a_stride, int64_t b_stride, class Operation>
void map_cached(Block block, OutPanel out, InPanel a, InPanel b, Operation operation) {
  const hn::ScalableTag<float> d;
  const hn::CappedTag<float, 1> single;
  const int64_t step = unrolled * lanes(d);
  // Memory delivers two streams faster than one, and a cache does not.
  const int64_t streams = out.uncached ? 2 : 1;
  const int64_t length = block.columns / (streams * step) * step;
  for (int64_t row = 0; row < block.rows; ++row) {
    float* to = out.at(row, 0);
    const float* left = a.at(row, 0);
    const float* right = b.at(row, 0);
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

template <int64_t a_stride, int64_t b_stride, class Operation>
void map_rows(Block block, OutPanel out, InPanel a, InPanel b, Operation operation) {
  if (!out.uncached || out.data == a.data || out.data == b.data)
    return map_cached<a_stride, b_stride>(block, out, a, b, operation);
  const hn::ScalableTag<float> d;
  for (int64_t row = 0; row < block.rows; ++row) {
    float* to = out.at(row, 0);
    const float* left = a.at(row, 0);
    const float* right = b.at(row, 0);
    const auto [begin, end] = whole_lines(to, block.columns);
    map_cells({1, begin}, out.from(row, 0), a.from(row, 0), b.from(row, 0), operation);
    for (int64_t i = begin; i < end; i += lanes(d)) {
      const auto cells =
          operation(d, load<a_stride>(d, left + i * a_stride), load<b_stride>(d, right + i * b_stride));
      hn::Stream(with_one_nan(d, cells), d, to + i);
    }
    map_cells({1, block.columns - end}, out.from(row, end), a.from(row, end), b.from(row, end), operation);
  }
  hwy::FlushStream();
}

/// False, with nothing done, if the strides are not ones that map_rows is compiled for.
template <class Operation>
bool map_directly(Block block, const OutPanel& out, const InPanel& a, const InPanel& b, Operation operation) {
  if (out.column_stride != 1) return false;
  if (a.column_stride == 1 && b.column_stride == 1) {
    map_rows<1, 1>(block, out, a, b, operation);
  } else if (a.column_stride == 1 && b.column_stride == 0) {
    map_rows<1, 0>(block, out, a, b, operation);
  } else if (a.column_stride == 0 && b.column_stride == 1) {
    map_rows<0, 1>(block, out, a, b, operation);
  } else {
    return false;
  }
  return true;
}

template <class Operation>
void map_tile(Block tile, const OutPanel& out, const InPanel& a, const InPanel& b, Operation operation) {
  HWY_ALIGN float a_room[tuning::tile_cells];
  HWY_ALIGN float b_room[tuning::tile_cells];
  const InPanel left = with_contiguous_rows(tile, a, a_room);
  const InPanel right = with_contiguous_rows(tile, b, b_room);
  if (out.column_stride == 1) return map_rows<1, 1>(tile, out, left, right, operation);
  map_rows<1, 1>(tile, {a_room, tile.columns, 1}, left, right, operation);
  copy_block(tile, out, {a_room, tile.columns, 1});
}

template <class Operation>
void map_block(Block block, const OutPanel& out, const InPanel& a, const InPanel& b, Operation operation) {
  if (block.rows * block.columns < tuning::vector_cells) return map_cells(block, out, a, b, operation);
  if (block.columns < tuning::short_row) {
    return map_cells({block.columns, block.rows}, out.transposed(), a.transposed(), b.transposed(),
                     operation);
  }
  if (map_directly(block, out, a, b, operation)) return;
  const int64_t width =
      std::min(block.columns, tuning::tile_cells / std::min(block.rows, tuning::transposed_rows));
  const int64_t height = tuning::tile_cells / width;
  for (int64_t row = 0; row < block.rows; row += height) {
    for (int64_t column = 0; column < block.columns; column += width) {
      map_tile({std::min(height, block.rows - row), std::min(width, block.columns - column)},
               out.from(row, column), a.from(row, column), b.from(row, column), operation);
    }
  }
}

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

void descend_block(Block block, const OutPanel& out, const InPanel& p, const InPanel& g, float lr) {
  map_block(block, out, p, g, Descend{lr});
}

void combine_block(Arithmetic arithmetic, Block block, const OutPanel& out, const InPanel& a,
                   const InPanel& b) {
  switch (arithmetic) {
    case Arithmetic::add:
      return map_block(block, out, a, b, Combine<Arithmetic::add>{});
    case Arithmetic::sub:
      return map_block(block, out, a, b, Combine<Arithmetic::sub>{});
    case Arithmetic::mul:
      return map_block(block, out, a, b, Combine<Arithmetic::mul>{});
    case Arithmetic::div:
      return map_block(block, out, a, b, Combine<Arithmetic::div>{});
  }
}

}  // namespace kernlaw::impl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
