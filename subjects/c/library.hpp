// A shared library that was built against kernlaw/subject.h, as a subject in this process.
#pragma once

#include <memory>

#include "core/dtype.hpp"
#include "kernlaw/subject.h"

namespace kernlaw {

/// KERNLAW_FLOAT32 and the three after it are the first rows of the table. A later row's code follows from
/// its format. 0 if the header has no code for that.
constexpr std::int32_t c_dtype(Element dtype) {
  if (dtype <= Element::int64) return 1 << static_cast<int>(dtype);
  return is_float(dtype) && dtype_of(dtype).bits == 8 ? KERNLAW_FLOAT8(dtype_of(dtype).exponent_bits) : 0;
}

/// FILE.so, or FILE.so.1.2 as installed libraries are named.
bool is_library(const std::string& name);

/// Throws InputError with the cause. The library stays loaded.
std::unique_ptr<Subject> load_library(const std::string& path);

/// Hands one call to a C kernel.
Reply call_c_kernel(kernlaw_kernel kernel, const Invocation& call);

}  // namespace kernlaw
