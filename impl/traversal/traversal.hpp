// The one strided traversal: from views of any layout to blocks, in a cache-friendly order, over threads.
#pragma once

#include <cstdlib>
#include <utility>

#include "impl/simd/block.hpp"
#include "impl/traversal/parallel.hpp"
#include "impl/traversal/views.hpp"

namespace kernlaw::impl {

/// The loops that visit each cell of a non-empty shape once in N operands, of which the first is written.
/// The order is chosen for speed alone, so it does not suit a sum.
template <std::size_t N>
class LoopNest {
 public:
  /// One distance in cells for each operand.
  using Offsets = std::array<std::int64_t, N>;

  LoopNest(const Shape& shape, const std::array<const Strides*, N>& strides) {
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) continue;
      Loop loop{static_cast<std::int64_t>(shape[axis]), {}};
      for (std::size_t i = 0; i < N; ++i) loop.strides[i] = (*strides[i])[axis];
      insert_by_stride(ascending(loop));
    }
    coalesce();
    while (depth_ < 2) loops_[depth_++] = {1, {}};
    const bool transposed = choose_rows();
    cut_blocks(transposed);
  }

  std::int64_t cells() const { return cells_; }
  std::int64_t blocks() const { return blocks_; }

  template <class Void>
  Panel<Void> panel(AnyPointer<Void> data, const Offsets& offsets, std::size_t operand) const {
    return {data + offsets[operand], loops_[1].strides[operand], loops_[0].strides[operand]};
  }

  /// Calls visit(block, offsets of its first cell) for the blocks numbered [begin, end).
  template <class Visit>
  void for_blocks(std::int64_t begin, std::int64_t end, const Visit& visit) const {
    std::array<std::int64_t, max_rank> at{};
    Offsets offsets = origin_;
    std::int64_t rest = begin;
    for (std::size_t level = 0; rest != 0; ++level) {
      at[level] = rest % steps(level) * step(level);
      rest /= steps(level);
      move(offsets, loops_[level], at[level]);
    }
    for (std::int64_t block = begin; block < end; ++block) {
      visit(Block{std::min(block_.rows, loops_[1].extent - at[1]),
                  std::min(block_.columns, loops_[0].extent - at[0])},
            offsets);
      for (std::size_t level = 0; level < depth_; ++level) {
        const std::int64_t next =
            at[level] + step(level) < loops_[level].extent ? at[level] + step(level) : 0;
        move(offsets, loops_[level], next - at[level]);
        at[level] = next;
        if (next != 0) break;
      }
    }
  }

 private:
  struct Loop {
    std::int64_t extent;
    Offsets strides;
  };

  static void move(Offsets& offsets, const Loop& loop, std::int64_t cells) {
    for (std::size_t i = 0; i < N; ++i) offsets[i] += cells * loop.strides[i];
  }

  /// How far one block reaches along a loop, and how many blocks cover it.
  std::int64_t step(std::size_t level) const {
    if (level >= 2) return 1;
    return level == 0 ? block_.columns : block_.rows;
  }
  std::int64_t steps(std::size_t level) const { return (loops_[level].extent - 1) / step(level) + 1; }

  /// Turns a loop round if it would write towards lower addresses.
  Loop ascending(Loop loop) {
    if (loop.strides[0] >= 0) return loop;
    move(origin_, loop, loop.extent - 1);
    for (std::int64_t& stride : loop.strides) stride = -stride;
    return loop;
  }

  void insert_by_stride(const Loop& loop) {
    std::size_t level = depth_++;
    for (; level > 0 && loops_[level - 1].strides[0] > loop.strides[0]; --level)
      loops_[level] = loops_[level - 1];
    loops_[level] = loop;
    cells_ *= loop.extent;
  }

  static bool continues(const Loop& inner, const Loop& outer) {
    for (std::size_t i = 0; i < N; ++i) {
      if (outer.strides[i] != inner.strides[i] * inner.extent) return false;
    }
    return true;
  }

  void coalesce() {
    std::size_t kept = 0;
    for (std::size_t level = 0; level < depth_; ++level) {
      if (kept > 0 && continues(loops_[kept - 1], loops_[level])) {
        loops_[kept - 1].extent *= loops_[level].extent;
      } else {
        loops_[kept++] = loops_[level];
      }
    }
    depth_ = kept;
  }

  /// If an input runs fastest along another loop than the result, makes that loop the rows of each block.
  bool choose_rows() {
    for (std::size_t i = 1; i < N; ++i) {
      std::size_t fastest = 0;
      for (std::size_t level = 1; level < depth_; ++level) {
        const std::int64_t distance = std::abs(loops_[level].strides[i]);
        if (distance != 0 && distance < std::abs(loops_[fastest].strides[i])) fastest = level;
      }
      if (fastest == 0) continue;
      for (; fastest > 1; --fastest) std::swap(loops_[fastest], loops_[fastest - 1]);
      return true;
    }
    return false;
  }

  void cut_blocks(bool transposed) {
    block_ = {loops_[1].extent, loops_[0].extent};
    if (block_.rows * block_.columns > tuning::block_cells) {
      const std::int64_t widest =
          transposed ? std::max(tuning::transposed_block_columns, tuning::block_cells / block_.rows)
                     : tuning::block_cells;
      block_.columns = std::min(block_.columns, widest);
      block_.rows = std::min(block_.rows, tuning::block_cells / block_.columns);
      blocks_ = steps(0) * steps(1);
    }
    for (std::size_t level = 2; level < depth_; ++level) blocks_ *= loops_[level].extent;
  }

  /// Innermost first: the columns of a block, its rows, and then the loops over blocks.
  std::array<Loop, max_rank> loops_{};
  std::size_t depth_ = 0;
  Offsets origin_{};
  Block block_{};
  std::int64_t cells_ = 1;
  std::int64_t blocks_ = 1;
};

/// Calls kernel(block, the panel of `out`, a panel for each input) until every cell is covered, from
/// several threads if there are many. The inputs are views with the shape of `out`.
template <class BlockKernel, class... Inputs>
void traverse(const BlockKernel& kernel, const View& out, const Inputs&... inputs) {
  if (cell_count(out.shape) == 0) return;
  const LoopNest<1 + sizeof...(Inputs)> nest(out.shape, {&out.strides, &inputs.strides...});
  const bool uncached = nest.cells() >= tuning::uncached_cells;
  const auto visit = [&](Block block, const auto& offsets) {
    [&]<std::size_t... i>(std::index_sequence<i...>) {
      kernel(block,
             nest.panel(first_cell(out), offsets, 0)
                 .with_uncached(uncached && block.columns >= tuning::uncached_row),
             nest.template panel<const void>(first_cell(inputs), offsets, i + 1)...);
    }
    (std::index_sequence_for<Inputs...>());
  };
  for_each_range(nest.blocks(), nest.cells(),
                 [&](std::int64_t begin, std::int64_t end) { nest.for_blocks(begin, end, visit); });
}

}  // namespace kernlaw::impl
