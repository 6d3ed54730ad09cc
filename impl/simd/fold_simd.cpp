// Adding a block's terms into sums, row after row, compiled once for each SIMD target.
//
// A lane is always one sum, so no addition changes its place in the order. Sums are float32. Plain terms
// are widened in registers, and the 16-bit inputs of other terms in tiles on the stack.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/simd/fold_simd.cpp"
#include <hwy/foreach_target.h>

#include "impl/simd/half-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::impl::HWY_NAMESPACE {
namespace {

using Single = hn::CappedTag<float, 1>;

/// The terms of one vector of cells, which are contiguous in each input that the term reads.
template <Term term, class D, class Cell>
HWY_INLINE hn::Vec<D> terms_at(D d, const TermPanelsOf<Cell>& inputs, int64_t row, int64_t column,
                               int64_t lane) {
  const auto dz = load_floats(d, inputs[0].at(row, column) + lane);
  if constexpr (term == Term::plain) {
    return dz;
  } else if constexpr (term == Term::negated) {
    return hn::Sub(hn::Zero(d), dz);
  } else {
    const auto factor = load_floats(d, inputs[1].at(row, column) + lane);
    if constexpr (term == Term::product) return hn::Mul(dz, factor);
    if constexpr (term == Term::quotient) return hn::Div(dz, factor);
    const auto dividend = load_floats(d, inputs[2].at(row, column) + lane);
    return hn::Sub(hn::Zero(d), hn::Mul(dz, hn::Div(hn::Div(dividend, factor), factor)));
  }
}

/// Adds the rows [top, bottom) into `vectors` vectors of sums, which stay in registers meanwhile.
template <Term term, int vectors, class D, class Cell>
HWY_INLINE void fold_strip(D d, float* g, const TermPanelsOf<Cell>& inputs, int64_t top, int64_t bottom,
                           int64_t column, int64_t lane) {
  hn::Vec<D> sums[vectors];
  HWY_UNROLL(4)
  for (int i = 0; i < vectors; ++i) sums[i] = hn::LoadU(d, g + lane + i * lanes(d));
  for (int64_t row = top; row < bottom; ++row) {
    HWY_UNROLL(4)
    for (int i = 0; i < vectors; ++i) {
      sums[i] = hn::Add(sums[i], terms_at<term>(d, inputs, row, column, lane + i * lanes(d)));
    }
  }
  HWY_UNROLL(4)
  for (int i = 0; i < vectors; ++i) hn::StoreU(with_one_nan(d, sums[i]), d, g + lane + i * lanes(d));
}

/// Any strides.
template <Term term, class Cell>
void fold_cells(Block block, OutPanel g, const TermPanelsOf<Cell>& given) {
  const TermPanelsOf<Cell> inputs = given;
  const int64_t band = g.row_stride == 0 ? block.rows : 1;
  for (int64_t top = 0; top < block.rows; top += band) {
    for (int64_t column = 0; column < block.columns; ++column) {
      fold_strip<term, 1>(Single(), g.at(top, column), inputs, top, top + band, column, 0);
    }
  }
}

/// Every column stride is 1, and all rows go into the same sums.
template <Term term, class Cell>
void fold_rows(Block block, float* g, const TermPanelsOf<Cell>& given) {
  const TermPanelsOf<Cell> inputs = given;
  const hn::ScalableTag<float> d;
  const hn::CappedTag<float, 4> narrow;
  const int64_t band = std::max(tuning::folded_rows, tuning::tile_cells / block.columns);
  for (int64_t top = 0; top < block.rows; top += band) {
    const int64_t bottom = std::min(top + band, block.rows);
    int64_t i = 0;
    for (; i + 4 * lanes(d) <= block.columns; i += 4 * lanes(d))
      fold_strip<term, 4>(d, g, inputs, top, bottom, 0, i);
    if (i + 2 * lanes(d) <= block.columns) {
      fold_strip<term, 2>(d, g, inputs, top, bottom, 0, i);
      i += 2 * lanes(d);
    }
    if (i + lanes(d) <= block.columns) {
      fold_strip<term, 1>(d, g, inputs, top, bottom, 0, i);
      i += lanes(d);
    }
    for (; i + lanes(narrow) <= block.columns; i += lanes(narrow)) {
      fold_strip<term, 1>(narrow, g, inputs, top, bottom, 0, i);
    }
    for (; i < block.columns; ++i) fold_strip<term, 1>(Single(), g, inputs, top, bottom, 0, i);
  }
}

/// Every column stride is 1.
template <Term term, class Cell>
void fold_contiguous(Block block, OutPanel g, const TermPanelsOf<Cell>& given) {
  if (g.row_stride == 0 && block.rows > 1) return fold_rows<term>(block, g.data, given);
  const TermPanelsOf<Cell> inputs = given;
  const hn::ScalableTag<float> d;
  for (int64_t row = 0; row < block.rows; ++row) {
    float* sums = g.at(row, 0);
    int64_t i = 0;
    for (; i + lanes(d) <= block.columns; i += lanes(d))
      fold_strip<term, 1>(d, sums, inputs, row, row + 1, 0, i);
    for (; i < block.columns; ++i) fold_strip<term, 1>(Single(), sums, inputs, row, row + 1, 0, i);
  }
}

template <Term first_term, Term second_term>
void fold_pair(Block block, const Fold& first, const Fold& second) {
  const TermPanels left = first.inputs;
  const TermPanels right = second.inputs;
  const hn::ScalableTag<float> d;
  for (int64_t row = 0; row < block.rows; ++row) {
    float* ga = first.g.at(row, 0);
    float* gb = second.g.at(row, 0);
    int64_t i = 0;
    for (; i + lanes(d) <= block.columns; i += lanes(d)) {
      fold_strip<first_term, 1>(d, ga, left, row, row + 1, 0, i);
      fold_strip<second_term, 1>(d, gb, right, row, row + 1, 0, i);
    }
    for (; i < block.columns; ++i) {
      fold_strip<first_term, 1>(Single(), ga, left, row, row + 1, 0, i);
      fold_strip<second_term, 1>(Single(), gb, right, row, row + 1, 0, i);
    }
  }
}

#if HWY_TARGET != HWY_SCALAR
/// As load_columns, for cells of any type.
template <class D, class Cell>
HWY_INLINE hn::Vec<D> load_float_columns(D d, const Cell* first, int64_t column_stride) {
  if constexpr (std::is_same_v<Cell, float>) {
    return load_columns(d, first, column_stride);
  } else {
    return widened<Cell>(d,
                         load_columns(Halves<D>(), reinterpret_cast<const HalfBits*>(first), column_stride));
  }
}

/// Plain terms that are contiguous down each of interleaved_sums columns, turned in registers.
template <class Cell>
void fold_columns(int64_t rows, OutPanel g, Panel<const Cell> dz) {
  const TransposeTag<float> d;
  constexpr int64_t vectors = tuning::interleaved_sums / hn::MaxLanes(d);
  HWY_ALIGN float held[tuning::interleaved_sums];
  for (int64_t i = 0; i < tuning::interleaved_sums; ++i) held[i] = *g.at(0, i);
  hn::Vec<TransposeTag<float>> sums[vectors];
  HWY_UNROLL(2)
  for (int64_t i = 0; i < vectors; ++i) sums[i] = hn::Load(d, held + i * lanes(d));
  for (int64_t top = 0; top < rows; top += line_cells) {
    HWY_UNROLL(2)
    for (int64_t i = 0; i < vectors; ++i) {
      const Panel<const Cell> lines{dz.data + top + i * lanes(d) * dz.column_stride, 1, dz.column_stride};
      HWY_UNROLL(4)
      for (int64_t row = 0; row < line_cells; row += 4) {
        hn::Vec<TransposeTag<float>> terms[4];
        HWY_UNROLL(4)
        for (int64_t k = 0; k < 4; ++k)
          terms[k] = load_float_columns(d, lines.at(row, k), lines.column_stride);
        turn(d, terms);
        sums[i] = hn::Add(hn::Add(sums[i], terms[0]), terms[1]);
        sums[i] = hn::Add(hn::Add(sums[i], terms[2]), terms[3]);
      }
    }
  }
  HWY_UNROLL(2)
  for (int64_t i = 0; i < vectors; ++i) hn::Store(with_one_nan(d, sums[i]), d, held + i * lanes(d));
  for (int64_t i = 0; i < tuning::interleaved_sums; ++i) *g.at(0, i) = held[i];
}

/// False, with nothing done, unless the block suits fold_columns.
template <class Cell>
bool fold_down_columns(Block block, const AnyOutPanel& g, const AnyInPanel& dz) {
  constexpr int64_t width = tuning::interleaved_sums;
  const Block whole{block.rows - block.rows % line_cells, block.columns - block.columns % width};
  if (g.row_stride != 0 || g.column_stride != 1 || dz.row_stride != 1 || whole.rows == 0 ||
      whole.columns == 0) {
    return false;
  }
  // Each lane takes a run of neighbouring columns in turn, and so reads one long stream that the hardware
  // foresees.
  const int64_t run = whole.columns / width;
  for (int64_t column = 0; column < run; ++column)
    fold_columns<Cell>(whole.rows, {g.at(0, column).as<float>(), 0, run},
                       {dz.at(0, column).as<Cell>(), 1, run * dz.column_stride});
  const auto fold_rest = [&](Block rest, int64_t row, int64_t column) {
    if (rest.rows == 0 || rest.columns == 0) return;
    fold_block(Term::plain, rest, g.from(0, column), {dz.from(row, column), dz, dz});
  };
  fold_rest({block.rows - whole.rows, whole.columns}, whole.rows, 0);
  fold_rest({block.rows, block.columns - whole.columns}, 0, whole.columns);
  return true;
}
#else
template <class Cell>
bool fold_down_columns(Block /*block*/, const AnyOutPanel& /*g*/, const AnyInPanel& /*dz*/) {
  return false;
}
#endif

template <class Cell>
struct TermKernels {
  using Kernel = void (*)(Block, OutPanel, const TermPanelsOf<Cell>&);

