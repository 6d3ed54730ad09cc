// The product of two matrices, compiled once for each SIMD target.
//
// A lane is one cell of the result, and takes its products in order, each rounded before it is added. A sum
// that rests in the result between two stretches of the depth loses nothing, since it is a float32 anyway.
// Those of a 16-bit result rest in a panel of float32 instead, and are rounded after the last stretch.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/simd/product_simd.cpp"
#include <hwy/foreach_target.h>

#include <memory>
#include <utility>

#include "impl/simd/simd-inl.hpp"
#include "impl/traversal/parallel.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::impl::HWY_NAMESPACE {
namespace {

using Wide = hn::ScalableTag<float>;
using Narrow = hn::CappedTag<float, 4>;
constexpr auto wide_lanes = static_cast<int64_t>(hn::MaxLanes(Wide()));
constexpr auto narrow_lanes = static_cast<int64_t>(hn::MaxLanes(Narrow()));
/// The columns of a full register tile.
constexpr int64_t strip_columns = 2 * wide_lanes;
constexpr int64_t tile_rows = tuning::product_tile_rows;
static_assert(tuning::packed_columns % strip_columns == 0);

/// A part of the depth. The first starts its sums at +0.0, and a later one at what the result holds.
struct Stretch {
  int64_t depth;
  bool resumes;
};

/// The rows of `out` and of y are contiguous.
template <int rows, int vectors, class D, bool unrolls = false>
HWY_INLINE void multiply_tile(Stretch stretch, const OutPanel& out, const InPanel& x, const InPanel& y) {
  const D d;
  const OutPanel to = out;
  hn::Vec<D> sums[rows][vectors];
  HWY_UNROLL(8)
  for (int i = 0; i < rows; ++i) {
    HWY_UNROLL(2)
    for (int j = 0; j < vectors; ++j) {
      sums[i][j] = stretch.resumes ? hn::LoadU(d, to.at(i, 0) + j * lanes(d)) : hn::Zero(d);
    }
  }
  const auto add_products = [&](int64_t t) HWY_ATTR __attribute__((always_inline)) {
    hn::Vec<D> right[vectors];
    HWY_UNROLL(2)
    for (int j = 0; j < vectors; ++j) right[j] = hn::LoadU(d, y.at(t, 0) + j * lanes(d));
    HWY_UNROLL(8)
    for (int i = 0; i < rows; ++i) {
      const auto left = hn::Set(d, x.at(0, t)[i * x.row_stride]);
      HWY_UNROLL(2)
      for (int j = 0; j < vectors; ++j) sums[i][j] = hn::Add(sums[i][j], hn::Mul(left, right[j]));
    }
  };
  // NOLINTNEXTLINE(bugprone-branch-clone): they differ in the pragma.
  if constexpr (unrolls) {
    HWY_UNROLL(4)
    for (int64_t t = 0; t < stretch.depth; ++t) add_products(t);
  } else {
    for (int64_t t = 0; t < stretch.depth; ++t) add_products(t);
  }
  HWY_UNROLL(8)
  for (int i = 0; i < rows; ++i) {
    HWY_UNROLL(2)
    for (int j = 0; j < vectors; ++j) hn::StoreU(with_one_nan(d, sums[i][j]), d, to.at(i, 0) + j * lanes(d));
  }
}

/// Asks for some columns of the next tile's rows of a matrix that is contiguous along either axis.
HWY_INLINE void prefetch(const InPanel& rows, int64_t begin, int64_t end) {
  if (rows.column_stride != 1) {
    for (int64_t column = begin; column < end; ++column)
      __builtin_prefetch(rows.at(tile_rows - 1, column), 0, 2);
    return;
  }
  for (int64_t column = begin; column < end; column += line_cells) {
    HWY_UNROLL(8)
    for (int64_t row = 0; row < tile_rows; ++row) __builtin_prefetch(rows.at(row, column), 0, 2);
  }
}

/// Full tiles side by side, on packed strips of y. A processor can only just issue the arithmetic and the
/// loads, so the strides along the depth are constants. Unless `next_x` is null, each tile also fetches a
/// share of what the row of tiles below will need.
template <int64_t x_column_stride>
HWY_NOINLINE void multiply_tile_row(Stretch stretch, int64_t strips, const OutPanel& out, const InPanel& x,
                                    const float* y, const InPanel* next_x) {
  const OutPanel to{out.data, out.row_stride, 1};
  const InPanel left{x.data, x_column_stride == 1 ? x.row_stride : 1, x_column_stride};
  const int64_t share = next_x == nullptr ? 0 : share_of(stretch.depth, strips, line_cells);
  for (int64_t strip = 0; strip < strips; ++strip) {
    const int64_t column = strip * strip_columns;
    if (next_x != nullptr) {
      prefetch(*next_x, strip * share, std::min(stretch.depth, (strip + 1) * share));
      prefetch(to.from(tile_rows, 0).read_only(), column, column + strip_columns);
    }
    multiply_tile<tile_rows, 2, Wide, true>(stretch, to.from(0, column), left,
                                            {y + column * stretch.depth, strip_columns, 1});
  }
}

using TileKernel = void (*)(Stretch, const OutPanel&, const InPanel&, const InPanel&);

/// The tiles of one width, from one row up.
struct Tiles {
  int64_t columns;
  std::array<TileKernel, tile_rows> by_rows;
};

template <int vectors, class D, int... row>
constexpr Tiles tiles_of(std::integer_sequence<int, row...> /*rows*/) {
  return {vectors * static_cast<int64_t>(hn::MaxLanes(D())), {multiply_tile<row + 1, vectors, D>...}};
}

/// The narrowest tiles that hold so many columns.
HWY_INLINE const Tiles& tiles_for(int64_t columns) {
  constexpr std::make_integer_sequence<int, tile_rows> rows;
  static constexpr Tiles narrow = tiles_of<1, Narrow>(rows);
  static constexpr Tiles half = tiles_of<1, Wide>(rows);
  static constexpr Tiles full = tiles_of<2, Wide>(rows);
  if (columns > wide_lanes) return full;
  return columns > narrow_lanes ? half : narrow;
}

/// A tile that the result cannot take directly: it is cut short, or its rows are not contiguous.
void multiply_aside(TileKernel kernel, Block tile, Stretch stretch, const OutPanel& out, const InPanel& x,
                    const InPanel& y) {
  HWY_ALIGN float room[tile_rows * strip_columns];
  const OutPanel aside{room, strip_columns, 1};
  if (stretch.resumes) {
    std::memset(room, 0, sizeof(room));
    copy_block(tile, aside, out.read_only());
  }
  kernel(stretch, aside, x, y);
  copy_block(tile, out, aside.read_only());
}

/// Columns of y, in strips that a tile can read whole. Those from `first_packed` on are copies.
struct Strips {
  InPanel y;
  int64_t depth;
  int64_t first_packed;
  float* room;

