// JSON as kernlaw reads and writes it, and calls and tensors in it.
#pragma once

#include <nlohmann/json.hpp>

#include "kernlaw/call.hpp"

namespace kernlaw {

using Json = nlohmann::ordered_json;

/// Throws InputError on bad syntax, a repeated key, or nesting past the limit of 64.
Json parse_json(std::string_view text);
/// Indented, with lists of plain values kept together. Bytes that are not UTF-8 become U+FFFD.
std::string dump_json(const Json& json);

// Each of these throws an InputError that names the member.
const Json& member(const Json& object, std::string_view key);
std::string text_of(const Json& json, std::string_view what);
Index index_of(const Json& json, std::string_view what, Index most = UINT64_MAX);
const Json& list_of(const Json& json, std::string_view what);
std::vector<std::string> texts_of(const Json& json, std::string_view what);
/// The member "format" must be from 1 to `latest`.
void check_format(const Json& document, Index latest);

Json to_json(const Tensor& tensor);
Json to_json(const Call& call);
Tensor tensor_from_json(const Json& json, std::string_view what);
Call call_from_json(const Json& json);

}  // namespace kernlaw
