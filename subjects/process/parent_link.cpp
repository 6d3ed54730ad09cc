#include "subjects/process/parent_link.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>

namespace kernlaw {

bool is_hung_up(int socket) {
  pollfd watched{socket, 0, 0};
  return poll(&watched, 1, 0) > 0;
}

void end_with_parent(int socket) {
  static const pid_t parent = getppid();
  // The signal also comes when only the thread that started this process ends.
  std::signal(SIGHUP, [](int) {
    if (getppid() != parent) _exit(0);
  });
  sigset_t hang_up;
  sigemptyset(&hang_up);
  sigaddset(&hang_up, SIGHUP);
  sigprocmask(SIG_UNBLOCK, &hang_up, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGHUP);
  if (is_hung_up(socket)) _exit(0);
}

ParentLink::ParentLink(int outgoing, int incoming)
    : outgoing_(outgoing), incoming_(incoming), inbox_(1U << 16U) {}

void ParentLink::while_waiting(std::function<void()> on_tick) {
  on_tick_ = std::move(on_tick);
  const timeval patience{.tv_sec = 0, .tv_usec = std::chrono::microseconds(tick).count()};
  setsockopt(incoming_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

void ParentLink::send(std::span<const std::byte> head, std::span<const std::byte> body) {
  for (std::span<const std::byte> left : {head, body}) {
    while (!left.empty()) {
      const ssize_t count =
          TEMP_FAILURE_RETRY(::send(outgoing_.get(), left.data(), left.size(), MSG_NOSIGNAL));
      if (count < 0) throw ParentLost{.was_sending = true};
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
    // A process that the parent forked may keep the socket open after the parent has gone.
    if (count < 0 && errno == EAGAIN && getppid() == parent_) {
      on_tick_();
      continue;
    }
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

std::uint64_t ParentLink::receive_length() {
  std::uint64_t length = 0;
  receive(std::as_writable_bytes(std::span(&length, 1)));
  return length;
}

std::string ParentLink::receive_text() {
  std::string text(receive_length(), '\0');
  receive(std::as_writable_bytes(std::span(text)));
  return text;
}

}  // namespace kernlaw
