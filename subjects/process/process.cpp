#include "subjects/process/process.hpp"

#include <fmt/format.h>

#include <atomic>
#include <mutex>
#include <set>

#include "core/advice.hpp"
#include "subjects/process/child.hpp"
#include "subjects/process/exchange.hpp"

namespace kernlaw {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

constexpr milliseconds least_start_up = 30s;
constexpr int impatient_factor = 20;
constexpr milliseconds least_impatient = 100ms;

/// What an operation's timeouts have shown.
enum class Pace : std::uint8_t {
  usual,
  /// A call has timed out, so calls get the longer time. It may compile for each new shape.
  slow,
  /// That was not enough either, so to wait long again would only waste time.
  hangs,
};

/// One for all processes of a command: the worker that shrinks a hang may have made no call itself.
struct Timing {
  std::atomic<Clock::duration> slowest_call{};
  std::mutex mutex;
  std::map<const Operation*, Pace> paces;
};

Timing& timing_of(const std::vector<std::string>& argv) {
  static std::mutex mutex;
  static std::map<std::vector<std::string>, Timing> timings;
  const std::lock_guard lock(mutex);
  return timings[argv];
}

class ProcessSubject : public Subject {
 public:
  ProcessSubject(std::vector<std::string> argv, SubjectOptions options, const ProcessKind& kind)
      : argv_(std::move(argv)),
        options_(std::move(options)),
        timing_(timing_of(argv_)),
        offers_memory_(kind.is_our_host || options_.fence == true) {
    greeting_ = start("the subject did not start: ");
    // Another's program gets nothing new until it has asked.
    if (!offers_memory_ && (abilities_ & protocol::shares_memory) != 0) {
      offers_memory_ = true;
      greeting_ = start("the subject did not start again: ");
    }
    greeting_.info.unmaps_fences = true;
    note_abilities(greeting_.info, abilities_, options_.fence);
  }

  std::span<float> shared_buffer(Index cells) override {
    const bool shares = offers_memory_ && (abilities_ & protocol::shares_memory) != 0;
    return shares ? memory_.first(cells) : std::span<float>();
  }

  const SubjectInfo& info() const override { return greeting_.info; }
  const std::vector<const Operation*>& operations() const { return greeting_.operations; }
  void set_patient(bool patient) override { is_patient_ = patient; }
  double processor_seconds() override { return child_ ? processor_seconds_of(child_->id()) : 0; }
  void restart() override {
    if (!called_.empty()) child_.reset();
  }

  Reply run(const Invocation& call) override {
    if (!child_) start_again();
    const Pace pace = pace_of(call.operation);
    Reply reply;
    try {
      reply = exchange(call, pace);
      add_printed(reply.message);
      if (reply.retry == Reply::Retry::with_fresh_memory) free_device(call, reply.message);
      return reply;
    } catch (const ChildLate& late) {
      reply = {.status = Reply::Status::hung, .message = std::string("the subject ") + late.what()};
      reply.message += pace == Pace::slow ? ", far longer than " + advise("timeout") + " allows"
                                          : "; " + advise("timeout") + " sets that time";
      if (is_patient_ && pace == Pace::usual) reply.retry = Reply::Retry::with_more_time;
      if (is_patient_) slow_down(call.operation, pace == Pace::usual ? Pace::slow : Pace::hangs);
    } catch (const ChildTooLarge& large) {
      reply = {.status = Reply::Status::crashed, .message = std::string("the subject ") + large.what()};
      // The memory may be left over from earlier calls.
      if (serial_ > 1) reply.retry = Reply::Retry::with_fresh_memory;
    } catch (const ChildLost& lost) {
      reply = {.status = Reply::Status::crashed, .message = std::string("the subject ") + lost.what()};
    } catch (const protocol::Garbled& garbled) {
      reply = {.status = Reply::Status::crashed,
               .message = std::string("the subject broke the protocol: ") + garbled.what()};
    }
    reply.message = after_stopping(std::move(reply.message));
    return reply;
  }

 private:
  protocol::Greeting start(const std::string& otherwise) {
    called_.clear();
    serial_ = 0;
    try {
      child_.emplace(argv_, options_.max_memory, offers_memory_ ? memory_.descriptor() : -1);
      child_->allow(std::max(least_start_up, warm_up_factor * options_.timeout));
      child_->skip_past(protocol::magic);
      protocol::Greeting greeting = receive_greeting(*child_, abilities_);
      child_->take_printed();
      return greeting;
    } catch (const ChildLost& lost) {
      throw InputError(after_stopping(otherwise + "before its greeting, it " + lost.what()));
    } catch (const InputError& error) {
      throw InputError(after_stopping(otherwise + error.what()));
    }
  }

