// The messages of docs/subjects.md, to and from bytes. Nothing here reads or writes a stream.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw::protocol {

static_assert(std::endian::native == std::endian::little, "fields and cells are sent as they lie in memory");

using Field = std::uint64_t;
using Fields = std::vector<Field>;

inline constexpr std::string_view magic{"KERNLAW\0", 8};
inline constexpr Field version = 2;
/// What a subject of version 2 can do, as bits of the field before its greeting's JSON.
inline constexpr Field shares_memory = 1;
inline constexpr Field takes_fences = 2;
inline constexpr Field takes_sparse = 4;
/// The checker offers its shared memory as this descriptor, and says so in this variable.
inline constexpr int memory_descriptor = 3;
inline constexpr const char* memory_variable = "KERNLAW_SHARED_MEMORY";
inline constexpr std::size_t buffer_alignment = 256;
inline constexpr Field most_greeting_bytes = Field{1} << 20;
inline constexpr Field most_header_fields = Field{1} << 24;
inline constexpr Field most_text_bytes = Field{1} << 24;
inline constexpr Field most_buffer_cells = Field{1} << 33;
inline constexpr Field most_shared_cells = Field{1} << 46;

/// Bytes that are not a message of the protocol.
struct Garbled : InputError {
  using InputError::InputError;
};

struct Greeting {
  /// A request names an operation by its place here.
  std::vector<const Operation*> operations;
  SubjectInfo info;
};

Greeting greeting_of(const SubjectInfo& info);
/// The magic, the version, the length, the abilities and the JSON.
std::string framed_greeting(std::string_view json, Field abilities = 0);
std::string greeting_json(const Greeting& greeting);
std::string error_json(std::string_view why);
/// The length of the JSON, from the two fields after the magic. Throws InputError.
std::size_t greeting_length(const std::array<Field, 2>& fields);
/// Throws InputError with the subject's own error, or with what is wrong in the JSON.
Greeting decode_greeting(std::string_view json);

/// What may come before a request in version 2.
struct Preamble {
  /// No request has so many fields.
  static constexpr Field mark = UINT64_MAX;

  /// The size of the shared memory, at whose start the buffer lies. 0 if the buffer is sent.
  Field shared_cells = 0;
  Field first_unmapped = 0;
  Field unmapped_cells = 0;
};

/// The first field of a sparse buffer's list of segments, which comes before its preamble.
inline constexpr Field segments_mark = Preamble::mark - 1;

/// The segments and a preamble if the call needs them, the two sizes and the header. The buffer follows
/// unless it is shared.
Fields encode_request(Field serial, Field place, const Invocation& call, Field shared_cells = 0);

struct Request {
  Field serial = 0;
  Invocation call;
};
/// Throws Garbled unless the arguments have the operation's types and every view lies in the buffer.
Request decode_request(std::span<const Field> header, const std::vector<const Operation*>& operations,
                       std::span<float> buffer);

bool carries_buffer(Reply::Status status);
/// The three sizes and the header. The reply's message follows them, and then the buffer if it is carried.
Fields encode_reply(const Request& request, const Reply& reply, bool is_shared = false);

struct ReplySizes {
  Field fields = 0;
  Field text = 0;
  Field cells = 0;
};
/// Throws Garbled unless a reply to the call could have these sizes.
void check_sizes(const ReplySizes& sizes, const Invocation& call);
/// The reply without its text. It asks for fresh memory if the subject's device has none left.
/// Throws Garbled.
Reply decode_reply(std::span<const Field> header, const ReplySizes& sizes, Field serial,
                   const Invocation& call, bool is_shared = false);

}  // namespace kernlaw::protocol
