// Grading needs PyTorch, so the Python package does it.
#include <unistd.h>

#include <cstring>

#include "runner/cli/commands/commands.hpp"
#include "subjects/python/command.hpp"

namespace kernlaw::commands {

void grade(const std::vector<std::string>& arguments) {
  const std::optional<std::string> python = python_with({"kernlaw", "torch"});
  if (!python)
    throw InputError("grade needs a python3 on PATH that has PyTorch and kernlaw's Python package");
  setenv("KERNLAW", std::filesystem::read_symlink("/proc/self/exe").c_str(), 1);
  // Unlike `-m`, this takes no module from the current folder, which may hold the solutions.
  std::vector<std::string> words{*python, "-c",
                                 "import sys; sys.path[:] = filter(None, sys.path)\n"
                                 "from kernlaw.__main__ import main; main()",
                                 "grade"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  execv(argv[0], argv.data());
  throw InputError(*python + ": " + std::strerror(errno));
}

}  // namespace kernlaw::commands
