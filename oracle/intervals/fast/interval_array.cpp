#include "oracle/intervals/fast/interval_array.hpp"

#include <cstring>

namespace kernlaw::oracle::intervals {

Index cells_in(const Box& box, Indices indices) {
  Index cells = 1;
  formulas::for_each_index(indices, [&](std::size_t index) { cells *= box[index].count; });
  return cells;
}

IndexStrides strides_over(const Box& box, Indices indices) {
  IndexStrides strides{};
  for (Index stride = 1; indices != 0; indices ^= std::bit_floor(indices)) {
    const int last = std::bit_width(indices) - 1;
    strides[last] = stride;
    stride *= box[last].count;
  }
  return strides;
}

IntervalArray::IntervalArray(Indices uses, Index cells, bool is_points) : uses(uses), cells(cells) {
  // Both arrays start on a cache line.
  const Index padded = (cells + 2 * lane_padding - 1) / lane_padding * lane_padding;
  storage_ = some_doubles(is_points ? padded : 2 * padded);
  ends = {storage_.get(), storage_.get() + (is_points ? 0 : padded)};
  // The padding is zeroed, since stray bits could be subnormals, which are slow.
  std::fill_n(ends.low + cells, lane_padding, 0.0);
  std::fill_n(ends.high + cells, lane_padding, 0.0);
}

void IntervalArray::join_equal_ends() {
  if (std::memcmp(ends.low, ends.high, cells * sizeof(double)) == 0) ends.high = ends.low;
}

IntervalArray IntervalArray::of(double low, double high) {
  IntervalArray array(0, 1, low == high);
  array.ends.low[0] = low;
  array.ends.high[0] = high;
  return array;
}

IntervalArray spread(const IntervalArray& array, Indices indices, const Box& box) {
  IntervalArray wider(indices, cells_in(box, indices), array.is_points());
  for_each_run(box, indices, strides_over(box, array.uses), {}, [&](const BoxRun& run) {
    const auto copy = [&](const double* from, double* to) {
      if (run.stride[0] == 0) {
        std::fill_n(to + run.cell, run.length, from[run.offset[0]]);
      } else {
        std::copy_n(from + run.offset[0], run.length, to + run.cell);
      }
    };
    copy(array.ends.low, wider.ends.low);
    if (!array.is_points()) copy(array.ends.high, wider.ends.high);
  });
  return wider;
}

std::vector<Index> offsets_over(const Box& box, Indices indices, const IndexStrides& strides) {
  std::vector<Index> offsets(cells_in(box, indices));
  for_each_run(box, indices, strides, {}, [&](const BoxRun& run) {
    for (Index i = 0; i < run.length; ++i) offsets[run.cell + i] = run.offset[0] + i * run.stride[0];
  });
  return offsets;
}

void fit_tile(const Box& box, Indices indices, Index cells, TileShape& tile) {
  for (; indices != 0; indices ^= std::bit_floor(indices)) {
    const int last = std::bit_width(indices) - 1;
    tile[last] = std::clamp<Index>(cells, 1, box[last].count);
    cells /= tile[last];
  }
}

}  // namespace kernlaw::oracle::intervals
