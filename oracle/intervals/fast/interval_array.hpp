// The intervals of one node of a formula, over a box: a range for each index of its definition.
#pragma once

#include "oracle/intervals/fast/doubles.hpp"
#include "oracle/intervals/fast/simd/op_loops.hpp"

namespace kernlaw::oracle::intervals {

using formulas::first_indices;
using formulas::Indices;

struct Range {
  Index first = 0;
  Index count = 1;

  Index end() const { return first + count; }
};

/// One T for each index of a definition.
template <class T>
using PerIndex = std::array<T, formulas::most_indices>;
using Box = PerIndex<Range>;
using IndexStrides = PerIndex<Index>;
using TileShape = PerIndex<Index>;

Index cells_in(const Box& box, Indices indices);
/// The strides of a row-major array over those indices of the box. Any other index has stride 0.
IndexStrides strides_over(const Box& box, Indices indices);

/// Intervals in row-major order over the indices in `uses`. If each is a single value, as positions always
/// are, the lower and upper ends may share one array.
class IntervalArray {
 public:
  IntervalArray() = default;
  IntervalArray(Indices uses, Index cells, bool is_points = false);
  static IntervalArray of(double low, double high);

  Indices uses = 0;
  Index cells = 0;
  Ends ends;

  bool is_points() const { return ends.low == ends.high; }
  /// Makes it an array of points, if every interval is one.
  void join_equal_ends();

 private:
  Doubles storage_;
};

/// Broadcasts the array to more indices.
IntervalArray spread(const IntervalArray& array, Indices indices, const Box& box);
inline IntervalArray spread(IntervalArray&& array, Indices indices, const Box& box) {
  return array.uses == indices ? std::move(array) : spread(array, indices, box);
}

/// Consecutive cells of a box, with their offset and stride in each of two other arrays.
struct BoxRun {
  Index cell = 0;
  Index length = 1;
  std::array<Index, 2> offset{};
  std::array<Index, 2> stride{};
};

/// Visits the box in row-major order, in runs as long as the strides `first` and `second` allow.
template <class Visit>
void for_each_run(const Box& box, Indices indices, const IndexStrides& first, const IndexStrides& second,
                  Visit visit) {
  struct Loop {
    Index count;
    std::array<Index, 2> stride;
    Index at;
  };
  PerIndex<Loop> loops;
  std::size_t depth = 0;
  formulas::for_each_index(indices, [&](std::size_t index) {
    const Loop inner{box[index].count, {first[index], second[index]}, 0};
    if (inner.count == 1) return;
    Loop* outer = depth > 0 ? &loops[depth - 1] : nullptr;
    if (outer != nullptr &&
        outer->stride == std::array{inner.stride[0] * inner.count, inner.stride[1] * inner.count}) {
      *outer = {outer->count * inner.count, inner.stride, 0};
    } else {
      loops[depth++] = inner;
    }
  });
  BoxRun run;
  if (depth > 0) {
    --depth;
    run = {0, loops[depth].count, {}, loops[depth].stride};
  }
  for (bool more = true; more; run.cell += run.length) {
    visit(run);
    more = false;
    for (std::size_t level = depth; !more && level-- > 0;) {
      Loop& loop = loops[level];
      more = ++loop.at < loop.count;
      for (const std::size_t array : {0, 1})
        run.offset[array] += more ? loop.stride[array] : loop.stride[array] * (1 - loop.count);
      if (!more) loop.at = 0;
    }
  }
}

/// The offset of each cell of the box over `indices`, in an array with those strides.
std::vector<Index> offsets_over(const Box& box, Indices indices, const IndexStrides& strides);

/// Sets the tile's extent on each of `indices`, last first, as large as a tile of `cells` cells allows.
void fit_tile(const Box& box, Indices indices, Index cells, TileShape& tile);

/// Cuts the box into tiles along `indices`. Calls visit() with `box` set to each in turn, then restores it.
template <class Visit>
void for_each_tile(Box& box, Indices indices, const TileShape& tile, const Visit& visit) {
  if (indices == 0) return visit();
  const int index = std::countr_zero(indices);
  const Range whole = box[index];
  for (Index first = whole.first; first < whole.end(); first += tile[index]) {
    box[index] = {first, std::min(tile[index], whole.end() - first)};
    for_each_tile(box, indices & (indices - 1), tile, visit);
  }
  box[index] = whole;
}

}  // namespace kernlaw::oracle::intervals
