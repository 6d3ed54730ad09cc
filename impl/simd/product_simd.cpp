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
static_assert(tuning::least_packed_side % strip_columns == 0);
/// Between packed rows of the left factor. At a power of two they would compete for a few sets of the cache.
constexpr int64_t packed_pitch = tuning::most_packed_depth + line_cells;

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
  HWY_UNROLL(12)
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
    HWY_UNROLL(12)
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
  HWY_UNROLL(12)
  for (int i = 0; i < rows; ++i) {
    HWY_UNROLL(2)
    for (int j = 0; j < vectors; ++j) hn::StoreU(with_one_nan(d, sums[i][j]), d, to.at(i, 0) + j * lanes(d));
  }
}

/// Asks for some columns of the next tile's rows of a matrix that is contiguous along either axis.
template <int height>
HWY_INLINE void prefetch(const InPanel& rows, int64_t begin, int64_t end) {
  if (rows.column_stride != 1) {
    for (int64_t column = begin; column < end; ++column)
      __builtin_prefetch(rows.at(height - 1, column), 0, 2);
    return;
  }
  for (int64_t column = begin; column < end; column += line_cells) {
    HWY_UNROLL(12)
    for (int64_t row = 0; row < height; ++row) __builtin_prefetch(rows.at(row, column), 0, 2);
  }
}

