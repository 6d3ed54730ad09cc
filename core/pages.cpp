#include "core/pages.hpp"

#include <sys/mman.h>

namespace kernlaw {

bool Pages::map(Index cells, int file) {
  unmap();  // The old cells go first: both at once would count against the memory limit.
  const int flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
  void* start = mmap(nullptr, cells * sizeof(float), PROT_READ | PROT_WRITE, flags, file, 0);
  if (start == MAP_FAILED) return false;
  // A huge page of a file would make the holes of a sparse buffer seem touched.
  if (file >= 0) madvise(start, cells * sizeof(float), MADV_NOHUGEPAGE);
  cells_ = {static_cast<float*>(start), cells};
  return true;
}

void Pages::unmap() {
  if (!cells_.empty()) munmap(cells_.data(), cells_.size_bytes());
  cells_ = {};
}

}  // namespace kernlaw