  OutPanel packed(int64_t column) const { return {room + (column - first_packed) * depth, strip_columns, 1}; }
  InPanel at(int64_t column) const {
    return column < first_packed ? y.from(0, column) : packed(column).read_only();
  }
};

float* packing_room() {
  struct alignas(64) Room {
    std::array<float, tuning::packed_depth * tuning::packed_columns> cells;
  };
  // Too large for the stack of every caller's thread.
  thread_local const auto room = std::make_unique_for_overwrite<Room>();
  return room->cells.data();
}

/// Contiguous rows of a full strip.
HWY_INLINE void pack_rows(int64_t rows, float* to, InPanel from) {
  const Wide d;
  for (int64_t row = 0; row < rows; ++row, to += strip_columns) {
    hn::Store(hn::LoadU(d, from.at(row, 0)), d, to);
    hn::Store(hn::LoadU(d, from.at(row, 0) + wide_lanes), d, to + wide_lanes);
  }
}

HWY_INLINE Strips strips_of(const InPanel& y, int64_t depth, int64_t columns, bool in_place) {
  const int64_t rest = columns % strip_columns;
  const bool ragged = rest != 0 && rest != tiles_for(rest).columns;
  if (in_place && !ragged) return {y, depth, columns, nullptr};
  const Strips strips{y, depth, in_place ? columns - rest : 0, packing_room()};
  if (ragged) std::fill_n(strips.packed(columns - rest).data, depth * strip_columns, 0.0F);
  const int64_t whole = y.column_stride == 1 ? columns - rest : strips.first_packed;
  for (int64_t top = 0; top < depth; top += tuning::packed_band) {
    for (int64_t column = strips.first_packed; column < whole; column += strip_columns) {
      pack_rows(std::min(tuning::packed_band, depth - top), strips.packed(column).at(top, 0),
                y.from(top, column));
    }
  }
  for (int64_t column = whole; column < columns; column += strip_columns) {
    copy_block({depth, std::min(strip_columns, columns - column)}, strips.packed(column), y.from(0, column));
  }
  return strips;
}

HWY_INLINE void multiply_strips(Block block, Stretch stretch, const OutPanel& out, const InPanel& x,
                                const Strips& y) {
  HWY_ALIGN float room[tile_rows * tuning::packed_depth];
  const bool packs_x =
      std::abs(x.column_stride) >= tuning::far_stride && block.columns >= tuning::reused_columns;
  const int64_t full_strips =
      y.first_packed == 0 && out.column_stride == 1 ? block.columns / strip_columns : 0;
  for (int64_t row = 0, rows = 0; row < block.rows; row += rows) {
    // The last two tiles share their rows evenly, since a low tile waits on its own additions.
    const int64_t left = block.rows - row;
    rows = left > tile_rows && left < 2 * tile_rows ? (left + 1) / 2 : std::min(left, tile_rows);
    InPanel factors = x.from(row, 0);
    if (packs_x) {
      copy_block({stretch.depth, rows}, {room, tile_rows, 1}, factors.transposed());
      factors = {room, 1, tile_rows};
    }
    const int64_t full = rows == tile_rows && (packs_x || x.column_stride == 1) ? full_strips : 0;
    if (full > 0) {
      const bool looks_ahead = left >= 2 * tile_rows && stretch.depth >= tuning::shallow_product;
      const InPanel next_x = x.from(looks_ahead ? row + tile_rows : row, 0);
      (packs_x ? multiply_tile_row<tile_rows> : multiply_tile_row<1>)(stretch, full, out.from(row, 0),
                                                                      factors, y.room,
                                                                      looks_ahead ? &next_x : nullptr);
    }
    for (int64_t column = full * strip_columns; column < block.columns; column += strip_columns) {
      const int64_t columns = std::min(strip_columns, block.columns - column);
      const Tiles& tiles = tiles_for(columns);
      const TileKernel kernel = tiles.by_rows[static_cast<size_t>(rows - 1)];
      if (out.column_stride == 1 && columns == tiles.columns) {
        kernel(stretch, out.from(row, column), factors, y.at(column));
      } else {
        multiply_aside(kernel, {rows, columns}, stretch, out.from(row, column), factors, y.at(column));
      }
    }
  }
}

HWY_INLINE void multiply_floats(Block block, int64_t depth, const OutPanel& out, const InPanel& x,
                                const InPanel& y) {
  // Packing y pays only if it is too large for the nearest cache and is read many times.
  const bool small = depth * std::abs(y.row_stride) <= tuning::unpacked_cells;
  const bool seldom_read = block.rows <= tuning::unpacked_rows;
  const bool in_place = y.column_stride == 1 && (small || seldom_read);
  int64_t deepest = tuning::packed_depth;
  int64_t widest = tuning::packed_columns;
  if (seldom_read && !in_place) widest = strip_columns;
  if (in_place && !small && block.columns > strip_columns) {
    deepest = tuning::streamed_depth;
    widest = tuning::streamed_columns;
  }
  for (int64_t column = 0; column < block.columns; column += widest) {
    const int64_t columns = std::min(widest, block.columns - column);
    for (int64_t t = 0; t < depth; t += deepest) {
      const Stretch stretch{std::min(deepest, depth - t), t > 0};
      multiply_strips({block.rows, columns}, stretch, out.from(0, column), x.from(0, t),
                      strips_of(y.from(t, column), stretch.depth, columns, in_place));
    }
  }
}

/// A part of the left factor and of the result, in float32.
struct alignas(64) WidenedRoom {
  std::array<float, tuning::widened_rows * tuning::packed_depth> x;
  std::array<float, tuning::widened_rows * tuning::packed_columns> sums;
};

Strips widened_strips(const AnyInPanel& y, int64_t depth, int64_t columns) {
  const Strips strips{{}, depth, 0, packing_room()};
  const int64_t rest = columns % strip_columns;
  if (rest != 0) std::fill_n(strips.packed(columns - rest).data, depth * strip_columns, 0.0F);
  const int64_t band = y.column_stride == 1 && columns > strip_columns ? tuning::packed_band : depth;
  for (int64_t top = 0; top < depth; top += band) {
    for (int64_t column = 0; column < columns; column += strip_columns) {
      convert_block({std::min(band, depth - top), std::min(strip_columns, columns - column)},
                    {strips.packed(column).at(top, 0), strip_columns, 1}, y.from(top, column));
    }
  }
  return strips;
}

/// The floats run along the same axis as the cells, so nothing is transposed.
InPanel widened_panel(Block block, const AnyInPanel& source, float* room) {
  if (std::abs(source.row_stride) == 1 && source.column_stride != 1) {
    convert_block({block.columns, block.rows}, {room, block.rows, 1}, source.transposed());
    return {room, 1, block.rows};
  }
  convert_block(block, {room, block.columns, 1}, source);
  return {room, block.columns, 1};
}

/// The block fits WidenedRoom.
void multiply_widened(Block block, int64_t depth, const AnyOutPanel& out, const AnyInPanel& x,
                      const AnyInPanel& y) {
  thread_local const auto room = std::make_unique_for_overwrite<WidenedRoom>();
  const OutPanel sums{room->sums.data(), block.columns, 1};
  for (int64_t t = 0; t < depth; t += tuning::packed_depth) {
    const Stretch stretch{std::min(tuning::packed_depth, depth - t), t > 0};
    multiply_strips(block, stretch, sums,
                    widened_panel({block.rows, stretch.depth}, x.from(0, t), room->x.data()),
                    widened_strips(y.from(t, 0), stretch.depth, block.columns));
  }
  convert_block(block, out, {sums.data, sums.row_stride, 1});
}

HWY_NOINLINE void multiply_halves(Block block, int64_t depth, const AnyOutPanel& out, const AnyInPanel& x,
                                  const AnyInPanel& y) {
  for (int64_t row = 0; row < block.rows; row += tuning::widened_rows) {
    for (int64_t column = 0; column < block.columns; column += tuning::packed_columns) {
      multiply_widened({std::min(tuning::widened_rows, block.rows - row),
                        std::min(tuning::packed_columns, block.columns - column)},
                       depth, out.from(row, column), x.from(row, 0), y.from(0, column));
    }
  }
}

}  // namespace

void multiply_block(Block block, int64_t depth, const AnyOutPanel& out, const AnyInPanel& x,
                    const AnyInPanel& y) {
  if (out.data.is_half()) return multiply_halves(block, depth, out, x, y);
  multiply_floats(block, depth, out.as<float>(), x.as<float>(), y.as<float>());
}

}  // namespace kernlaw::impl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
