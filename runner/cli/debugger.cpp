#include "runner/cli/debugger.hpp"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "core/descriptor.hpp"
#include "laws/memory/frame.hpp"
#include "oracle/model.hpp"
#include "subjects/process/process.hpp"
#include "subjects/protocol/protocol.hpp"

namespace kernlaw {
namespace {

/// The bytes that the checker would send. With them in a file, gdb can run the subject again and again.
std::string requests(const std::vector<Call>& calls, const std::vector<const Operation*>& operations) {
  std::string bytes;
  Frame frame;
  protocol::Field serial = 0;
  for (const Call& call : calls) {
    const auto place = std::ranges::find(operations, call.operation);
    if (place == operations.end()) continue;

    const Invocation& invocation = frame.lay_out(call, oracle::model_of(call).output_shapes());
    const protocol::Fields header =
        protocol::encode_request(++serial, place - operations.begin(), invocation);
    bytes.append(reinterpret_cast<const char*>(header.data()), header.size() * sizeof(protocol::Field));
    bytes.append(reinterpret_cast<const char*>(invocation.buffer.data()), invocation.buffer.size_bytes());
  }
  return bytes;
}

}  // namespace

void run_under_gdb(const std::string& subject, const SubjectOptions& options, const std::vector<Call>& calls,
                   const std::vector<std::string>& gdb_arguments) {
  std::vector<std::string> program = subject_command(subject, options);
  const std::string bytes = requests(calls, greeted_operations(program, options));
  if (program[0] == "/proc/self/exe") program[0] = std::filesystem::read_symlink(program[0]);
  const Descriptor input(memfd_create("requests", MFD_CLOEXEC));
  if (!input || ::write(input.get(), bytes.data(), bytes.size()) != static_cast<ssize_t>(bytes.size())) {
    throw InputError(fmt::format("cannot keep the calls for gdb: {}", std::strerror(errno)));
  }
  const std::string wrapper = fmt::format(
      "set exec-wrapper sh -c 'exec \"$@\" </proc/{}/fd/{} >/dev/null' sh", getpid(), input.get());
  std::vector<std::string> words{"gdb", "-q", "-ex", wrapper, "-ex", "set breakpoint pending on"};
  // gdb would count the shell of a command as the program, and stay with it.
  if (subject.starts_with("cmd:")) words.insert(words.end(), {"-ex", "set follow-fork-mode child"});
  words.insert(words.end(), gdb_arguments.begin(), gdb_arguments.end());
  words.emplace_back("--args");
  words.insert(words.end(), program.begin(), program.end());
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  fmt::print("\nIn gdb, set your breakpoints and type `run` to make the case's calls.\n");
  std::fflush(stdout);
  pid_t gdb = 0;
  if (const int error = posix_spawnp(&gdb, "gdb", nullptr, nullptr, argv.data(), environ)) {
    throw InputError(fmt::format("cannot start gdb: {}", std::strerror(error)));
  }
  std::signal(SIGINT, SIG_IGN);  // Ctrl-C is gdb's.
  waitpid(gdb, nullptr, 0);
}

}  // namespace kernlaw
