#include "oracle/intervals/fast/interval_array.hpp"

namespace kernlaw::oracle::intervals {

Index cells_in(const Box& box, Indices indices) {
  Index cells = 1;
  formulas::for_each_index(indices, [&](std::size_t index) { cells *= box[index].count; });
  return cells;
}

IndexSteps steps_over(const Box& box, Indices indices) {
  IndexSteps steps{};
  for (Index step = 1; indices != 0; indices ^= std::bit_floor(indices)) {
    const int last = std::bit_width(indices) - 1;
    steps[last] = step;
    step *= box[last].count;
  }
  return steps;
}

IntervalArray::IntervalArray(Indices uses, Index cells, bool is_points)
    : uses(uses), cells(cells), storage_(some_doubles((cells + lane_padding) * (is_points ? 1 : 2))) {
  ends = {storage_.get(), storage_.get() + (is_points ? 0 : cells + lane_padding)};
  // The padding is zeroed, since stray bits could be subnormals, which are slow.
  std::fill_n(ends.low + cells, lane_padding, 0.0);
  std::fill_n(ends.high + cells, lane_padding, 0.0);
}

IntervalArray IntervalArray::of(double low, double high) {
  IntervalArray block(0, 1, low == high);
  block.ends.low[0] = low;
  block.ends.high[0] = high;
  return block;
}

IntervalArray spread(const IntervalArray& block, Indices indices, const Box& box) {
  IntervalArray wider(indices, cells_in(box, indices), block.is_points());
  for_each_run(box, indices, steps_over(box, block.uses), {}, [&](const Run& run) {
    const auto copy = [&](const double* from, double* to) {
      if (run.step[0] == 0) {
        std::fill_n(to + run.cell, run.length, from[run.offset[0]]);
      } else {
        std::copy_n(from + run.offset[0], run.length, to + run.cell);
      }
    };
    copy(block.ends.low, wider.ends.low);
    if (!block.is_points()) copy(block.ends.high, wider.ends.high);
  });
  return wider;
}

std::vector<Index> offsets_over(const Box& box, Indices indices, const IndexSteps& steps) {
  std::vector<Index> offsets(cells_in(box, indices));
  for_each_run(box, indices, steps, {}, [&](const Run& run) {
    for (Index i = 0; i < run.length; ++i) offsets[run.cell + i] = run.offset[0] + i * run.step[0];
  });
  return offsets;
}

void fit_tile(const Box& box, Indices indices, Index cells, IndexSteps& tile) {
  for (; indices != 0; indices ^= std::bit_floor(indices)) {
    const int last = std::bit_width(indices) - 1;
    tile[last] = std::clamp<Index>(cells, 1, box[last].count);
    cells /= tile[last];
  }
}

}  // namespace kernlaw::oracle::intervals
