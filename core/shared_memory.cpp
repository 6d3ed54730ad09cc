#include "core/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

namespace kernlaw {

SharedMemory::SharedMemory() {
  const Descriptor file(memfd_create("kernlaw", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  // A subject that could shorten the file could make the checker crash.
  if (!file || fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) return;
  // A child's streams and this memory are about to get the descriptors from 0 to 3.
  file_ = Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, 4));
}

std::span<float> SharedMemory::first(Index count) {
  if (count + spare_cells > cells().size()) {
    const Index wanted = with_room_to_grow(count);
    // Growing a file past the user's limit raises a signal.
    rlimit file_size{};
    if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || wanted * sizeof(float) > file_size.rlim_cur) return {};
    if (ftruncate(file_.get(), static_cast<off_t>(wanted * sizeof(float))) != 0) return {};
    if (!pages_.map(wanted, file_.get())) return {};
  }
  return cells().first(count);
}

}  // namespace kernlaw
