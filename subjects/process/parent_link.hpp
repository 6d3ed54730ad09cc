// Sockets to the process that started this one, which is the Python package's.
#pragma once

#include <chrono>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/descriptor.hpp"

namespace kernlaw {

/// The parent has ended, or has closed the socket.
struct ParentLost {
  /// It was gone before it could take what was sent.
  bool was_sending = false;
};

/// Whether the other end of the socket is closed.
bool is_hung_up(int socket);

/// Ends this process as soon as the parent has ended, whatever it is doing. The parent has the other end of
/// the socket.
void end_with_parent(int socket);

/// Whatever waits throws ParentLost. It sets no time limit of its own.
class ParentLink {
 public:
  static constexpr std::chrono::milliseconds tick{20};

  /// With one socket for both ways, each side's reading would wake the other for nothing.
  ParentLink(int outgoing, int incoming);

  /// `receive` calls this after each tick in which nothing came. It may throw.
  void while_waiting(std::function<void()> on_tick);

  void send(std::span<const std::byte> head, std::span<const std::byte> body);
  void receive(std::span<std::byte> bytes);
  bool has_surplus() const { return !unread_.empty(); }

  /// A text goes as its length in 8 bytes, and then itself. The parent gets a copy of `descriptor` with it.
  void send_text(std::string_view text, int descriptor = -1);
  std::string receive_text();
  /// The length of the next text, which the caller then receives itself.
  std::uint64_t receive_length();

 private:
  Descriptor outgoing_;
  Descriptor incoming_;
  const pid_t parent_ = getppid();
  std::function<void()> on_tick_;
  std::vector<char> inbox_;
  std::string_view unread_;
};

}  // namespace kernlaw
