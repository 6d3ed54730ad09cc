// What the traversal hands to the SIMD kernels: two axes of each operand.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "impl/simd/cells.hpp"

namespace kernlaw::impl {

struct Block {
  std::int64_t rows;
  std::int64_t columns;
};

/// One operand's cells in a block. Those of a panel of void have the type that `data` tells.
template <class Cell>
struct Panel {
  using Pointer = std::conditional_t<std::is_void_v<Cell>, AnyPointer<Cell>, Cell*>;

  Pointer data;
  std::int64_t row_stride;
  std::int64_t column_stride;
  /// A result that would not stay in the caches, so a kernel may stream it to memory or from it. Panels that
  /// are derived from this one do not inherit it.
  bool uncached = false;

  Pointer at(std::int64_t row, std::int64_t column) const {
    return data + (row * row_stride + column * column_stride);
  }
  Panel from(std::int64_t row, std::int64_t column) const {
    return {at(row, column), row_stride, column_stride};
  }
  Panel with_uncached(bool allowed) const { return {data, row_stride, column_stride, allowed}; }
  Panel transposed() const { return {data, column_stride, row_stride}; }
  Panel<const Cell> read_only() const { return {data, row_stride, column_stride}; }
  /// Of a panel of void whose type is known.
  template <class Known>
  Panel<ConstLike<Cell, Known>> as() const {
    return {data.template as<Known>(), row_stride, column_stride, uncached};
  }
};
using OutPanel = Panel<float>;
using InPanel = Panel<const float>;
using AnyOutPanel = Panel<void>;
using AnyInPanel = Panel<const void>;

/// Some columns of a result. Their source's column stride is 1 or 0.
struct Segment {
  std::int64_t columns;
  AnyInPanel source;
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
template <class Cell>
using TermPanelsOf = std::array<Panel<const Cell>, 3>;
using TermPanels = TermPanelsOf<float>;
using AnyTermPanels = TermPanelsOf<void>;

struct Fold {
  Term term;
  OutPanel g;
  TermPanels inputs;
};

/// A SIMD target's vector registers, and the floats in each.
struct Registers {
  std::int64_t count;
  std::int64_t lanes;
};

/// Sizes for a matrix product. None of them changes a result.
struct ProductTiling {
  /// Whether a register tile may have tuning::tall_tile_rows.
  bool tall;
  /// The rows and the columns of the right factor that are packed at a time: powers of two, within the
  /// bounds in tuning.hpp.
  std::int64_t depth;
  std::int64_t columns;

  bool operator==(const ProductTiling&) const = default;
};

/// The kernels of one SIMD target. `out` may be the very same cells as an input of arithmetic. The panels of
/// a call have one type, except where a kernel says otherwise.
struct Kernels {
  const char* target;
  Registers registers;
  /// Keeps every bit within one type. It also widens to float32, and rounds from it.
  void (*copy)(Block block, const AnyOutPanel& out, const AnyInPanel& source);
  /// A copy that also writes +0.0 at `gap` cells past each cell of `out`.
  void (*spread)(Block block, const AnyOutPanel& out, const AnyInPanel& source, std::int64_t gap);
  /// Writes each contiguous row of `out` in one go, from its segments.
  void (*join)(std::int64_t rows, const AnyOutPanel& out, std::span<const Segment> segments);
  void (*descend)(Block block, const AnyOutPanel& out, const AnyInPanel& p, const AnyInPanel& g, float lr);
  void (*combine)(Arithmetic arithmetic, Block block, const AnyOutPanel& out, const AnyInPanel& a,
                  const AnyInPanel& b);
  void (*divide)(Block block, const AnyOutPanel& out, const AnyInPanel& a, float divisor);
  /// Adds each cell's term into g. With a row stride of 0, g takes the rows one after another, and must be
  /// float32 whatever the inputs are.
  void (*fold)(Term term, Block block, const AnyOutPanel& g, const AnyTermPanels& inputs);
  /// The two gradients of one arithmetic operation, which the second term tells. Every column stride is 1.
  void (*fold_pair)(Block block, const Fold& first, const Fold& second);
  /// out = x y, where x has `depth` columns, at least one.
  void (*multiply)(Block block, std::int64_t depth, const AnyOutPanel& out, const AnyInPanel& x,
                   const AnyInPanel& y, const ProductTiling& tiling);
};

/// The kernels of the target in use.
const Kernels& kernels();

/// Highway's bits for the targets that are both compiled and supported. A lower bit is a better target.
std::int64_t runnable_targets();
/// `target` is one of those bits.
const Kernels& kernels_of(std::int64_t target);

}  // namespace kernlaw::impl
