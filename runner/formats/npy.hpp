// NumPy's .npy files of float32.
#pragma once

#include <filesystem>

#include "kernlaw/call.hpp"

namespace kernlaw {

/// Both take header versions 1 to 3, either order and either byte order, and throw InputError with the cause.
Tensor parse_npy(std::string_view bytes);
Tensor read_npy(const std::filesystem::path& path);

/// Version 1, row-major and little-endian.
std::string npy_bytes(const Tensor& tensor);

}  // namespace kernlaw
