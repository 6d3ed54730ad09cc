// The values of one step of a formula, over a box of its indices.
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

/// A number for each index of a definition.
template <class T>
using PerIndex = std::array<T, formulas::most_indices>;
using Box = PerIndex<Range>;
using IndexSteps = PerIndex<Index>;

Index cells_in(const Box& box, Indices indices);
/// The distances in a row-major array over those indices, and 0 for any other.
IndexSteps steps_over(const Box& box, Indices indices);

/// Row-major over the indices that it depends on. Where every interval is one value, its two ends may be one
/// array. So it is with positions.
class IntervalArray {
 public:
  IntervalArray() = default;
  IntervalArray(Indices uses, Index cells, bool is_points = false);
  static IntervalArray of(double low, double high);

  Indices uses = 0;
  Index cells = 0;
  Ends ends;

  bool is_points() const { return ends.low == ends.high; }

 private:
  Doubles storage_;
};

/// The same values over more indices.
IntervalArray spread(const IntervalArray& block, Indices indices, const Box& box);
inline IntervalArray spread(IntervalArray&& block, Indices indices, const Box& box) {
  return block.uses == indices ? std::move(block) : spread(block, indices, box);
}

/// A run of cells of a box, and where they lie in two other arrays.
struct Run {
  Index cell = 0;
  Index length = 1;
  std::array<Index, 2> offset{};
  std::array<Index, 2> step{};
};

/// Goes through the box in row-major order, in runs that are as long as the two arrays' steps allow.
template <class Visit>
void for_each_run(const Box& box, Indices indices, const IndexSteps& first, const IndexSteps& second,
                  Visit visit) {
  struct Loop {
    Index count;
    std::array<Index, 2> step;
    Index at;
  };
  PerIndex<Loop> loops;
  std::size_t depth = 0;
  formulas::for_each_index(indices, [&](std::size_t index) {
    const Loop inner{box[index].count, {first[index], second[index]}, 0};
    if (inner.count == 1) return;
    Loop* outer = depth > 0 ? &loops[depth - 1] : nullptr;
    if (outer != nullptr &&
        outer->step == std::array{inner.step[0] * inner.count, inner.step[1] * inner.count}) {
      *outer = {outer->count * inner.count, inner.step, 0};
    } else {
      loops[depth++] = inner;
    }
  });
  Run run;
  if (depth > 0) {
    --depth;
    run = {0, loops[depth].count, {}, loops[depth].step};
  }
  for (bool more = true; more; run.cell += run.length) {
    visit(run);
    more = false;
    for (std::size_t level = depth; !more && level-- > 0;) {
      Loop& loop = loops[level];
      more = ++loop.at < loop.count;
      for (const std::size_t array : {0, 1})
        run.offset[array] += more ? loop.step[array] : loop.step[array] * (1 - loop.count);
      if (!more) loop.at = 0;
    }
  }
}

/// The offset of each cell of the box over `indices`, in an array with those steps.
std::vector<Index> offsets_over(const Box& box, Indices indices, const IndexSteps& steps);

/// Gives those indices, from the last back, as much of the box as keeps their product within `cells`.
void fit_tile(const Box& box, Indices indices, Index cells, IndexSteps& tile);

/// Cuts the box into tiles along those indices, and visits with each in its place. It is whole again
/// afterwards.
template <class Visit>
void for_each_tile(Box& box, Indices indices, const IndexSteps& tile, const Visit& visit) {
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
