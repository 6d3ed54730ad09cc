// The files that the values of eval and verify name.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

bool names_a_file(std::string_view text);

/// Reads FILE.npy, FILE.safetensors or FILE.safetensors:NAME as the tensor that a call knows as `role`.
/// `dtype` is from --dtype, for a file of untyped bits. Throws an InputError that names the file.
Tensor read_array_file(const std::string& text, const std::string& role, std::optional<Element> dtype);

using ArrayReader = std::function<decltype(read_array_file)>;

}  // namespace kernlaw
