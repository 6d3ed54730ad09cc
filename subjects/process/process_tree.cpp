#include "subjects/process/process_tree.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>
#include <optional>
#include <string>

#include "core/descriptor.hpp"

namespace kernlaw {
namespace {

struct Listed {
  ProcessUse use;
  pid_t parent = 0;
  pid_t group = 0;
};

std::optional<Listed> listed(int proc, const std::string& id) {
  const Descriptor file(openat(proc, (id + "/stat").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> line{};
  if (!file || read(file.get(), line.data(), line.size() - 1) <= 0) return std::nullopt;
  // The name, in parentheses, may hold any character. proc(5) lists the fields after it.
  const char* after_name = std::strrchr(line.data(), ')');
  Listed process{{std::stoi(id)}};
  unsigned long pages = 0;
  if (after_name == nullptr ||
      std::sscanf(after_name,
                  ") %*c %d %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %lu",
                  &process.parent, &process.group, &pages) != 3)
    return std::nullopt;
  process.use.resident_bytes = std::uint64_t{pages} * sysconf(_SC_PAGESIZE);
  return process;
}

}  // namespace

std::vector<ProcessUse> processes_under(pid_t group) {
  std::vector<Listed> others;
  const auto close_folder = [](DIR* folder) { closedir(folder); };
  const std::unique_ptr<DIR, decltype(close_folder)> proc(opendir("/proc"));
  while (const dirent* entry = proc ? readdir(proc.get()) : nullptr) {
    if (entry->d_name[0] < '1' || entry->d_name[0] > '9') continue;
    if (const auto process = listed(dirfd(proc.get()), entry->d_name)) others.push_back(*process);
  }
  std::vector<ProcessUse> found;
  const auto move_found = [&](const auto& belongs) {
    std::erase_if(others, [&](const Listed& process) {
      if (belongs(process)) found.push_back(process.use);
      return belongs(process);
    });
  };
  move_found([&](const Listed& process) { return process.group == group; });
  for (std::size_t next = 0; next < found.size(); ++next)
    move_found([parent = found[next].id](const Listed& process) { return process.parent == parent; });
  return found;
}

std::uint64_t own_share_of(const ProcessUse& process) {
  std::ifstream file("/proc/" + std::to_string(process.id) + "/smaps_rollup");
  std::uint64_t kibibytes = 0;
  for (std::string token; file >> token;) {
    if (token == "Pss:" && file >> kibibytes) return kibibytes << 10U;
  }
  return process.resident_bytes;
}

}  // namespace kernlaw
