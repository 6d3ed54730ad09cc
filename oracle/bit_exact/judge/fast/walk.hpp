// Row-major walks over strided cells, in runs that stay long however short the last axes are.
#pragma once

#include "oracle/bit_exact/judge/fast/simd/loops.hpp"
#include "oracle/bit_exact/models/bulk.hpp"

namespace kernlaw::oracle::fast {

/// How many places are worked on at once, so that all their operands stay in the first cache.
inline constexpr Index chunk_size = 1024;
using Chunk = std::array<Word, chunk_size>;

class Walk {
 public:
  /// The shape must have cells.
  Walk(const Shape& shape, const Shape& steps);

  /// Calls `visit(run, done)` on the runs that cover `count` places from `first`. `done` places came before.
  template <class Visit>
  void for_each_run(Index first, Index count, Visit visit) const;

  /// The words at those places: where they lie if they are contiguous, or else copied to `room`.
  const Word* gather(const Word* cells, Index first, Index count, Word* room) const;

 private:
  /// A line is the last axis that `table_` does not cover whole, with the short axes after it.
  Shape outer_extents_;
  Shape outer_steps_;
  Index line_length_ = 1;
  /// From one place to the next, or from one use of the table to the next.
  Index step_ = 0;
  std::vector<Index> table_;
};

template <class Visit>
void Walk::for_each_run(Index first, Index count, Visit visit) const {
  Shape at = outer_extents_;
  Index line_offset = 0;
  Index lines = first / line_length_;
  for (std::size_t axis = at.size(); axis-- > 0;) {
    at[axis] = lines % outer_extents_[axis];
    lines /= outer_extents_[axis];
    line_offset += at[axis] * outer_steps_[axis];
  }
  Index within = first % line_length_;
  for (Index done = 0; done < count;) {
    Run run{line_offset + within * step_, step_, nullptr, std::min(count - done, line_length_ - within)};
    if (!table_.empty()) {
      const Index start = within % table_.size();
      run = {line_offset + within / table_.size() * step_, 0, &table_[start],
             std::min(run.length, table_.size() - start)};
    }
    visit(run, done);
    done += run.length;
    within += run.length;
    if (within < line_length_) continue;
    within = 0;
    for (std::size_t axis = at.size(); axis-- > 0;) {
      line_offset += outer_steps_[axis];
      if (++at[axis] < outer_extents_[axis]) break;
      line_offset -= at[axis] * outer_steps_[axis];
      at[axis] = 0;
    }
  }
}

/// Calls `visit(slab, first_cell)` on parts of the output whose cells follow one another, until it returns
/// false. Each is small enough that what is kept for its cells stays in the caches.
void for_each_slab(const Bulk& whole, const std::function<bool(const Bulk&, Index)>& visit);

}  // namespace kernlaw::oracle::fast
