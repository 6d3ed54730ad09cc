// The checker's side of the protocol, over any link that has `send`, `receive` and `has_surplus`.
#pragma once

#include "core/shared_memory.hpp"
#include "subjects/protocol/protocol.hpp"

namespace kernlaw {

/// What follows the magic. Throws InputError, and whatever the link throws.
template <class Link>
protocol::Greeting receive_greeting(Link& link, protocol::Field& abilities) {
  std::array<protocol::Field, 2> fields{};
  link.receive(std::as_writable_bytes(std::span(fields)));
  std::string json(protocol::greeting_length(fields), '\0');
  abilities = 0;
  if (fields[0] >= 2) link.receive(std::as_writable_bytes(std::span(&abilities, 1)));
  link.receive(std::as_writable_bytes(std::span(json)));
  protocol::Greeting greeting = protocol::decode_greeting(json);
  if (link.has_surplus()) throw InputError("more bytes follow the greeting");
  return greeting;
}

inline void add_line(std::string& message, std::string_view line) {
  if (!message.empty() && !line.empty() && !message.ends_with('\n')) message += '\n';
  message += line;
}

/// One request and its reply. Throws protocol::Garbled, and whatever the link throws.
template <class Link>
Reply exchange_over(Link& link, const protocol::Greeting& greeting, SharedMemory& memory,
                    protocol::Field serial, const Invocation& call) {
  const auto place = std::ranges::find(greeting.operations, call.operation) - greeting.operations.begin();
  const bool is_shared = !call.buffer.empty() && call.buffer.data() == memory.cells().data();
  const bool is_sparse = !call.segments.empty();
  const protocol::Fields request = protocol::encode_request(
      serial, place, call, is_shared ? memory.cells_to_map(call.buffer.size(), is_sparse) : 0);
  if (is_sparse) memory.clear_holes(call.segments);
  link.send(std::as_bytes(std::span(request)),
            std::as_bytes(call.buffer.first(is_shared ? 0 : call.buffer.size())));

  protocol::ReplySizes sizes;
  link.receive(std::as_writable_bytes(std::span(&sizes, 1)));
  protocol::check_sizes(sizes, call);
  protocol::Fields header(sizes.fields);
  link.receive(std::as_writable_bytes(std::span(header)));
  Reply reply = protocol::decode_reply(header, sizes, serial, call, is_shared);
  std::string text(sizes.text, '\0');
  link.receive(std::as_writable_bytes(std::span(text)));
  add_line(reply.message, text);
  link.receive(std::as_writable_bytes(call.buffer.first(sizes.cells)));
  if (link.has_surplus()) throw protocol::Garbled("more bytes follow the reply");
  if (is_sparse) reply.touched_hole = memory.touched_hole(call.segments);
  return reply;
}

/// Throws InputError if the user has asked for fences, and the subject takes none.
void note_abilities(SubjectInfo& info, protocol::Field abilities, std::optional<bool> wants_fences);

/// The processor time of a process, or 0 if it has gone.
double processor_seconds_of(pid_t process);

}  // namespace kernlaw
