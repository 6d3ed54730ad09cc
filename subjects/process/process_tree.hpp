// The processes that a subject has started, as /proc shows them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace kernlaw {

struct ProcessUse {
  pid_t id = 0;
  std::uint64_t resident_bytes = 0;
};

/// The members of a process group, and their descendants in any group.
std::vector<ProcessUse> processes_under(pid_t group);

/// Its resident bytes, with each page divided among the processes that share it. This is slow to find.
std::uint64_t own_share_of(const ProcessUse& process);

}  // namespace kernlaw
