#include "laws/memory/storage.hpp"

#include <fmt/format.h>

namespace kernlaw {

std::byte* Storage::reserve(const BufferPlan& plan) {
  const Index bytes = plan.bytes_of(plan.size);
  if (plan.is_sparse) {
    if (!sparse_) sparse_.emplace();
    const std::span<float> cells = sparse_->first(bytes / sizeof(float));
    if (!cells.empty()) return std::as_writable_bytes(cells).data();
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
