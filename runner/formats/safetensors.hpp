// One tensor of a .safetensors file.
#pragma once

#include "runner/formats/stored_cells.hpp"

namespace kernlaw {

struct TensorChoice {
  std::string name;
  /// Otherwise the name only chooses among several tensors.
  bool is_required = false;
};

/// Reads the header and that tensor alone, so the file may be of any size. `dtype` is from --dtype, for a
/// tensor of untyped bits. Throws InputError with the cause.
Tensor read_safetensors(ByteSource source, const TensorChoice& choice, std::optional<Element> dtype);

}  // namespace kernlaw