  void start_again() {
    const protocol::Field abilities = abilities_;
    const protocol::Greeting again = start("the subject did not start again: ");
    if (abilities != abilities_ || again.operations != greeting_.operations ||
        again.info.offers != greeting_.info.offers || again.info.elements != greeting_.info.elements ||
        again.info.details != greeting_.info.details || again.info.ways != greeting_.info.ways)
      throw InputError(after_stopping("the subject greeted differently when it was started again"));
  }

  /// Ending the process gives back what earlier calls kept. If there were none, the device is too small or
  /// others fill it. Neither is the kernel's fault, so the run ends as when our own memory runs out.
  void free_device(const Invocation& call, std::string_view message) {
    child_.reset();
    if (serial_ > 1) return;
    fmt::print(
        stderr,
        "kernlaw: the subject's device ran out of memory in a call of {}, even in a new process:\n{}\n",
        call.operation->name, message);
    throw std::bad_alloc();
  }

  Pace pace_of(const Operation* operation) const {
    const std::lock_guard lock(timing_.mutex);
    return timing_.paces[operation];
  }
  void slow_down(const Operation* operation, Pace pace) const {
    const std::lock_guard lock(timing_.mutex);
    timing_.paces[operation] = std::max(timing_.paces[operation], pace);
  }

  milliseconds time_for(bool is_first_call, Pace pace) const {
    if (is_patient_ && pace == Pace::slow) return time_for_retry(options_.timeout);
    if (is_patient_) return options_.timeout * (is_first_call ? warm_up_factor : 1);
    const auto usual = std::chrono::ceil<milliseconds>(impatient_factor * timing_.slowest_call.load());
    return std::min(options_.timeout, std::max(least_impatient, usual));
  }

  Reply exchange(const Invocation& call, Pace pace) {
    const Clock::time_point begun = Clock::now();
    child_->allow(time_for(called_.insert(call.operation).second, pace));
    Index live_bytes = call.segments.empty() ? call.buffer.size_bytes() : 0;
    for (const std::span<float> segment : call.segments) live_bytes += segment.size_bytes();
    child_->note_buffer(live_bytes);
    Reply reply = exchange_over(*child_, greeting_, memory_, ++serial_, call);
    const Clock::duration taken = Clock::now() - begun;
    for (auto slowest = timing_.slowest_call.load(); slowest < taken;)
      timing_.slowest_call.compare_exchange_weak(slowest, taken);
    return reply;
  }

  void add_printed(std::string& message) {
    const std::string printed = child_->take_printed();
    if (!printed.empty()) add_line(message, "the subject printed:\n" + printed);
  }

  std::string after_stopping(std::string message) {
    if (!child_) return message;
    child_->stop();
    add_printed(message);
    child_.reset();
    return message;
  }

  const std::vector<std::string> argv_;
  const SubjectOptions options_;
  Timing& timing_;
  bool offers_memory_;
  SharedMemory memory_;
  protocol::Greeting greeting_;
  protocol::Field abilities_ = 0;
  bool is_patient_ = true;
  std::optional<Child> child_;
  /// What the present process has been asked.
  std::set<const Operation*> called_;
  protocol::Field serial_ = 0;
};

}  // namespace

void note_abilities(SubjectInfo& info, protocol::Field abilities, std::optional<bool> wants_fences) {
  info.takes_sparse = (abilities & protocol::takes_sparse) != 0 && (abilities & protocol::shares_memory) != 0;
  info.takes_fences = (abilities & protocol::takes_fences) != 0 &&
                      (info.unmaps_fences || (abilities & protocol::shares_memory) != 0);
  info.wants_fences = wants_fences.value_or(true);
  info.is_in_process = false;
  if (wants_fences == true && !info.takes_fences) {
    throw InputError(
        advise("fence", "true") +
        " needs a subject that can unmap a page of its buffer: one in C or Python on the CPU, or a "
        "command whose greeting says so (protocol version 2)");
  }
}

double processor_seconds_of(pid_t process) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) != 0) return 0;
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

std::vector<const Operation*> greeted_operations(std::vector<std::string> argv,
                                                 const SubjectOptions& options) {
  return ProcessSubject(std::move(argv), options, {}).operations();
}

std::unique_ptr<Subject> start_process(std::vector<std::string> argv, const SubjectOptions& options,
                                       const ProcessKind& kind) {
  return std::make_unique<ProcessSubject>(std::move(argv), options, kind);
}

}  // namespace kernlaw
