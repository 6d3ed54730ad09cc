// Adding a block's terms into sums, row after row, compiled once for each SIMD target.
//
// A lane is always one sum, so no addition changes its place in the order.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/simd/fold_simd.cpp"
#include <hwy/foreach_target.h>

#include "impl/simd/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::impl::HWY_NAMESPACE {
namespace {

using Single = hn::CappedTag<float, 1>;

/// The terms of one vector of cells, which are contiguous in each input that the term reads.
template <Term term, class D>
HWY_INLINE hn::Vec<D> terms_at(D d, const TermPanels& inputs, int64_t row, int64_t column, int64_t lane = 0) {
  const auto dz = hn::LoadU(d, inputs[0].at(row, column) + lane);
  if constexpr (term == Term::plain) {
    return dz;
  } else if constexpr (term == Term::negated) {
    return hn::Sub(hn::Zero(d), dz);
  } else {
    const auto factor = hn::LoadU(d, inputs[1].at(row, column) + lane);
    if constexpr (term == Term::product) return hn::Mul(dz, factor);
    if constexpr (term == Term::quotient) return hn::Div(dz, factor);
    const auto dividend = hn::LoadU(d, inputs[2].at(row, column) + lane);
    return hn::Sub(hn::Zero(d), hn::Mul(dz, hn::Div(hn::Div(dividend, factor), factor)));
  }
}

/// Adds the rows [top, bottom) into `vectors` vectors of sums, which stay in registers meanwhile.
template <Term term, int vectors, class D>
HWY_INLINE void fold_strip(D d, float* g, const TermPanels& inputs, int64_t top, int64_t bottom,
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
template <Term term>
void fold_cells(Block block, OutPanel g, const TermPanels& given) {
  const TermPanels inputs = given;
  const int64_t band = g.row_stride == 0 ? block.rows : 1;
  for (int64_t top = 0; top < block.rows; top += band) {
    for (int64_t column = 0; column < block.columns; ++column) {
      fold_strip<term, 1>(Single(), g.at(top, column), inputs, top, top + band, column, 0);
    }
  }
}

/// Every column stride is 1, and all rows go into the same sums.
template <Term term>
void fold_rows(Block block, float* g, const TermPanels& given) {
  const TermPanels inputs = given;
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
template <Term term>
void fold_contiguous(Block block, OutPanel g, const TermPanels& given) {
  if (g.row_stride == 0 && block.rows > 1) return fold_rows<term>(block, g.data, given);
  const TermPanels inputs = given;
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
/// Plain terms that are contiguous down each of interleaved_sums columns, turned in registers.
void fold_columns(int64_t rows, OutPanel g, InPanel dz) {
  const TransposeTag d;
  constexpr int64_t vectors = tuning::interleaved_sums / hn::MaxLanes(d);
  HWY_ALIGN float held[tuning::interleaved_sums];
  for (int64_t i = 0; i < tuning::interleaved_sums; ++i) held[i] = *g.at(0, i);
  hn::Vec<TransposeTag> sums[vectors];
  HWY_UNROLL(2)
  for (int64_t i = 0; i < vectors; ++i) sums[i] = hn::Load(d, held + i * lanes(d));
  for (int64_t top = 0; top < rows; top += line_cells) {
    HWY_UNROLL(2)
    for (int64_t i = 0; i < vectors; ++i) {
      const InPanel lines{dz.data + top + i * lanes(d) * dz.column_stride, 1, dz.column_stride};
      HWY_UNROLL(4)
      for (int64_t row = 0; row < line_cells; row += 4) {
        const FourRows terms = load_four_rows(lines.from(row, 0));
        sums[i] = hn::Add(hn::Add(sums[i], terms.first), terms.second);
        sums[i] = hn::Add(hn::Add(sums[i], terms.third), terms.fourth);
      }
    }
  }
  HWY_UNROLL(2)
  for (int64_t i = 0; i < vectors; ++i) hn::Store(with_one_nan(d, sums[i]), d, held + i * lanes(d));
  for (int64_t i = 0; i < tuning::interleaved_sums; ++i) *g.at(0, i) = held[i];
}

/// False, with nothing done, unless the block suits fold_columns.
bool fold_down_columns(Block block, const OutPanel& g, const TermPanels& inputs) {
  constexpr int64_t width = tuning::interleaved_sums;
  const InPanel& dz = inputs[0];
  const Block whole{block.rows - block.rows % line_cells, block.columns - block.columns % width};
  if (g.row_stride != 0 || g.column_stride != 1 || dz.row_stride != 1 || whole.rows == 0 ||
      whole.columns == 0) {
    return false;
  }
  // Each lane takes a run of neighbouring columns in turn, and so reads one long stream that the hardware
  // foresees.
  const int64_t run = whole.columns / width;
  for (int64_t column = 0; column < run; ++column)
    fold_columns(whole.rows, {g.at(0, column), 0, run}, {dz.at(0, column), 1, run * dz.column_stride});
  const auto fold_rest = [&](Block rest, int64_t row, int64_t column) {
    if (rest.rows == 0 || rest.columns == 0) return;
    fold_block(Term::plain, rest, g.from(0, column), {dz.from(row, column), dz, dz});
  };
  fold_rest({block.rows - whole.rows, whole.columns}, whole.rows, 0);
  fold_rest({block.rows, block.columns - whole.columns}, 0, whole.columns);
  return true;
}
#else
bool fold_down_columns(Block /*block*/, const OutPanel& /*g*/, const TermPanels& /*inputs*/) { return false; }
#endif

using FoldKernel = void (*)(Block, OutPanel, const TermPanels&);

struct TermKernels {
  /// How many of the inputs the term reads.
  size_t inputs;
  FoldKernel cells;
  FoldKernel contiguous;
};

template <Term term, size_t inputs>
constexpr TermKernels kernels_for{inputs, fold_cells<term>, fold_contiguous<term>};

/// In the order of Term.
constexpr std::array term_kernels{kernels_for<Term::plain, 1>, kernels_for<Term::negated, 1>,
                                  kernels_for<Term::product, 2>, kernels_for<Term::quotient, 2>,
                                  kernels_for<Term::divisor, 3>};

void fold_tile(const TermKernels& kernel, Block tile, const OutPanel& g, const TermPanels& inputs,
               int64_t row, int64_t column) {
  HWY_ALIGN float room[4][tuning::tile_cells];
  TermPanels packed{};
  for (size_t i = 0; i < kernel.inputs; ++i) {
    packed[i] = with_contiguous_rows(tile, inputs[i].from(row, column), room[i]);
  }
  const OutPanel sums = g.from(row, column);
  if (g.column_stride == 1) return kernel.contiguous(tile, sums, packed);
  const bool shared = g.row_stride == 0;
  const Block held{shared ? 1 : tile.rows, tile.columns};
  const OutPanel packed_sums{room[3], shared ? 0 : tile.columns, 1};
  copy_block(held, packed_sums, sums.read_only());
  kernel.contiguous(tile, packed_sums, packed);
  copy_block(held, sums, packed_sums.read_only());
}

/// Tiles are long, and follow each other, in the direction in which dz lies in memory.
void fold_tiles(const TermKernels& kernel, Block block, const OutPanel& g, const TermPanels& inputs) {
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

}  // namespace

void fold_block(Term term, Block block, const OutPanel& g, const TermPanels& inputs) {
  const TermKernels& kernel = term_kernels[static_cast<size_t>(term)];
  const bool narrow = block.columns < tuning::short_row;
  if (block.rows * block.columns < tuning::vector_cells || (narrow && g.row_stride == 0)) {
    return kernel.cells(block, g, inputs);
  }
  if (narrow) {
    return fold_tiles(kernel, {block.columns, block.rows}, g.transposed(),
                      {inputs[0].transposed(), inputs[1].transposed(), inputs[2].transposed()});
  }
  bool contiguous = g.column_stride == 1;
  for (size_t i = 0; i < kernel.inputs; ++i) contiguous = contiguous && inputs[i].column_stride == 1;
  if (contiguous) return kernel.contiguous(block, g, inputs);
  if (term == Term::plain && fold_down_columns(block, g, inputs)) return;
  fold_tiles(kernel, block, g, inputs);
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
