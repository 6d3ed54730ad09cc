// Sockets to the process that started this one, which is the Python package's.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/descriptor.hpp"

namespace kernlaw {

/// The parent has ended, or has closed the socket.
struct ParentLost {};

/// Whatever waits throws ParentLost. It waits for as long as it takes, since a debugger may hold the parent.
class ParentLink {
 public:
  /// With one socket for both ways, each side's reading would wake the other for nothing.
  ParentLink(int outgoing, int incoming);

  void send(std::span<const std::byte> head, std::span<const std::byte> body);
  void receive(std::span<std::byte> bytes);
  bool has_surplus() const { return !unread_.empty(); }

  /// A text goes as its length in 8 bytes, and then itself. The parent gets a copy of `descriptor` with it.
  void send_text(std::string_view text, int descriptor = -1);
  std::string receive_text();

 private:
  Descriptor outgoing_;
  Descriptor incoming_;
  const pid_t parent_ = getppid();
  std::vector<char> inbox_;
  std::string_view unread_;
};

}  // namespace kernlaw
