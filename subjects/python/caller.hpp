// The Python process that started this one, for kernlaw.check, and the kernel that it offers.
#pragma once

#include <atomic>
#include <functional>

#include "subjects/open.hpp"

namespace kernlaw {

/// What python/kernlaw/_runs.py passes on. Both ends are always of one version.
struct CallerLinks {
  /// Sockets. The replies to the requests come on standard input.
  int requests = -1;
  int control = -1;
  /// Files that Python adds to: why a call did not return, and anything at all when it is terminated.
  int last_words = -1;
  int termination = -1;
  /// The user's screen.
  int terminal = -1;
  /// The thread that calls the kernel. At this signal it adds its traceback to the last words.
  int thread = 0;
  int traceback_signal = 0;
  /// With isolate=True, the module that offers the kernel in processes of its own.
  std::string module{};
  /// Whether the user gave a timeout.
  bool has_timeout = false;
};

class Caller {
 public:
  enum class State : std::uint8_t {
    serving,
    /// A call was cut short, and Python waits for the report.
    returned,
    /// Python was terminated from outside, or ended between calls.
    left,
    died_in_call,
    stuck_in_call,
  };

  explicit Caller(CallerLinks links);

  const CallerLinks& links() const { return links_; }
  /// A kernel in the caller's process cannot be restarted, so the run is over once this is not `serving`.
  State state() const { return state_; }
  /// Whether Python has ended with no call to blame. Any thread may ask.
  bool has_left() const;
  /// Whether a debugger or Ctrl-Z may be why a call takes long.
  bool is_held();
  /// Tells Python that no call will follow.
  void stop_calling() const;
  /// Sends a signal to the thread that calls the kernel.
  void signal(int number) const;

  /// `action` is run before each call and now and then during one, but not while a debugger holds it.
  void while_working(std::function<void()> action) { while_working_ = std::move(action); }
  void note_work() const {
    if (while_working_) while_working_();
  }

  void set_in_call(bool is_in_call) { is_in_call_ = is_in_call; }
  void note_leaving() { state_ = State::left; }
  /// After a call that gave no reply: waits to learn whether Python has returned, has died or is stuck.
  void await_fate();

 private:
  bool is_gone() const;

  const CallerLinks links_;
  const int process_;
  std::atomic<State> state_ = State::serving;
  std::atomic<bool> is_in_call_ = false;
  std::function<void()> while_working_;
  bool is_debugged_ = false;
  bool has_returned_ = false;
};

/// Throws InputError if the kernel does not start.
std::unique_ptr<Subject> open_caller(const SubjectOptions& options);

}  // namespace kernlaw
