// NumPy's .npy files.
#pragma once

#include "runner/formats/stored_cells.hpp"

namespace kernlaw {

/// Takes header versions 1 to 3, either order and either byte order, and throws InputError with the cause.
/// `dtype` is from --dtype, for a file of untyped bits. A file that has a type keeps it.
Tensor read_npy(ByteSource source, std::optional<Element> dtype);

/// Version 1, row-major and little-endian. A type that NumPy lacks is saved as its bits, such as uint16.
std::string npy_bytes(const Tensor& tensor);

}  // namespace kernlaw
