#include "core/room.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <fstream>

namespace kernlaw {
namespace {

constexpr Index assumed_bytes = max_cells * bytes_for_a_cell;

Index free_bytes() {
  Index bytes = UINT64_MAX;
  std::ifstream memory("/proc/meminfo");
  for (std::string word; memory >> word;) {
    if (Index kibibytes = 0; word == "MemAvailable:" && memory >> kibibytes) bytes = kibibytes << 10U;
  }
  // A container may have less than its machine. With no limit, the file holds a word.
  if (Index most = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> most) bytes = std::min(bytes, most);
  rlimit addresses{};
  return getrlimit(RLIMIT_AS, &addresses) == 0 ? std::min<Index>(bytes, addresses.rlim_cur) : bytes;
}

}  // namespace

Index cells_that_fit(Index bytes_each) {
  return std::min(std::max(free_bytes(), assumed_bytes) / bytes_each, cell_limit);
}

void require_room(Index cells, std::string_view what, Index bytes_each) {
  if (cells <= assumed_bytes / bytes_each) return;
  if (cells > cell_limit) throw InputError(fmt::format("{} is past the limit of 2^32 cells", what));
  const Index most = cells_that_fit(bytes_each);
  if (cells <= most) return;
  throw InputError(
      fmt::format("{} has {} cells, which need about {} GiB. The free memory is enough for {} cells", what,
                  cells, (cells * bytes_each >> 30U) + 1, most));
}

}  // namespace kernlaw
