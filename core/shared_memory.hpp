// A file in memory. The checker and a subject's process both map it, so that no buffer need go through a
// pipe. Its pages exist only once they are touched, which shows an access to the holes of a sparse buffer.
#pragma once

#include "core/descriptor.hpp"
#include "core/pages.hpp"

namespace kernlaw {

class SharedMemory {
 public:
  SharedMemory();

  /// For the subject to inherit. -1 if the system gives no such memory.
  int descriptor() const { return file_.get(); }
  /// The first cells, after growing if need be. Empty if it cannot grow so far.
  std::span<float> first(Index count);
  /// All of it, which is more than was asked for.
  std::span<float> cells() const { return pages_.cells(); }

  /// How many cells a subject is to map for a buffer. A far stride's many are not asked of it again.
  Index cells_to_map(Index buffer_cells, bool is_sparse);

  /// Frees every page outside the segments. Throws InputError if the system cannot.
  void clear_holes(const std::vector<std::span<float>>& segments);
  /// The first page outside the segments that has been read or written since, in bytes from the start.
  std::optional<Index> touched_hole(const std::vector<std::span<float>>& segments) const;

 private:
  /// Calls visit(first byte, end, first touched byte) for each hole that has pages.
  template <class Visit>
  void for_each_touched_hole(const std::vector<std::span<float>>& segments, Visit visit) const;

  Descriptor file_;
  Pages pages_;
  Index dense_cells_ = 0;
};

/// Frees some whole pages of a SharedMemory, so that `is_touched` can tell of any access to them.
void make_hole(std::span<std::byte> pages);
bool is_touched(std::span<std::byte> page);
/// Whether that works on this system.
bool memory_has_holes();
/// Whether it also lets us map the tens of GiB that a far stride spans.
bool can_map_far_strides();

}  // namespace kernlaw
