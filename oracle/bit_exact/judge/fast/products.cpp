#include "oracle/bit_exact/judge/fast/products.hpp"

#include <memory>

namespace kernlaw::oracle::fast {
namespace {

// These sizes keep a block of the left factor in the L2 cache, and a panel of the right factor in L1.
constexpr Index block_depth = 128;
constexpr Index block_rows = 16 * tile_rows;
constexpr Index block_columns = 1024;

template <class Number>
void convert(const Word* words, Index count, OperandTransform transform, Number* to) {
  if (transform == OperandTransform::value || transform == OperandTransform::magnitude) {
    const Word kept = transform == OperandTransform::value ? ~Word{0} : ~sign_bit;
    for (Index i = 0; i < count; ++i) to[i] = float_of(words[i] & kept);
  } else {
    const Word least = transform == OperandTransform::is_nonzero ? 1 : least_underflow_safe;
    for (Index i = 0; i < count; ++i) to[i] = float_of(magnitude(words[i]) >= least ? one : 0);
  }
}

/// A block of one factor, as panels of `width` rows or columns. The last panel is filled up with zeros.
template <class Number>
class Panels {
 public:
  Panels(Index width, Index most_lines, Index most_depth)
      : width_(width),
        words_(width * most_depth),
        storage_((most_lines + width) * most_depth + cache_line / sizeof(Number)) {
    void* start = storage_.data();
    std::size_t bytes = storage_.size() * sizeof(Number);
    numbers_ = static_cast<Number*>(std::align(cache_line, sizeof(Number), start, bytes));
  }

  void pack(const Word* first, Index line_stride, Index depth_stride, Index lines, Index depth,
            const EvalMode& mode, OperandTransform transform) {
    const Index width = width_;
    Word* words = words_.data();
    for (Index line = 0; line < lines; line += width) {
      const Index filled = std::min(width, lines - line);
      if (filled < width) std::ranges::fill(words_, 0);
      const Word* from = first + line * line_stride;
      if (line_stride == 1) {
        for (Index t = 0; t < depth; ++t) std::copy_n(from + t * depth_stride, filled, words + t * width);
      } else {
        for (Index i = 0; i < filled; ++i) {
          for (Index t = 0; t < depth; ++t) words[t * width + i] = from[i * line_stride + t * depth_stride];
        }
      }
      take_as_operands(words, width * depth, mode, words);
      convert(words, width * depth, transform, numbers_ + line * depth);
    }
  }

  const Number* panel(Index line, Index depth) const { return numbers_ + line * depth; }

 private:
  static constexpr std::size_t cache_line = 64;

  Index width_;
  std::vector<Word> words_;
  std::vector<Number> storage_;
  Number* numbers_;
};

/// The cells of the result that two packed blocks add to.
template <class Number>
struct ResultBlock {
  Number* first;
  Index row_stride;
  Index rows;
  Index columns;
};

/// `edge` is a scratch buffer for a tile that sticks out of the block.
template <class Number>
void add_block(const Panels<Number>& left, const Panels<Number>& right, Index depth,
               const TileLoop<Number>& loop, const ResultBlock<Number>& block, Number* edge) {
  for (Index column = 0; column < block.columns; column += loop.columns) {
    const Index width = std::min(loop.columns, block.columns - column);
    for (Index row = 0; row < block.rows; row += tile_rows) {
      const Index height = std::min(tile_rows, block.rows - row);
      Number* tile = block.first + row * block.row_stride + column;
      if (width == loop.columns && height == tile_rows) {
        loop.add_products(left.panel(row, depth), right.panel(column, depth), depth, tile, block.row_stride);
        continue;
      }
      for (Index i = 0; i < height; ++i)
        std::copy_n(tile + i * block.row_stride, width, edge + i * loop.columns);
      loop.add_products(left.panel(row, depth), right.panel(column, depth), depth, edge, loop.columns);
      for (Index i = 0; i < height; ++i)
        std::copy_n(edge + i * loop.columns, width, tile + i * block.row_stride);
    }
  }
}

}  // namespace

bool is_tiled_product(const Bulk& bulk, const EvalMode& mode) {
  if (is_narrow_float(mode.op_dtype)) return false;
  const Shape& space = bulk.space;
  return bulk.is_matrix_product && std::min(space[1], space[2]) >= 4 && space[1] * space[2] * space[3] >= 256;
}

template <class Number>
void multiply(const Bulk& slab, const EvalMode& mode, OperandTransform transform,
              const TileLoop<Number>& loop, std::vector<Number>& cells) {
  const Index rows = slab.space[1];
  const Index columns = slab.space[2];
  const Index length = slab.space[3];
  const Strided& x = slab.operands[0];
  const Strided& y = slab.operands[1];
  Panels<Number> left(tile_rows, std::min(rows, block_rows), std::min(length, block_depth));
  Panels<Number> right(loop.columns, std::min(columns, block_columns), std::min(length, block_depth));
  std::vector<Number> edge(tile_rows * loop.columns);
  cells.assign(slab.cells(), 0);
  for (Index batch = 0; batch < slab.space[0]; ++batch) {
    for (Index column = 0; column < columns; column += block_columns) {
      const Index width = std::min(block_columns, columns - column);
      for (Index t = 0; t < length; t += block_depth) {
        const Index depth = std::min(block_depth, length - t);
        right.pack(y.first + batch * y.strides[0] + column * y.strides[2] + t * y.strides[3], y.strides[2],
                   y.strides[3], width, depth, mode, transform);
        for (Index row = 0; row < rows; row += block_rows) {
          const Index height = std::min(block_rows, rows - row);
          left.pack(x.first + batch * x.strides[0] + row * x.strides[1] + t * x.strides[3], x.strides[1],
                    x.strides[3], height, depth, mode, transform);
          Number* first = &cells[(batch * rows + row) * columns + column];
          add_block(left, right, depth, loop, {first, columns, height, width}, edge.data());
        }
      }
    }
  }
}

template void multiply(const Bulk&, const EvalMode&, OperandTransform, const TileLoop<float>&,
                       std::vector<float>&);
template void multiply(const Bulk&, const EvalMode&, OperandTransform, const TileLoop<double>&,
                       std::vector<double>&);

}  // namespace kernlaw::oracle::fast
