#include "subjects/process/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

#include "core/advice.hpp"
#include "subjects/process/openmp_files.hpp"
#include "subjects/protocol/protocol.hpp"

namespace kernlaw {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds tick = 20ms;
constexpr std::size_t most_printed = 4096;
constexpr std::size_t inbox_size = std::size_t{1} << 16;
/// Larger would soon use up what Linux lets one user have in pipes, on a machine with many cores.
constexpr int pipe_size = 1 << 18;

std::string cause(int error = errno) { return std::generic_category().message(error); }

struct Pipe {
  Descriptor reader, writer;
};

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw InputError("cannot make a pipe: " + cause());
  // If one of our standard streams is closed, an end must not take its number.
  const auto raised = [](Descriptor end) {
    return end.get() > 2 ? std::move(end) : Descriptor(fcntl(end.get(), F_DUPFD_CLOEXEC, 3));
  };
  return {raised(Descriptor(ends[0])), raised(Descriptor(ends[1]))};
}

/// `streams` become its standard ones, with /dev/null for -1. Group 0 is a new one.
pid_t spawn(const std::vector<std::string>& argv, const std::array<int, 3>& streams, pid_t group,
            int shared_memory = -1) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; number < 3; ++number) {
    if (streams[number] < 0) {
      posix_spawn_file_actions_addopen(&actions, number, "/dev/null", O_RDWR, 0);
    } else {
      posix_spawn_file_actions_adddup2(&actions, streams[number], number);
    }
  }
  std::vector<char*> environment;
  std::string offer = fmt::format("{}=1", protocol::memory_variable);
  if (shared_memory >= 0) {
    posix_spawn_file_actions_adddup2(&actions, shared_memory, protocol::memory_descriptor);
    environment.push_back(offer.data());
  }
  for (char** variable = environ; *variable != nullptr; ++variable) environment.push_back(*variable);
  environment.push_back(nullptr);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setpgroup(&attributes, group);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> words;
  words.reserve(argv.size() + 1);
  for (const std::string& word : argv) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  pid_t id = 0;
  const int error = posix_spawnp(&id, words[0], &actions, &attributes, words.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw InputError(fmt::format("cannot run {}: {}", argv[0], cause(error)));
  return id;
}

