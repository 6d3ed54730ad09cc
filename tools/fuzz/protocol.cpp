// The input is what a subject writes: a greeting if it begins with the magic, and otherwise a reply.
#include "subjects/protocol/protocol.hpp"

#include <cstring>

#include "core/operations.hpp"
#include "tools/fuzz/target.hpp"

namespace kernlaw::protocol {
namespace {

Fields take_fields(std::string_view& bytes, Field count) {
  if (count > bytes.size() / sizeof(Field)) throw Garbled("the subject's output ends");
  Fields fields(count);
  if (count > 0) std::memcpy(fields.data(), bytes.data(), count * sizeof(Field));
  bytes.remove_prefix(count * sizeof(Field));
  return fields;
}

Greeting read_greeting(std::string_view bytes) {
  const Fields fields = take_fields(bytes, 2);
  return decode_greeting(bytes.substr(0, greeting_length({fields[0], fields[1]})));
}

Reply read_reply(std::string_view bytes, const Invocation& call) {
  const Fields counts = take_fields(bytes, 3);
  const ReplySizes sizes{counts[0], counts[1], counts[2]};
  check_sizes(sizes, call);
  return decode_reply(take_fields(bytes, sizes.fields), sizes, 1, call);
}

void read_output(std::string_view bytes) {
  if (bytes.starts_with(magic)) {
    if (const auto greeting = fuzz::accepted([&] { return read_greeting(bytes.substr(magic.size())); })) {
      fuzz::require(decode_greeting(greeting_json(*greeting)).operations == greeting->operations,
                    "the greeting changes when it is sent again");
    }
    return;
  }
  // As large as the buffer of the stored reply.
  static std::array<float, 320> buffer;
  for (const Operation* operation : {&op::sgd_update, &op::add, &op::cat_backward, &op::bounds}) {
    const Invocation call{{operation, {}}, std::vector<View>(operation->results.size()), buffer};
    if (const auto reply = fuzz::accepted([&] { return read_reply(bytes, call); })) {
      fuzz::require(reply->shapes.empty() || reply->shapes.size() == call.results.size(),
                    "the shapes are not one for each result");
    }
  }
}

}  // namespace
}  // namespace kernlaw::protocol

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  kernlaw::protocol::read_output({data, size});
  return 0;
}
