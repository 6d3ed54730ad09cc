#include "core/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>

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
    // In whole pages of any size, since a part of one cannot be freed.
    const Index wanted = with_slack(count) / spare_cells * spare_cells;
    // Growing a file past the user's limit raises a signal.
    rlimit file_size{};
    if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || wanted * sizeof(float) > file_size.rlim_cur) return {};
    if (ftruncate(file_.get(), static_cast<off_t>(wanted * sizeof(float))) != 0) return {};
    if (!pages_.map(wanted, file_.get())) return {};
  }
  return cells().first(count);
}

Index SharedMemory::cells_to_map(Index buffer_cells, bool is_sparse) {
  if (is_sparse) return cells().size();
  if (buffer_cells + spare_cells > dense_cells_)
    dense_cells_ = std::min<Index>(with_slack(buffer_cells) / spare_cells * spare_cells, cells().size());
  return dense_cells_;
}

template <class Visit>
void SharedMemory::for_each_touched_hole(const std::vector<std::span<float>>& segments, Visit visit) const {
  const auto offset_of = [&](const float* cell) -> off_t { return (cell - cells().data()) * sizeof(float); };
  off_t first = 0;
  for (std::size_t i = 0; i <= segments.size(); ++i) {
    const std::span<float> next = i < segments.size() ? segments[i] : cells().last(0);
    const off_t end = offset_of(next.data());
    // ENXIO says that no page follows. After any other error, the hole is not known to be untouched.
    const off_t touched = lseek(file_.get(), first, SEEK_DATA);
    if (first < end && touched < end && (touched >= 0 || errno != ENXIO))
      visit(first, end, std::max(first, touched));
    first = offset_of(next.data() + next.size());
  }
}

void SharedMemory::clear_holes(const std::vector<std::span<float>>& segments) {
  for_each_touched_hole(segments, [&](off_t first, off_t end, off_t) {
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, first, end - first);
  });
  if (touched_hole(segments))
    throw InputError("a far stride cannot be tried, since this system's memory files have no holes");
}

std::optional<Index> SharedMemory::touched_hole(const std::vector<std::span<float>>& segments) const {
  std::optional<Index> lowest;
  for_each_touched_hole(segments, [&](off_t, off_t, off_t touched) { lowest = lowest.value_or(touched); });
  return lowest;
}

void make_hole(std::span<std::byte> pages) { madvise(pages.data(), pages.size(), MADV_REMOVE); }

bool is_touched(std::span<std::byte> page) {
  unsigned char state = 0;
  return mincore(page.data(), 1, &state) != 0 || (state & 1U) != 0;
}

bool memory_has_holes() {
  static const bool has_holes = [] {
    SharedMemory memory;
    const std::span<std::byte> page = std::as_writable_bytes(memory.first(getpagesize() / sizeof(float)));
    if (page.empty()) return false;
    page[0] = std::byte{1};
    const bool was_touched = is_touched(page);
    make_hole(page);
    return was_touched && !is_touched(page);
  }();
  return has_holes;
}

bool can_map_far_strides() {
  // Each worker maps such a buffer twice, so no cap that anyone would set is sure to be enough.
  rlimit addresses{};
  rlimit file_size{};
  return getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur == RLIM_INFINITY &&
         getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur >= Index{1} << 38 &&
         memory_has_holes();
}

}  // namespace kernlaw
