// What the targets that read tensors share.
#pragma once

#include "runner/formats/npy.hpp"
#include "tools/fuzz/target.hpp"

namespace kernlaw::fuzz {

inline constexpr std::array<std::optional<Element>, 3> dtypes{std::nullopt, Element::bfloat16,
                                                              Element::float16};

inline void require_sound(const Tensor& tensor) {
  require(tensor.cells.size() == cell_count(tensor.shape), "the cells do not fill the shape");
  require(read_npy(ByteSource::of(npy_bytes(tensor)), tensor.element) == tensor,
          "the array changes when it is saved");
}

}  // namespace kernlaw::fuzz
