#include "subjects/python/caller.hpp"

#include <fmt/format.h>

#include <csignal>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "subjects/process/exchange.hpp"
#include "subjects/process/parent_link.hpp"
#include "subjects/python/command.hpp"

namespace kernlaw {
namespace {

class CallerSubject : public Subject {
 public:
  explicit CallerSubject(const SubjectOptions& options)
      : link_(options.caller->socket, STDIN_FILENO), terminal_(options.caller->terminal) {
    try {
      link_.send_text(operation_table(options), memory_.descriptor());
      link_.send_text(join(names_of(options.elements), " "));
      std::array<std::byte, protocol::magic.size()> magic{};
      link_.receive(magic);
      greeting_ = receive_greeting(link_, abilities_);
    } catch (const ParentLost&) {
      throw InputError("the Python process ended before it offered its kernel");
    }
    note_fences(greeting_.info, abilities_, options.fence);
  }

  const SubjectInfo& info() const override { return greeting_.info; }
  std::span<float> shared_buffer(Index cells) override {
    return (abilities_ & protocol::shares_memory) != 0 ? memory_.first(cells) : std::span<float>();
  }

  Reply run(const Invocation& call) override {
    // The fatal call is made once more, to confirm it. Nothing is known of any other.
    if (fatal_) return shapes_of(call) == *fatal_ ? crash() : Reply::decline();
    try {
      Reply reply = exchange_over(link_, greeting_, memory_, ++serial_, call);
      if (reply.retry == Reply::Retry::no) return reply;
      fmt::print(stderr, "kernlaw: the device ran out of memory in a call of {}:\n{}\n", call.operation->name,
                 reply.message);
      throw std::bad_alloc();
    } catch (const ParentLost&) {
      fatal_ = shapes_of(call);
      dup2(terminal_, STDOUT_FILENO);
      dup2(terminal_, STDERR_FILENO);
      std::raise(SIGTERM);
      return crash();
    }
  }

 private:
  static std::vector<Shape> shapes_of(const Invocation& call) {
    std::vector<Shape> shapes;
    for_each_tensor(call, [&](const View& view, bool) { shapes.push_back(view.shape); });
    return shapes;
  }

  static Reply crash() {
    return {.status = Reply::Status::crashed,
            .message =
                "the Python process ended during this call: it crashed, or was killed from outside, as by a "
                "time limit. With isolate=True a crash would be confirmed and shrunk"};
  }

  ParentLink link_;
  const int terminal_;
  SharedMemory memory_;
  protocol::Greeting greeting_;
  protocol::Field abilities_ = 0;
  protocol::Field serial_ = 0;
  std::optional<std::vector<Shape>> fatal_;
};

}  // namespace

std::unique_ptr<Subject> open_caller(const SubjectOptions& options) {
  return std::make_unique<CallerSubject>(options);
}

}  // namespace kernlaw