/// Gives its wait status.
int reap(pid_t id) {
  int status = -1;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

/// Sets what children inherit or depend on. posix_spawn cannot set it for them alone.
void prepare_for_children() {
  rlimit cores{};
  getrlimit(RLIMIT_CORE, &cores);
  // Linux pipes a core to a crash handler even at a limit of 0, but not at 1, and no core file is that small.
  cores.rlim_cur = std::min<rlim_t>(1, cores.rlim_max);
  setrlimit(RLIMIT_CORE, &cores);
  // Whoever started us may have left SIGCHLD ignored, which discards exit statuses.
  struct sigaction action {};
  if (sigaction(SIGCHLD, nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
    std::signal(SIGCHLD, SIG_DFL);
}

std::string signal_name(int number) {
  // sigabbrev_np has these names, but only from glibc 2.32.
  static const std::map<int, std::string_view> names{
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGILL, "SIGILL"},
      {SIGINT, "SIGINT"},   {SIGKILL, "SIGKILL"}, {SIGPIPE, "SIGPIPE"}, {SIGSEGV, "SIGSEGV"},
      {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}};
  if (!names.contains(number)) return fmt::format("signal {} ({})", number, strsignal(number));
  return fmt::format("{} ({})", names.at(number), strsignal(number));
}

std::string show_time(std::chrono::milliseconds time) {
  return time < 1s ? fmt::format("{} ms", time.count())
                   : fmt::format("{:g} s", std::chrono::duration<double>(time).count());
}

}  // namespace

bool succeeds_quietly(const std::vector<std::string>& argv) {
  prepare_for_children();
  try {
    return reap(spawn(argv, {-1, -1, -1}, getpgrp())) == 0;
  } catch (const InputError&) {
    return false;
  }
}

WatchedGroup::WatchedGroup() {
  prepare_for_children();
  Pipe lifeline = make_pipe();
  // The pipe closes however this process ends. PR_SET_PDEATHSIG would follow one thread, and reach one child.
  const std::string script = fmt::format(
      "trap '' HUP INT QUIT TERM TSTP TTIN TTOU; read -r _; {}; kill -s KILL 0", openmp_removal_script());
  watchdog_ = spawn({"/bin/sh", "-c", script}, {lifeline.reader.get(), -1, -1}, 0);
  lifeline_ = std::move(lifeline.writer);
}

WatchedGroup::~WatchedGroup() {
  kill(-watchdog_, SIGKILL);
  reap(watchdog_);
}

std::vector<ProcessUse> WatchedGroup::processes() {
  std::vector<ProcessUse> found = processes_under(watchdog_);
  for (const ProcessUse& process : found) seen_.insert(process.id);
  return found;
}

void WatchedGroup::kill_all() {
  for (const ProcessUse& process : processes()) {
    if (process.id == watchdog_) continue;
    kill(process.id, SIGKILL);
    remove_openmp_file_of(process.id);
  }
  kill(-watchdog_, SIGKILL);
  // One that died earlier has left its file too, unless its id has since gone to another's process.
  for (const pid_t id : std::exchange(seen_, {})) {
    if (kill(id, 0) != 0 && errno == ESRCH) remove_openmp_file_of(id);
  }
}

Child::Child(const std::vector<std::string>& argv, Index memory_limit, int shared_memory)
    : inbox_(inbox_size), next_memory_check_(Clock::now() + tick), memory_limit_(memory_limit) {
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  for (const int end : {input.writer.get(), output.reader.get()}) fcntl(end, F_SETPIPE_SZ, pipe_size);
  for (const int end : {input.writer.get(), output.reader.get(), errors.reader.get()})
    fcntl(end, F_SETFL, O_NONBLOCK);
  id_ =
      spawn(argv, {input.reader.get(), output.writer.get(), errors.writer.get()}, group_.id(), shared_memory);
  input_ = std::move(input.writer);
  input_reader_ = std::move(input.reader);
  output_ = std::move(output.reader);
  errors_ = std::move(errors.reader);
}

Child::~Child() { stop(); }

void Child::stop() {
  if (id_ == 0) return;
  group_.kill_all();
  kill(id_, SIGKILL);
  reap(std::exchange(id_, 0));
  read_printed();
}

void Child::allow(std::chrono::milliseconds time) {
  allowed_ = time;
  last_wake_ = Clock::now();
  deadline_ = last_wake_ + time;
}

void Child::send(std::span<const std::byte> head, std::span<const std::byte> body) {
  while (true) {
    const std::array<iovec, 2> parts{{{const_cast<std::byte*>(head.data()), head.size()},
                                      {const_cast<std::byte*>(body.data()), body.size()}}};
    const ssize_t count = writev(input_.get(), parts.data(), parts.size());
    if (count < 0 && errno != EAGAIN && errno != EINTR)
      throw InputError("cannot write to a pipe: " + cause());
    const std::size_t written = std::max<ssize_t>(count, 0);
    const std::size_t of_head = std::min(written, head.size());
    head = head.subspan(of_head);
    body = body.subspan(written - of_head);
    if (head.empty() && body.empty()) return;
    wait_for(input_.get(), POLLOUT);
  }
}

void Child::receive(std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  const std::size_t ready = unread_.copy(reinterpret_cast<char*>(bytes.data()), bytes.size());
  unread_.remove_prefix(ready);
  for (bytes = bytes.subspan(ready); !bytes.empty();) bytes = bytes.subspan(read_some(bytes));
}

void Child::skip_past(std::string_view marker) {
  std::string seen;
  try {
    while (!seen.ends_with(marker)) {
      while (unread_.empty()) read_some({});
      const std::size_t count = std::min(unread_.find(marker.back()), unread_.size() - 1) + 1;
      seen += unread_.substr(0, count);
      unread_.remove_prefix(count);
      const std::size_t passed = seen.size() - std::min(seen.size(), marker.size());
      note_printed(std::string_view(seen).substr(0, passed));
      seen.erase(0, passed);
    }
  } catch (const ChildLost&) {
    note_printed(seen);
    throw;
  }
}

/// Reads into `first` and, past its end, into the inbox. Returns how much went into `first`.
std::size_t Child::read_some(std::span<std::byte> first) {
  wait_for(output_.get(), POLLIN);
  const std::array<iovec, 2> parts{{{first.data(), first.size()}, {inbox_.data(), inbox_.size()}}};
  const ssize_t count = readv(output_.get(), parts.data(), parts.size());
  if (count < 0 && errno != EAGAIN && errno != EINTR) throw InputError("cannot read from a pipe: " + cause());
  if (count == 0) {
    // A process closes its files a moment before its status can be had, and an interpreter longer before.
    for (const auto patience = Clock::now() + 2s; Clock::now() < patience;
         std::this_thread::sleep_for(200us)) {
      read_printed();
      if (const auto how = ending()) throw ChildLost(*how);
    }
    throw ChildLost("closed its standard output");
  }
  const std::size_t got = std::max<ssize_t>(count, 0);
  unread_ = {inbox_.data(), got - std::min(got, first.size())};
  return got - unread_.size();
}

void Child::wait_for(int descriptor, short events) {
  while (true) {
    // Standard error comes second, so that whatever was printed before a reply is seen with it.
    std::array<pollfd, 2> watched{{{descriptor, events, 0}, {errors_.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), static_cast<int>(tick.count()));
    if (watched[1].revents != 0 && !read_printed()) errors_ = Descriptor();
    const Clock::time_point now = Clock::now();
    if (now >= next_memory_check_) check_memory();
    const bool is_ready = watched[0].revents != 0;
    if (const auto how = is_ready ? std::nullopt : ending()) {
      // It may have written its last words since the poll above.
      if (poll(watched.data(), 1, 0) > 0) return;
      throw ChildLost(*how);
    }
    // Time in which this process was suspended, as by Ctrl-Z, is not the child's.
    if (now - last_wake_ > 1s) deadline_ += now - last_wake_;
    last_wake_ = now;
    if (now > deadline_) throw ChildLate("gave no answer in " + show_time(allowed_));
    if (is_ready) return;
  }
}

/// How it ended, if it has.
std::optional<std::string> Child::ending() const {
  siginfo_t end{};
  // It is not reaped here, so that its id stays its own until it has been killed.
  if (waitid(P_PID, id_, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid == 0) return std::nullopt;
  if (end.si_code != CLD_EXITED) return "was killed by " + signal_name(end.si_status);
  const int signal = end.si_status - 128;
  return fmt::format("exited with status {}{}", end.si_status,
                     signal > 0 && signal < 32 ? ", as a shell does after " + signal_name(signal) : "");
}

void Child::check_memory() {
  const Clock::time_point start = Clock::now();
  const std::vector<ProcessUse> processes = group_.processes();
  const auto is_over = [&](std::uint64_t (*bytes_of)(const ProcessUse&)) {
    Index bytes = 0;
    for (const ProcessUse& process : processes) bytes += bytes_of(process);
    return bytes > memory_limit_ + largest_buffer_;
  };
  // The quick sum counts a page once for each worker of a forked pool that shares it.
  if (is_over([](const ProcessUse& process) { return process.resident_bytes; }) && is_over(own_share_of)) {
    throw ChildTooLarge(fmt::format("used more than {} MiB of memory, the limit that {} sets",
                                    memory_limit_ >> 20U, advise("max-memory")));
  }
  // Looking takes longer the more processes the machine has, and should stay a small share of the time.
  const Clock::time_point end = Clock::now();
  next_memory_check_ = end + std::clamp<Clock::duration>(30 * (end - start), tick, 250ms);
}

/// False once nothing can come any more.
bool Child::read_printed() {
  std::array<char, inbox_size> text;
  const ssize_t count = read(errors_.get(), text.data(), text.size());
  if (count > 0) note_printed({text.data(), static_cast<std::size_t>(count)});
  return count != 0;
}

void Child::note_printed(std::string_view text) {
  printed_ += text;
  if (printed_.size() <= most_printed) return;
  printed_.erase(0, printed_.size() - most_printed);
  printed_more_ = true;
}

std::string Child::take_printed() {
  std::string text = std::exchange(printed_, {});
  text.erase(text.find_last_not_of("\r\n") + 1);
  return std::exchange(printed_more_, false) ? "..." + text : text;
}

}  // namespace kernlaw