  /// How many of the inputs the term reads.
  size_t inputs;
  Kernel cells;
  Kernel contiguous;
};

template <Term term, size_t inputs, class Cell = float>
constexpr TermKernels<Cell> kernels_for{inputs, fold_cells<term, Cell>, fold_contiguous<term, Cell>};

/// In the order of Term.
constexpr std::array term_kernels{kernels_for<Term::plain, 1>, kernels_for<Term::negated, 1>,
                                  kernels_for<Term::product, 2>, kernels_for<Term::quotient, 2>,
                                  kernels_for<Term::divisor, 3>};

/// The tile's cells as contiguous rows of floats, in `room` if they have to be copied.
InPanel as_float_rows(Block tile, const AnyInPanel& source, float* room) {
  if (source.column_stride == 1 && !source.data.is_16_bit()) return source.as<float>();
  const Block distinct{source.row_stride == 0 ? 1 : tile.rows, tile.columns};
  convert_block(distinct, {room, tile.columns, 1}, source);
  return {room, source.row_stride == 0 ? 0 : tile.columns, 1};
}

void fold_tile(const TermKernels<float>& kernel, Block tile, const AnyOutPanel& g,
               const AnyTermPanels& inputs, int64_t row, int64_t column) {
  HWY_ALIGN float room[4][tuning::tile_cells];
  TermPanels packed{};
  for (size_t i = 0; i < kernel.inputs; ++i) {
    packed[i] = as_float_rows(tile, inputs[i].from(row, column), room[i]);
  }
  const AnyOutPanel sums = g.from(row, column);
  if (g.column_stride == 1 && !g.data.is_16_bit()) return kernel.contiguous(tile, sums.as<float>(), packed);
  const bool shared = g.row_stride == 0;
  const Block held{shared ? 1 : tile.rows, tile.columns};
  const AnyOutPanel packed_sums{room[3], shared ? 0 : tile.columns, 1};
  convert_block(held, packed_sums, sums.read_only());
  kernel.contiguous(tile, packed_sums.as<float>(), packed);
  convert_block(held, sums, packed_sums.read_only());
}

/// Tiles are long, and follow each other, in the direction in which dz lies in memory.
void fold_tiles(const TermKernels<float>& kernel, Block block, const AnyOutPanel& g,
                const AnyTermPanels& inputs) {
  const bool downwards = std::abs(inputs[0].row_stride) < std::abs(inputs[0].column_stride);
  const int64_t tallest = downwards ? tuning::tile_cells / tuning::transposed_sums : tuning::transposed_rows;
  int64_t width = tuning::tile_cells / std::min(block.rows, tallest);
  width = std::min(block.columns, width - width % tuning::transposed_sums);
  const int64_t height = tuning::tile_cells / width;
  const int64_t band = downwards ? block.rows : height;
  for (int64_t top = 0; top < block.rows; top += band) {
    for (int64_t column = 0; column < block.columns; column += width) {
      for (int64_t row = top; row < std::min(top + band, block.rows); row += height) {
        fold_tile(kernel, {std::min(height, block.rows - row), std::min(width, block.columns - column)}, g,
                  inputs, row, column);
      }
    }
  }
}

/// Into sums of float32. False, with nothing done, if the block has to go in tiles.
template <class Cell>
bool fold_directly(Term term, const TermKernels<Cell>& kernel, Block block, const AnyOutPanel& g,
                   const AnyTermPanels& inputs) {
  const TermPanelsOf<Cell> typed{inputs[0].as<Cell>(), inputs[1].as<Cell>(), inputs[2].as<Cell>()};
  const bool narrow = block.columns < tuning::short_row;
  if (block.rows * block.columns < tuning::vector_cells || (narrow && g.row_stride == 0)) {
    kernel.cells(block, g.as<float>(), typed);
    return true;
  }
  if (narrow) return false;
  bool contiguous = g.column_stride == 1;
  for (size_t i = 0; i < kernel.inputs; ++i) contiguous = contiguous && inputs[i].column_stride == 1;
  if (!contiguous) return term == Term::plain && fold_down_columns<Cell>(block, g, inputs[0]);
  kernel.contiguous(block, g.as<float>(), typed);
  return true;
}

bool fold_without_tiles(Term term, Block block, const AnyOutPanel& g, const AnyTermPanels& inputs) {
  const Element dtype = inputs[0].data.element;
  if (dtype == Element::float32)
    return fold_directly(term, term_kernels[static_cast<size_t>(term)], block, g, inputs);
  if (term != Term::plain || g.data.is_16_bit()) return false;
  if (dtype == Element::bfloat16)
    return fold_directly(term, kernels_for<Term::plain, 1, BFloat16>, block, g, inputs);
  return fold_directly(term, kernels_for<Term::plain, 1, Float16>, block, g, inputs);
}

}  // namespace

void fold_block(Term term, Block block, const AnyOutPanel& g, const AnyTermPanels& inputs) {
  if (fold_without_tiles(term, block, g, inputs)) return;
  const TermKernels<float>& kernel = term_kernels[static_cast<size_t>(term)];
  if (block.columns >= tuning::short_row || g.row_stride == 0) return fold_tiles(kernel, block, g, inputs);
  fold_tiles(kernel, {block.columns, block.rows}, g.transposed(),
             {inputs[0].transposed(), inputs[1].transposed(), inputs[2].transposed()});
}

void fold_pair_block(Block block, const Fold& first, const Fold& second) {
  switch (second.term) {
    case Term::plain:
      return fold_pair<Term::plain, Term::plain>(block, first, second);
    case Term::negated:
      return fold_pair<Term::plain, Term::negated>(block, first, second);
    case Term::product:
      return fold_pair<Term::product, Term::product>(block, first, second);
    default:
      return fold_pair<Term::quotient, Term::divisor>(block, first, second);
  }
}

}  // namespace kernlaw::impl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
