#include "laws/memory/storage.hpp"

#include <fmt/format.h>

namespace kernlaw {

bool Storage::has_room_for_holes(const BufferPlan& plan) {
  if (!sparse_) sparse_.emplace();
  return !sparse_->first(plan.bytes_of(plan.size) / sizeof(float)).empty();
}

std::byte* Storage::reserve(const BufferPlan& plan, bool needs_holes) {
  const Index bytes = plan.bytes_of(plan.size);
  if (plan.is_sparse || needs_holes) {
    if (has_room_for_holes(plan)) return std::as_writable_bytes(sparse_->cells()).data();
    throw InputError(fmt::format(
        "a far stride cannot be tried: its buffer of {} MiB, nearly all of it holes, could not be "
        "mapped. See ulimit -v and ulimit -f",
        bytes >> 20U));
  }
  // A kernel in this process may write a little past its guards, and should then not harm the heap.
  constexpr Index spare = Index{1} << 16;
  if (size_ < bytes + spare) {
    bytes_.reset();
    size_ = 0;
    bytes_ = std::make_unique_for_overwrite<std::byte[]>(bytes + bytes / 4 + spare);
    size_ = bytes + bytes / 4 + spare;
  }
  void* start = bytes_.get();
  std::size_t available = size_;
  return static_cast<std::byte*>(std::align(aligned_bytes, bytes, start, available));
}

}  // namespace kernlaw