/// Full tiles side by side, on packed strips of y. A processor can only just issue the arithmetic and the
/// loads, so the strides of x are constants, but for a row stride of 0, which stands for its own. Unless
/// `next_x` is null, each tile also fetches a share of what the row of tiles below will need.
template <int rows, int64_t x_row_stride, int64_t x_column_stride>
HWY_NOINLINE void multiply_tile_row(Stretch stretch, int64_t strips, const OutPanel& out, const InPanel& x,
                                    const float* y, const InPanel* next_x) {
  const OutPanel to{out.data, out.row_stride, 1};
  const InPanel left{x.data, x_row_stride == 0 ? x.row_stride : x_row_stride, x_column_stride};
  const int64_t share = next_x == nullptr ? 0 : share_of(stretch.depth, strips, line_cells);
  for (int64_t strip = 0; strip < strips; ++strip) {
    const int64_t column = strip * strip_columns;
    if (next_x != nullptr) {
      prefetch<rows>(*next_x, strip * share, std::min(stretch.depth, (strip + 1) * share));
      prefetch<rows>(to.from(rows, 0).read_only(), column, column + strip_columns);
    }
    multiply_tile<rows, 2, Wide, true>(stretch, to.from(0, column), left,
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

/// For so many rows and columns of y. That may be too large for the stack of a caller's thread.
float* packing_room(int64_t depth, int64_t columns) {
  thread_local std::unique_ptr<float[]> room;
  thread_local size_t room_cells = 0;
  const auto cells = static_cast<size_t>(depth * (columns + strip_columns - 1) + line_cells);
  if (room_cells < cells) {
    room = std::make_unique_for_overwrite<float[]>(cells);
    room_cells = cells;
  }
  void* start = room.get();
  size_t bytes = cells * sizeof(float);
  return static_cast<float*>(std::align(line_cells * sizeof(float), sizeof(float), start, bytes));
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
  const int64_t first_packed = in_place ? columns - rest : 0;
  const Strips strips{y, depth, first_packed, packing_room(depth, columns - first_packed)};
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

/// Whole tiles of that height, by packed strips of y. Gives the number of rows that they cover.
template <int height>
HWY_NOINLINE int64_t multiply_packed(int64_t rows, int64_t strips, Stretch stretch, const OutPanel& out,
                                     const InPanel& x, const float* y) {
  // Read in place, the rows of x need an address register each, and may compete for one set of the cache.
  HWY_ALIGN float room[height * packed_pitch];
  const bool by_columns = std::abs(x.row_stride) < std::abs(x.column_stride);
  const OutPanel packed = by_columns ? OutPanel{room, 1, height} : OutPanel{room, packed_pitch, 1};
  const auto tile_row =
      by_columns ? multiply_tile_row<height, 1, height> : multiply_tile_row<height, packed_pitch, 1>;
  int64_t row = 0;
  for (; row + height <= rows; row += height) {
    if (by_columns) {
      copy_block({stretch.depth, height}, packed.transposed(), x.from(row, 0).transposed());
    } else {
      copy_block({height, stretch.depth}, packed, x.from(row, 0));
    }
    const bool is_last = row + 2 * height > rows;
    const InPanel next_x = x.from(is_last ? row : row + height, 0);
    tile_row(stretch, strips, out.from(row, 0), packed.read_only(), y, is_last ? nullptr : &next_x);
  }
  return row;
}

/// The strips that whole tiles can take straight from the packed y to the result.
HWY_INLINE int64_t full_strips_of(Block block, const OutPanel& out, const Strips& y) {
  return y.first_packed == 0 && out.column_stride == 1 ? block.columns / strip_columns : 0;
}

/// Any block, in tiles of up to tile_rows.
HWY_INLINE void multiply_small(Block block, Stretch stretch, const OutPanel& out, const InPanel& x,
                               const Strips& y) {
  HWY_ALIGN float room[tile_rows * tuning::most_packed_depth];
  const bool packs_x =
      std::abs(x.column_stride) >= tuning::far_stride && block.columns >= tuning::reused_columns;
  const int64_t full_strips = full_strips_of(block, out, y);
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
      const auto tile_row =
          packs_x ? multiply_tile_row<tile_rows, 1, tile_rows> : multiply_tile_row<tile_rows, 0, 1>;
      tile_row(stretch, full, out.from(row, 0), factors, y.room, looks_ahead ? &next_x : nullptr);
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

/// Whole tiles take the top left of the block, and smaller ones what is beside and below that.
HWY_NOINLINE void multiply_large(Block block, Stretch stretch, const OutPanel& out, const InPanel& x,
                                 const Strips& y, bool tall) {
  const int64_t strips = full_strips_of(block, out, y);
  const auto whole_tiles = tall ? multiply_packed<tuning::tall_tile_rows> : multiply_packed<tile_rows>;
  const int64_t rows = whole_tiles(block.rows, strips, stretch, out, x, y.room);
  const int64_t columns = strips * strip_columns;
  if (columns < block.columns) {
    multiply_small({rows, block.columns - columns}, stretch, out.from(0, columns), x,
                   {{}, y.depth, 0, y.packed(columns).data});
  }
  if (rows < block.rows)
    multiply_small({block.rows - rows, block.columns}, stretch, out.from(rows, 0), x.from(rows, 0), y);
}

HWY_INLINE void multiply_strips(Block block, Stretch stretch, const OutPanel& out, const InPanel& x,
                                const Strips& y, bool tall) {
  const bool is_wide = full_strips_of(block, out, y) * strip_columns >= tuning::wide_product;
  if (is_wide && stretch.depth >= tuning::shallow_product) {
    multiply_large(block, stretch, out, x, y, tall);
  } else {
    multiply_small(block, stretch, out, x, y);
  }
}

HWY_INLINE void multiply_floats(Block block, int64_t depth, const OutPanel& out, const InPanel& x,
                                const InPanel& y, const ProductTiling& tiling) {
  // Packing y pays only if it is too large for the nearest cache and is read many times.
  const bool small = depth * std::abs(y.row_stride) <= tuning::unpacked_cells;
  const bool seldom_read = block.rows <= tuning::unpacked_rows;
  const bool in_place = y.column_stride == 1 && (small || seldom_read);
  int64_t deepest = tiling.depth;
  int64_t widest = tiling.columns;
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
                      strips_of(y.from(t, column), stretch.depth, columns, in_place), tiling.tall);
    }
  }
}

/// A part of the left factor and of the result, in float32.
struct alignas(64) WidenedRoom {
  std::array<float, tuning::widened_rows * tuning::most_packed_depth> x;
  std::array<float, tuning::widened_rows * tuning::widened_columns> sums;
};

Strips widened_strips(const AnyInPanel& y, int64_t depth, int64_t columns) {
  const Strips strips{{}, depth, 0, packing_room(depth, columns)};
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
                      const AnyInPanel& y, const ProductTiling& tiling) {
  thread_local const auto room = std::make_unique_for_overwrite<WidenedRoom>();
  const OutPanel sums{room->sums.data(), block.columns, 1};
  for (int64_t t = 0; t < depth; t += tiling.depth) {
    const Stretch stretch{std::min(tiling.depth, depth - t), t > 0};
    multiply_strips(block, stretch, sums,
                    widened_panel({block.rows, stretch.depth}, x.from(0, t), room->x.data()),
                    widened_strips(y.from(t, 0), stretch.depth, block.columns), tiling.tall);
  }
  convert_block(block, out, {sums.data, sums.row_stride, 1});
}

HWY_NOINLINE void multiply_halves(Block block, int64_t depth, const AnyOutPanel& out, const AnyInPanel& x,
                                  const AnyInPanel& y, const ProductTiling& tiling) {
  const int64_t widest = std::min(tiling.columns, tuning::widened_columns);
  for (int64_t row = 0; row < block.rows; row += tuning::widened_rows) {
    for (int64_t column = 0; column < block.columns; column += widest) {
      multiply_widened(
          {std::min(tuning::widened_rows, block.rows - row), std::min(widest, block.columns - column)}, depth,
          out.from(row, column), x.from(row, 0), y.from(0, column), tiling);
    }
  }
}

}  // namespace

void multiply_block(Block block, int64_t depth, const AnyOutPanel& out, const AnyInPanel& x,
                    const AnyInPanel& y, const ProductTiling& tiling) {
  if (out.data.is_16_bit()) return multiply_halves(block, depth, out, x, y, tiling);
  multiply_floats(block, depth, out.as<float>(), x.as<float>(), y.as<float>(), tiling);
}

}  // namespace kernlaw::impl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
