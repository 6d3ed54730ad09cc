#include "subjects/process.hpp"

#include <atomic>
#include <mutex>
#include <set>

#include "subjects/child.hpp"
#include "subjects/protocol.hpp"

namespace kernlaw {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

/// Start-up and an operation's first call may compile code, so they get this many timeouts.
constexpr int warm_up_factor = 6;
constexpr milliseconds least_start_up = 30s;
constexpr int impatient_factor = 20;
constexpr milliseconds least_impatient = 100ms;

/// One for all processes of a command: the worker that shrinks a hang may have made no call itself.
std::atomic<Clock::duration>& slowest_call_of(const std::vector<std::string>& argv) {
  static std::mutex mutex;
  static std::map<std::vector<std::string>, std::atomic<Clock::duration>> slowest;
  const std::lock_guard lock(mutex);
  return slowest[argv];
}

void add_line(std::string& message, std::string_view line) {
  if (!message.empty() && !line.empty() && !message.ends_with('\n')) message += '\n';
  message += line;
}

class ProcessSubject : public Subject {
 public:
  ProcessSubject(std::vector<std::string> argv, SubjectOptions options)
      : argv_(std::move(argv)), options_(std::move(options)), slowest_call_(slowest_call_of(argv_)) {
    greeting_ = start("the subject did not start: ");
  }

  const SubjectInfo& info() const override { return greeting_.info; }
  const std::vector<const Operation*>& operations() const { return greeting_.operations; }
  void set_patient(bool patient) override { is_patient_ = patient; }
  void restart() override {
    if (!called_.empty()) child_.reset();
  }

  Reply run(const Invocation& call) override {
    if (!child_) start_again();
    Reply reply;
    try {
      reply = exchange(call);
      add_printed(reply.message);
      return reply;
    } catch (const ChildLate& late) {
      reply = {.status = Reply::Status::hung, .message = std::string("the subject ") + late.what()};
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
      child_.emplace(argv_, options_.max_memory);
      child_->allow(std::max(least_start_up, warm_up_factor * options_.timeout));
      child_->skip_past(protocol::magic);
      std::array<protocol::Field, 2> fields{};
      child_->receive(std::as_writable_bytes(std::span(fields)));
      std::string json(protocol::greeting_length(fields), '\0');
      child_->receive(std::as_writable_bytes(std::span(json)));
      protocol::Greeting greeting = protocol::decode_greeting(json);
      if (child_->has_surplus()) throw InputError("more bytes follow the greeting");
      child_->take_printed();
      return greeting;
    } catch (const ChildLost& lost) {
      throw InputError(after_stopping(otherwise + "before its greeting, it " + lost.what()));
    } catch (const InputError& error) {
      throw InputError(after_stopping(otherwise + error.what()));
    }
  }

  void start_again() {
    const protocol::Greeting again = start("the subject did not start again: ");
    if (again.operations != greeting_.operations || again.info.offers != greeting_.info.offers ||
        again.info.details != greeting_.info.details)
      throw InputError(after_stopping("the subject greeted differently when it was started again"));
  }

  milliseconds time_for(bool is_first_call) const {
    if (is_patient_) return options_.timeout * (is_first_call ? warm_up_factor : 1);
    const auto usual = std::chrono::ceil<milliseconds>(impatient_factor * slowest_call_.load());
    return std::min(options_.timeout, std::max(least_impatient, usual));
  }

  Reply exchange(const Invocation& call) {
    const auto place = std::ranges::find(greeting_.operations, call.operation) - greeting_.operations.begin();
    const Clock::time_point begun = Clock::now();
    child_->allow(time_for(called_.insert(call.operation).second));
    const protocol::Field serial = ++serial_;
    const protocol::Fields request = protocol::encode_request(serial, place, call);
    child_->send(std::as_bytes(std::span(request)), std::as_bytes(call.buffer));

    protocol::ReplySizes sizes;
    child_->receive(std::as_writable_bytes(std::span(&sizes, 1)));
    protocol::check_sizes(sizes, call);
    protocol::Fields header(sizes.fields);
    child_->receive(std::as_writable_bytes(std::span(header)));
    Reply reply = protocol::decode_reply(header, sizes, serial, call);
    std::string text(sizes.text, '\0');
    child_->receive(std::as_writable_bytes(std::span(text)));
    add_line(reply.message, text);
    child_->receive(std::as_writable_bytes(call.buffer.first(sizes.cells)));
    if (child_->has_surplus()) throw protocol::Garbled("more bytes follow the reply");

    const Clock::duration taken = Clock::now() - begun;
    for (auto slowest = slowest_call_.load(); slowest < taken;)
      slowest_call_.compare_exchange_weak(slowest, taken);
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
  std::atomic<Clock::duration>& slowest_call_;
  protocol::Greeting greeting_;
  bool is_patient_ = true;
  std::optional<Child> child_;
  /// What the present process has been asked.
  std::set<const Operation*> called_;
  protocol::Field serial_ = 0;
};

}  // namespace

std::vector<const Operation*> greeted_operations(std::vector<std::string> argv,
                                                 const SubjectOptions& options) {
  return ProcessSubject(std::move(argv), options).operations();
}

std::unique_ptr<Subject> start_process(std::vector<std::string> argv, const SubjectOptions& options) {
  return std::make_unique<ProcessSubject>(std::move(argv), options);
}

}  // namespace kernlaw
