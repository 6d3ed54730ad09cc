// LLVM's and Intel's OpenMP, which PyTorch may load, keep a file in shared memory for each process. They
// remove it at exit, so a process that crashes or is killed leaves it behind.
#pragma once

#include <sys/types.h>

#include <string>

namespace kernlaw {

void remove_openmp_file_of(pid_t process);

/// Shell code that removes the files of the live members of the group that the shell leads.
std::string openmp_removal_script();

}  // namespace kernlaw
