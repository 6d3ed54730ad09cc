#include "subjects/host.hpp"

#include <fcntl.h>
#include <sys/uio.h>

#include <cfenv>
#include <cstdio>
#include <cstring>

#include "core/descriptor.hpp"
#include "core/text.hpp"
#include "subjects/protocol.hpp"

namespace kernlaw {
namespace {

using protocol::Field;
using Bytes = std::span<const std::byte>;

/// The standard streams, moved out of the way of the subject's own reading and printing.
class Channel {
 public:
  Channel() : input_(fcntl(0, F_DUPFD_CLOEXEC, 3)), output_(fcntl(1, F_DUPFD_CLOEXEC, 3)), inbox_(1U << 16U) {
    const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
    if (!input_ || !output_ || dup2(nothing.get(), 0) < 0 || dup2(2, 1) < 0)
      throw InputError("the host needs its three standard streams");
    // What a kernel prints just before it crashes is what its author most wants to see.
    std::setvbuf(stdout, nullptr, _IONBF, 0);
  }

  /// False if the input ends first.
  bool receive(std::span<std::byte> bytes) {
    if (bytes.empty()) return true;
    const std::size_t ready = unread_.copy(reinterpret_cast<char*>(bytes.data()), bytes.size());
    unread_.remove_prefix(ready);
    for (bytes = bytes.subspan(ready); !bytes.empty();) {
      const std::array<iovec, 2> parts{{{bytes.data(), bytes.size()}, {inbox_.data(), inbox_.size()}}};
      const ssize_t count = TEMP_FAILURE_RETRY(readv(input_.get(), parts.data(), parts.size()));
      if (count <= 0) return false;
      const std::size_t wanted = std::min<std::size_t>(count, bytes.size());
      unread_ = {inbox_.data(), count - wanted};
      bytes = bytes.subspan(wanted);
    }
    return true;
  }

  void send(std::array<Bytes, 3> left) const {
    while (!std::ranges::all_of(left, &Bytes::empty)) {
      std::array<iovec, 3> parts{};
      for (std::size_t i = 0; i < parts.size(); ++i)
        parts[i] = {const_cast<std::byte*>(left[i].data()), left[i].size()};
      ssize_t count = TEMP_FAILURE_RETRY(writev(output_.get(), parts.data(), parts.size()));
      if (count < 0) throw InputError(std::string("the host cannot reply: ") + std::strerror(errno));
      for (Bytes& part : left) {
        const ssize_t written = std::min(count, std::ssize(part));
        part = part.subspan(written);
        count -= written;
      }
    }
  }

  void greet(std::string_view json) const {
    const std::string bytes = protocol::framed_greeting(json);
    send({std::as_bytes(std::span(bytes))});
  }

 private:
  Descriptor input_, output_;
  std::vector<char> inbox_;
  std::string_view unread_;
};

/// How this thread's floating-point mode differs from the default, which it then restores. Arithmetic tells,
/// so that no processor's control register need be known.
std::string take_mode_change() {
  std::fenv_t found;
  std::feholdexcept(&found);  // The probes below must not trap.
  volatile float least_normal = 0x1p-126F;
  volatile float subnormal = 0x1p-140F;
  volatile float one = 1.0F;
  std::vector<std::string> changes;
  if (word_of(least_normal * 0.5F) == 0) changes.emplace_back("flush-to-zero on");
  if (word_of(subnormal * 0x1p100F) == 0) changes.emplace_back("denormals-are-zero on");
  if (std::fegetround() != FE_TONEAREST || one + 0x1p-25F != 1.0F || one - 0x1p-26F != 1.0F)
    changes.emplace_back("the rounding direction changed");
  std::fesetenv(FE_DFL_ENV);
  return join(changes, " and ");
}

Reply answer(Subject& subject, const Invocation& call) {
  Reply reply;
  try {
    reply = subject.run(call);
  } catch (const std::exception& error) {
    reply = {.status = Reply::Status::error, .message = std::string("the kernel threw: ") + error.what()};
  }
  const std::string change = take_mode_change();
  if (change.empty()) return reply;
  return {.status = Reply::Status::changed_mode, .message = "the kernel left " + change};
}

std::span<float> aligned_cells(std::vector<float>& storage, std::size_t count) {
  const std::size_t needed = count + protocol::buffer_alignment / sizeof(float);
  if (storage.size() < needed) {
    storage = std::vector<float>();  // The old cells go first: both at once would count against the limit.
    storage.resize(needed);
  }
  void* start = storage.data();
  std::size_t room = storage.size() * sizeof(float);
  return {static_cast<float*>(std::align(protocol::buffer_alignment, count * sizeof(float), start, room)),
          count};
}

}  // namespace

bool serve(const std::function<std::unique_ptr<Subject>()>& open) {
  Channel channel;
  std::unique_ptr<Subject> subject;
  try {
    subject = open();
  } catch (const InputError& error) {
    channel.greet(protocol::error_json(error.what()));
    return false;
  }
  // This fails every call, not just the first, so that no verdict depends on which process got a case.
  const std::string change_at_loading = take_mode_change();
  const protocol::Greeting greeting = protocol::greeting_of(subject->info());
  channel.greet(protocol::greeting_json(greeting));

  protocol::Fields header;
  std::vector<float> storage;
  for (std::array<Field, 2> sizes{}; channel.receive(std::as_writable_bytes(std::span(sizes)));) {
    if (sizes[0] > protocol::most_header_fields || sizes[1] > protocol::most_buffer_cells)
      throw protocol::Garbled("a request is past the limit of 2^24 fields or 2^33 cells");
    header.resize(sizes[0]);
    const std::span<float> buffer = aligned_cells(storage, sizes[1]);
    if (!channel.receive(std::as_writable_bytes(std::span(header))) ||
        !channel.receive(std::as_writable_bytes(buffer)))
      throw protocol::Garbled("a request ends too soon");
    const protocol::Request request = protocol::decode_request(header, greeting.operations, buffer);
    const Reply reply = change_at_loading.empty()
                            ? answer(*subject, request.call)
                            : Reply{.status = Reply::Status::changed_mode,
                                    .message = "loading the library left " + change_at_loading +
                                               "; linking with -ffast-math or -Ofast is the usual cause"};
    const protocol::Fields fields = protocol::encode_reply(request, reply);
    channel.send({std::as_bytes(std::span(fields)), std::as_bytes(std::span(reply.message)),
                  protocol::carries_buffer(reply.status) ? std::as_bytes(buffer) : Bytes()});
  }
  return true;
}

}  // namespace kernlaw
