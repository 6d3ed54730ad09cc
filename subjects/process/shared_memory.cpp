#include "subjects/process/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "subjects/protocol/protocol.hpp"

namespace kernlaw {

SharedMemory::SharedMemory() {
  const Descriptor file(memfd_create("kernlaw", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  // A subject that could shorten the file could make the checker crash.
  if (!file || fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) return;
  // Its number must be none of those that a child's descriptors are about to get.
  file_ = Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, protocol::memory_descriptor + 1));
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
