#include "subjects/process/openmp_files.hpp"

#include <fmt/format.h>
#include <unistd.h>

namespace kernlaw {
namespace {

/// The process's id and the user's follow, with an underscore between them.
constexpr std::string_view openmp_prefix = "/dev/shm/__KMP_REGISTERED_LIB_";

}  // namespace

void remove_openmp_file_of(pid_t process) {
  unlink(fmt::format("{}{}_{}", openmp_prefix, process, getuid()).c_str());
}

std::string openmp_removal_script() {
  // In /proc/ID/stat the group is the third field after the name.
  return fmt::format(R"sh(for file in {0}*_{1}; do
  id=${{file#{0}}}
  read -r stat <"/proc/${{id%_*}}/stat" && set -- ${{stat##*) }} && [ "$3" = $$ ] && command -p rm -f "$file"
done)sh",
                     openmp_prefix, getuid());
}

}  // namespace kernlaw
