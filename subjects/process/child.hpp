// Another program, with pipes to it, that can neither block nor outlive this one.
#pragma once

#include <chrono>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/descriptor.hpp"
#include "kernlaw/call.hpp"
#include "subjects/process/process_tree.hpp"

namespace kernlaw {

using Clock = std::chrono::steady_clock;

/// The child cannot go on. The message says why, as a phrase that follows its name: "exited with status 3".
struct ChildLost : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct ChildLate : ChildLost {
  using ChildLost::ChildLost;
};
struct ChildTooLarge : ChildLost {
  using ChildLost::ChildLost;
};

/// Runs a program to its end, with /dev/null for its streams. Whether it started, and exited with status 0.
bool succeeds_quietly(const std::vector<std::string>& argv);

/// A process group, with a process in it that kills the group once this object or this process is gone.
class WatchedGroup {
 public:
  WatchedGroup();
  WatchedGroup(const WatchedGroup&) = delete;
  WatchedGroup& operator=(const WatchedGroup&) = delete;
  ~WatchedGroup();

  pid_t id() const { return watchdog_; }
  /// The members, and their descendants in other groups.
  std::vector<ProcessUse> processes();
  /// Kills those, and removes what OpenMP leaves of them.
  void kill_all();

 private:
  Descriptor lifeline_;
  pid_t watchdog_ = 0;
  std::set<pid_t> seen_;
};

/// Whatever waits throws ChildLost if the child ends, ChildLate past its time, and ChildTooLarge past its
/// memory.
class Child {
 public:
  /// Throws InputError if the program cannot be run. It is offered `shared_memory`, unless that is -1.
  Child(const std::vector<std::string>& argv, Index memory_limit, int shared_memory = -1);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t id() const { return id_; }
  /// Starts the clock for what follows.
  void allow(std::chrono::milliseconds time);
  /// The largest buffer that it is given does not count against its memory limit.
  void note_buffer(Index bytes) { largest_buffer_ = std::max(largest_buffer_, bytes); }
  /// Writes both to its standard input.
  void send(std::span<const std::byte> head, std::span<const std::byte> body);
  /// Fills `bytes` from its standard output.
  void receive(std::span<std::byte> bytes);
  /// Reads past `marker`, which has no prefix that is also a suffix. What came before counts as printed.
  void skip_past(std::string_view marker);
  /// Whether more has come than was received.
  bool has_surplus() const { return !unread_.empty(); }
  /// The end of what it has written to standard error since this was last called.
  std::string take_printed();
  /// Kills it and all that it started. What they printed can still be taken.
  void stop();

 private:
  void wait_for(int descriptor, short events);
  std::size_t read_some(std::span<std::byte> first);
  bool read_printed();
  void note_printed(std::string_view text);
  std::optional<std::string> ending() const;
  void check_memory();

  WatchedGroup group_;
  pid_t id_ = 0;
  Descriptor input_, output_, errors_;
  /// With this end open too, a write to a child that has gone raises no SIGPIPE.
  Descriptor input_reader_;

  std::vector<char> inbox_;
  std::string_view unread_;
  std::string printed_;
  bool printed_more_ = false;

  std::chrono::milliseconds allowed_{};
  Clock::time_point deadline_, last_wake_, next_memory_check_;
  const Index memory_limit_;
  Index largest_buffer_ = 0;
};

}  // namespace kernlaw
