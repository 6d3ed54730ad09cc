#include "subjects/python/caller.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "subjects/process/exchange.hpp"
#include "subjects/process/parent_link.hpp"
#include "subjects/process/process.hpp"
#include "subjects/python/command.hpp"

namespace kernlaw {
namespace {

/// The bytes on the control socket, as in python/kernlaw/_watch.py.
constexpr char call_is_late = 'l';
constexpr char under_debugger = 'd';
constexpr char has_returned = 'r';

/// How long Python has to leave a call that was cut short.
constexpr std::chrono::seconds time_to_return{3};

/// Whether the condition came to hold in that time.
bool comes_true(std::chrono::milliseconds time, const std::function<bool()>& holds) {
  constexpr std::chrono::milliseconds step{5};
  for (; time.count() > 0 && !holds(); time -= step) std::this_thread::sleep_for(step);
  return holds();
}

/// What is added to a file from now on.
class Additions {
 public:
  explicit Additions(int file) : file_(file), start_(size()) {}

  std::string text() const {
    std::string added(size() - start_, '\0');
    added.resize(std::max<ssize_t>(pread(file_, added.data(), added.size(), start_), 0));
    return added;
  }

 private:
  off_t size() const {
    struct stat status {};
    return fstat(file_, &status) == 0 ? status.st_size : 0;
  }

  int file_;
  off_t start_;
};

/// A traceback of Python's faulthandler has the latest call first. This keeps the kernel's frames. Any other
/// text stays whole: that of an exception has the error after its frames.
std::string without_own_frames(const std::string& text) {
  std::string kept;
  std::istringstream lines(text);
  bool is_latest_first = false;
  for (std::string line; std::getline(lines, line);) {
    is_latest_first = is_latest_first || line.ends_with("(most recent call first):");
    const bool is_frame = is_latest_first && line.starts_with("  File ");
    if (is_frame && line.find("/kernlaw/_host/") != std::string::npos) break;
    if (!is_frame || line.find("/kernlaw/_") == std::string::npos) add_line(kept, line);
  }
  return kept;
}

}  // namespace

Caller::Caller(CallerLinks links) : links_(std::move(links)), process_(getppid()) {
  // An isolated kernel is to inherit none of them.
  for (const int own :
       {links_.requests, links_.control, links_.last_words, links_.termination, links_.terminal})
    fcntl(own, F_SETFD, FD_CLOEXEC);
}

bool Caller::is_gone() const { return getppid() != process_ || is_hung_up(links_.control); }

bool Caller::has_left() const {
  const bool has_ended = is_gone() && !is_in_call_;
  return state_ == State::left || (has_ended && state_ == State::serving);
}

void Caller::stop_calling() const { shutdown(links_.requests, SHUT_RDWR); }

void Caller::signal(int number) const {
  if (getppid() == process_) syscall(SYS_tgkill, process_, links_.thread, number);
}

bool Caller::is_held() {
  for (char byte = 0; recv(links_.control, &byte, 1, MSG_DONTWAIT) == 1;) {
    is_debugged_ = is_debugged_ || byte == under_debugger;
    has_returned_ = has_returned_ || byte == has_returned;
  }
  std::ifstream status(fmt::format("/proc/{}/status", process_));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("State:\tT") || (line.starts_with("TracerPid:") && !line.ends_with("\t0")))
      return true;
  }
  return is_debugged_;
}

void Caller::await_fate() {
  stop_calling();
  comes_true(time_to_return, [&] {
    is_held();
    return has_returned_ || is_gone();
  });
  state_ = has_returned_ ? State::returned : is_gone() ? State::died_in_call : State::stuck_in_call;
}

namespace {

class CallerSubject : public Subject {
 public:
  explicit CallerSubject(const SubjectOptions& options)
      : caller_(*options.caller),
        timeout_(options.timeout),
        link_(dup(caller_.links().requests), STDIN_FILENO),
        last_words_(caller_.links().last_words),
        termination_(caller_.links().termination) {
    try {
      link_.send_text(operation_table(options), memory_.descriptor());
      link_.send_text(join(names_of(options.elements), " "));
      std::array<std::byte, protocol::magic.size()> magic{};
      link_.receive(magic);
      greeting_ = receive_greeting(link_, abilities_);
    } catch (const ParentLost&) {
      throw InputError("the Python process ended before it offered its kernel");
    }
    note_abilities(greeting_.info, abilities_, options.fence);
    link_.while_waiting([this] { count_wait(); });
  }

