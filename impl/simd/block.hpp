// What the traversal hands to the SIMD kernels: two axes of each operand.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace kernlaw::impl {

struct Block {
  std::int64_t rows;
  std::int64_t columns;
};

/// One operand's cells in a block.
template <class Cell>
struct Panel {
  Cell* data;
  std::int64_t row_stride;
  std::int64_t column_stride;
  /// A result that would not stay in the caches, so a kernel may stream it to memory or from it. Panels that
  /// are derived from this one do not inherit it.
  bool uncached = false;

  Cell* at(std::int64_t row, std::int64_t column) const {
    return data + (row * row_stride + column * column_stride);
  }
  Panel from(std::int64_t row, std::int64_t column) const {
    return {at(row, column), row_stride, column_stride};
  }
  Panel with_uncached(bool allowed) const { return {data, row_stride, column_stride, allowed}; }
  Panel transposed() const { return {data, column_stride, row_stride}; }
  Panel<const Cell> read_only() const { return {data, row_stride, column_stride}; }
};
using OutPanel = Panel<float>;
using InPanel = Panel<const float>;

/// Some columns of a result. Their source's column stride is 1 or 0.
struct Segment {
  std::int64_t columns;
  InPanel source;
};

enum class Arithmetic : std::uint8_t { add, sub, mul, div };

/// What a fold adds for each cell, from its inputs dz, factor and dividend.
enum class Term : std::uint8_t {
  plain,     // dz
  negated,   // 0 - dz
  product,   // dz * factor
  quotient,  // dz / factor
  divisor,   // 0 - dz * ((dividend / factor) / factor)
};
using TermPanels = std::array<InPanel, 3>;

struct Fold {
  Term term;
  OutPanel g;
  TermPanels inputs;
};

/// The kernels of one SIMD target. `out` may be the very same cells as an input of arithmetic.
struct Kernels {
  const char* target;
  void (*copy)(Block block, const OutPanel& out, const InPanel& source);
  /// A copy that also writes +0.0 at `gap` cells past each cell of `out`.
  void (*spread)(Block block, const OutPanel& out, const InPanel& source, std::int64_t gap);
  /// Writes each contiguous row of `out` in one go, from its segments.
  void (*join)(std::int64_t rows, const OutPanel& out, std::span<const Segment> segments);
  void (*descend)(Block block, const OutPanel& out, const InPanel& p, const InPanel& g, float lr);
  void (*combine)(Arithmetic arithmetic, Block block, const OutPanel& out, const InPanel& a,
                  const InPanel& b);
  /// Adds each cell's term into g. With a row stride of 0, g takes the rows one after another.
  void (*fold)(Term term, Block block, const OutPanel& g, const TermPanels& inputs);
  /// The two gradients of one arithmetic operation, which the second term tells. Every column stride is 1.
  void (*fold_pair)(Block block, const Fold& first, const Fold& second);
  /// out = x y, where x has `depth` columns, at least one.
  void (*multiply)(Block block, std::int64_t depth, const OutPanel& out, const InPanel& x, const InPanel& y);
};

/// The kernels of the target in use.
const Kernels& kernels();

/// Highway's bits for the targets that are both compiled and supported. A lower bit is a better target.
std::int64_t runnable_targets();
/// `target` is one of those bits.
const Kernels& kernels_of(std::int64_t target);

}  // namespace kernlaw::impl
