// Row-major walks over strided cells, in runs that stay long however short the last axes are.
#pragma once

#include "oracle/bit_exact/judge/fast/simd/loops.hpp"
#include "oracle/bit_exact/models/bulk.hpp"

namespace kernlaw::oracle::fast {

/// How many positions are processed at once. All their operands fit in the L1 cache.
inline constexpr Index chunk_size = 1024;
using Chunk = std::array<Word, chunk_size>;

class Walk {
 public:
  /// The shape must have cells.
  Walk(const Shape& shape, const Shape& strides);

  /// Calls `visit(run, positions_done)` on the runs that cover `count` positions from `first`.
  template <class Visit>
  void for_each_run(Index first, Index count, Visit visit) const;

  /// The words at `count` positions from `first`: in place if contiguous, or else copied to `buffer`.
  const Word* gather(const Word* cells, Index first, Index count, Word* buffer) const;

 private:
  /// The axes outside a line. A line is one axis, together with any short axes after it (in `table_`).
  Shape outer_extents_;
  Shape outer_strides_;
  Index line_length_ = 1;
  /// The stride of the line's own axis. `table_` has the offsets of the short axes' cells within one such
  /// step.
  Index stride_ = 0;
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
    line_offset += at[axis] * outer_strides_[axis];
  }
  Index within = first % line_length_;
  for (Index done = 0; done < count;) {
    Run run{line_offset + within * stride_, stride_, nullptr, std::min(count - done, line_length_ - within)};
    if (!table_.empty()) {
      const Index start = within % table_.size();
      run = {line_offset + within / table_.size() * stride_, 0, &table_[start],
             std::min(run.length, table_.size() - start)};
    }
    visit(run, done);
    done += run.length;
    within += run.length;
    if (within < line_length_) continue;
    within = 0;
    for (std::size_t axis = at.size(); axis-- > 0;) {
      line_offset += outer_strides_[axis];
      if (++at[axis] < outer_extents_[axis]) break;
      line_offset -= at[axis] * outer_strides_[axis];
      at[axis] = 0;
    }
  }
}

/// Cuts the output into slabs: runs of consecutive cells, small enough for their working arrays to stay in
/// cache. Calls `visit(slab, first_cell)` on each, until it returns false.
void for_each_slab(const Bulk& whole, const std::function<bool(const Bulk&, Index)>& visit);

}  // namespace kernlaw::oracle::fast