  const SubjectInfo& info() const override { return greeting_.info; }
  double processor_seconds() override { return processor_seconds_of(getppid()); }
  std::span<float> shared_buffer(Index cells) override {
    return (abilities_ & protocol::shares_memory) != 0 ? memory_.first(cells) : std::span<float>();
  }

  Reply run(const Invocation& call) override {
    // The fatal call is made once more, to confirm it. Nothing is known of any other.
    if (fatal_) return shapes_of(call) == fatal_->shapes ? fatal_->reply : Reply::decline();
    caller_.set_in_call(true);
    Reply reply = answer_to(call);
    caller_.set_in_call(false);
    if (caller_.state() != Caller::State::serving) fatal_ = {shapes_of(call), reply};
    if (reply.retry == Reply::Retry::no) return reply;
    fmt::print(stderr, "kernlaw: the device ran out of memory in a call of {}:\n{}\n", call.operation->name,
               reply.message);
    throw std::bad_alloc();
  }

 private:
  struct Late {};
  struct Fatal {
    std::vector<Shape> shapes;
    Reply reply;
  };

  static std::vector<Shape> shapes_of(const Invocation& call) {
    std::vector<Shape> shapes;
    for_each_tensor(call, [&](const View& view, bool) { shapes.push_back(view.shape); });
    return shapes;
  }

  Reply answer_to(const Invocation& call) {
    waited_ = {};
    caller_.note_work();
    try {
      return exchange_over(link_, greeting_, memory_, ++serial_, call);
    } catch (const Late&) {
      return hang();
    } catch (const ParentLost& lost) {
      if (lost.was_sending || !termination_.text().empty()) {
        caller_.note_leaving();
        return Reply::decline();
      }
      return crash();
    }
  }

  /// There is no second try, so unless the user has set a time, the first gets all that a second would.
  std::chrono::milliseconds time_allowed() const {
    if (!caller_.links().has_timeout) return time_for_retry(timeout_);
    return timeout_ * (serial_ == 1 ? warm_up_factor : 1);
  }

  void count_wait() {
    waited_ = caller_.is_held() ? std::chrono::milliseconds{} : waited_ + ParentLink::tick;
    if (waited_.count() > 0) caller_.note_work();
    if (waited_ >= time_allowed()) throw Late{};
  }

  Reply hang() {
    const CallerLinks& links = caller_.links();
    const Additions traceback(links.last_words);
    // The signal's handler is in C, so it runs even while the kernel holds the interpreter's lock.
    caller_.signal(links.traceback_signal);
    comes_true(time_to_return, [&] { return !traceback.text().empty(); });
    send(links.control, &call_is_late, 1, MSG_NOSIGNAL);
    caller_.await_fate();
    std::string message = fmt::format(
        "the kernel gave no answer in {:g} s; timeout= sets that time. With isolate=True a hang would be "
        "confirmed and shrunk",
        std::chrono::duration<double>(time_allowed()).count());
    add_line(message, without_own_frames(traceback.text()));
    if (caller_.state() == Caller::State::stuck_in_call)
      add_line(message, "The call could not be stopped, so the Python process is killed.");
    return {.status = Reply::Status::hung, .message = message};
  }

  Reply crash() {
    caller_.await_fate();
    std::string message = without_own_frames(last_words_.text());
    if (message.empty())
      message = "the Python process ended during this call: it crashed, called C's _exit, or got SIGKILL";
    add_line(message, "With isolate=True a crash would be confirmed and shrunk");
    return {.status = Reply::Status::crashed, .message = message};
  }

  Caller& caller_;
  const std::chrono::milliseconds timeout_;
  ParentLink link_;
  const Additions last_words_;
  const Additions termination_;
  SharedMemory memory_;
  protocol::Greeting greeting_;
  protocol::Field abilities_ = 0;
  protocol::Field serial_ = 0;
  std::chrono::milliseconds waited_{};
  std::optional<Fatal> fatal_;
};

}  // namespace

std::unique_ptr<Subject> open_caller(const SubjectOptions& options) {
  const std::string& module = options.caller->links().module;
  if (module.empty()) return std::make_unique<CallerSubject>(options);
  return start_process(subject_command(module, options), options, {.is_our_host = true});
}

}  // namespace kernlaw
