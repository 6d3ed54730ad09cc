#include "subjects/protocol/host.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <cfenv>
#include <cstdio>
#include <cstring>

#include "core/descriptor.hpp"
#include "core/pages.hpp"
#include "core/text.hpp"
#include "subjects/protocol/protocol.hpp"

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

  void greet(std::string_view json, Field abilities = 0) const {
    const std::string bytes = protocol::framed_greeting(json, abilities);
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

InputError cannot_map() {
  return InputError(std::string("the host cannot map a buffer: ") + std::strerror(errno));
}

/// Where the buffers lie: in the checker's memory if it offers that, or else in our own.
class Buffers {
 public:
  Buffers() {
    if (std::getenv(protocol::memory_variable) == nullptr) return;
    unsetenv(protocol::memory_variable);
    // A program between us may have passed on the variable and not the descriptor.
    if (fcntl(protocol::memory_descriptor, F_GET_SEALS) != F_SEAL_SHRINK) return;
    fcntl(protocol::memory_descriptor, F_SETFD, FD_CLOEXEC);
    abilities_ |= protocol::shares_memory | protocol::takes_sparse;
  }

  Field abilities() const { return abilities_; }

  /// Nothing if the shared memory cannot be mapped, as where the address space is capped.
  std::optional<std::span<float>> reserve(Field cells, Field shared_cells) {
    if (shared_cells == 0) {
      if (cells > protocol::most_buffer_cells)
        throw protocol::Garbled("a buffer is past the limit of 2^33 cells");
      if (cells + spare_cells > own_.cells().size() && !own_.map(with_slack(cells))) throw cannot_map();
      return own_.cells().first(cells);
    }
    if ((abilities_ & protocol::shares_memory) == 0 || cells > shared_cells)
      throw protocol::Garbled("a buffer is not within the shared memory");
    if (shared_cells != shared_.cells().size() && !shared_.map(shared_cells, protocol::memory_descriptor))
      return std::nullopt;
    return shared_.cells().first(cells);
  }

 private:
  Field abilities_ = protocol::takes_fences;
  Pages own_, shared_;
};

void protect(std::span<float> pages, int access) {
  if (!pages.empty() && mprotect(pages.data(), pages.size_bytes(), access) != 0)
    throw InputError(std::string("the host cannot set a fence: ") + std::strerror(errno));
}

void receive_rest(Channel& channel, std::span<std::byte> bytes) {
  if (!channel.receive(bytes)) throw protocol::Garbled("a request ends too soon");
}

/// Passes over the list of segments if `sizes` are its first two fields, and reads the next two. The checker
/// itself watches the holes of shared memory, so a host on the CPU has no use for the list.
bool skip_segments(Channel& channel, std::array<Field, 2>& sizes) {
  if (sizes[0] != protocol::segments_mark) return false;
  for (Field left = sizes[1]; left > 0; --left)
    receive_rest(channel, std::as_writable_bytes(std::span(sizes)));
  receive_rest(channel, std::as_writable_bytes(std::span(sizes)));
  return true;
}

/// Reads the preamble if `sizes` are its first two fields, and then the request's own sizes.
protocol::Preamble receive_preamble(Channel& channel, std::array<Field, 2>& sizes) {
  if (sizes[0] != protocol::Preamble::mark) return {};
  std::array<Field, 4> rest{};
  receive_rest(channel, std::as_writable_bytes(std::span(rest)));
  const protocol::Preamble preamble{sizes[1], rest[0], rest[1]};
  sizes = {rest[2], rest[3]};
  if (preamble.first_unmapped > sizes[1] || preamble.unmapped_cells > sizes[1] - preamble.first_unmapped)
    throw protocol::Garbled("a fence is not within the buffer");
  if (preamble.shared_cells > protocol::most_shared_cells)
    throw protocol::Garbled("the shared memory is past the limit of 2^46 cells");
  return preamble;
}

}  // namespace

bool serve(const std::function<std::unique_ptr<Subject>()>& open) {
  Buffers buffers;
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
  channel.greet(protocol::greeting_json(greeting), buffers.abilities());

  protocol::Fields header;
  for (std::array<Field, 2> sizes{}; channel.receive(std::as_writable_bytes(std::span(sizes)));) {
    const bool is_sparse = skip_segments(channel, sizes);
    const protocol::Preamble preamble = receive_preamble(channel, sizes);
    const bool is_shared = preamble.shared_cells != 0;
    if (sizes[0] == 0 || sizes[0] > protocol::most_header_fields)
      throw protocol::Garbled("a request has no fields, or is past the limit of 2^24 fields");
    header.resize(sizes[0]);
    const std::optional<std::span<float>> mapped = buffers.reserve(sizes[1], preamble.shared_cells);
    if (!mapped && !is_sparse) throw cannot_map();
    receive_rest(channel, std::as_writable_bytes(std::span(header)));
    if (!mapped) {
      const protocol::Fields declined = protocol::encode_reply({header[0], {}}, Reply::decline());
      channel.send({std::as_bytes(std::span(declined))});
      continue;
    }
    const std::span<float> buffer = *mapped;
    if (!is_shared) receive_rest(channel, std::as_writable_bytes(buffer));
    protocol::Request request = protocol::decode_request(header, greeting.operations, buffer);
    request.call.unmapped = buffer.subspan(preamble.first_unmapped, preamble.unmapped_cells);
    protect(request.call.unmapped, PROT_NONE);
    const Reply reply = change_at_loading.empty()
                            ? answer(*subject, request.call)
                            : Reply{.status = Reply::Status::changed_mode,
                                    .message = "loading the library left " + change_at_loading +
                                               "; linking with -ffast-math or -Ofast is the usual cause"};
    protect(request.call.unmapped, PROT_READ | PROT_WRITE);
    const protocol::Fields fields = protocol::encode_reply(request, reply, is_shared);
    channel.send({std::as_bytes(std::span(fields)), std::as_bytes(std::span(reply.message)),
                  protocol::carries_buffer(reply.status) && !is_shared ? std::as_bytes(buffer) : Bytes()});
  }
  return true;
}

}  // namespace kernlaw
