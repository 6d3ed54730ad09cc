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
#include "runner/formats/files.hpp"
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

Descriptor memory_file_with(const std::string& bytes) {
  Descriptor file(memfd_create("for gdb", MFD_CLOEXEC));
  if (!file || ::write(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes))
    throw InputError(fmt::format("cannot keep the calls for gdb: {}", std::strerror(errno)));
  return file;
}

std::string path_of(const Descriptor& file) { return fmt::format("/proc/{}/fd/{}", getpid(), file.get()); }

}  // namespace

void run_under_gdb(const std::string& subject, const SubjectOptions& options, const std::vector<Call>& calls,
                   const std::vector<std::string>& gdb_arguments) {
  std::vector<std::string> program = subject_command(subject, options);
  const std::string bytes = requests(calls, greeted_operations(program, options));
  if (program[0] == "/proc/self/exe") program[0] = std::filesystem::read_symlink(program[0]);
  const Descriptor input = memory_file_with(bytes);
  // gdb hands a program's arguments to a shell as one word, which the Python host's sources are too long for.
  std::string command = "exec";
  for (const std::string& word : program) command += " " + shell_word(word);
  const Descriptor script = memory_file_with(fmt::format("{} <{} >/dev/null\n", command, path_of(input)));
  const std::string wrapper = "set exec-wrapper sh " + path_of(script);
  std::vector<std::string> words{"gdb", "-q", "-ex", wrapper, "-ex", "set breakpoint pending on"};
  // gdb would count the shell of a command as the program, and stay with it.
  if (subject.starts_with("cmd:")) words.insert(words.end(), {"-ex", "set follow-fork-mode child"});
  words.insert(words.end(), gdb_arguments.begin(), gdb_arguments.end());
  words.insert(words.end(), {"--args", program[0]});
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
