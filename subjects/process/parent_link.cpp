#include "subjects/process/parent_link.hpp"

#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>

namespace kernlaw {

ParentLink::ParentLink(int outgoing, int incoming)
    : outgoing_(outgoing), incoming_(incoming), inbox_(1U << 16U) {
  // A process that the parent forked may keep the socket open after the parent has gone.
  const timeval patience{.tv_sec = 1, .tv_usec = 0};
  setsockopt(incoming, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

void ParentLink::send(std::span<const std::byte> head, std::span<const std::byte> body) {
  for (std::span<const std::byte> left : {head, body}) {
    while (!left.empty()) {
      const ssize_t count =
          TEMP_FAILURE_RETRY(::send(outgoing_.get(), left.data(), left.size(), MSG_NOSIGNAL));
      if (count < 0) throw ParentLost{};
      left = left.subspan(count);
    }
  }
}

void ParentLink::receive(std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  const std::size_t ready = unread_.copy(reinterpret_cast<char*>(bytes.data()), bytes.size());
  unread_.remove_prefix(ready);
  for (bytes = bytes.subspan(ready); !bytes.empty();) {
    const std::array<iovec, 2> parts{{{bytes.data(), bytes.size()}, {inbox_.data(), inbox_.size()}}};
    const ssize_t count = TEMP_FAILURE_RETRY(readv(incoming_.get(), parts.data(), parts.size()));
    if (count < 0 && errno == EAGAIN && getppid() == parent_) continue;
    if (count <= 0) throw ParentLost{};
    const std::size_t wanted = std::min<std::size_t>(count, bytes.size());
    unread_ = {inbox_.data(), count - wanted};
    bytes = bytes.subspan(wanted);
  }
}

void ParentLink::send_text(std::string_view text, int descriptor) {
  std::uint64_t length = text.size();
  iovec part{&length, sizeof length};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof descriptor)> control{};
  if (descriptor >= 0) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  }
  if (TEMP_FAILURE_RETRY(sendmsg(outgoing_.get(), &message, MSG_NOSIGNAL)) != sizeof length)
    throw ParentLost{};
  send(std::as_bytes(std::span(text)), {});
}

std::string ParentLink::receive_text() {
  std::uint64_t length = 0;
  receive(std::as_writable_bytes(std::span(&length, 1)));
  std::string text(length, '\0');
  receive(std::as_writable_bytes(std::span(text)));
  return text;
}

}  // namespace kernlaw
