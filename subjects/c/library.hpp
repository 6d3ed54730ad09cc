// A shared library that was built against kernlaw/subject.h, as a subject in this process.
#pragma once

#include <memory>

#include "core/dtype.hpp"
#include "kernlaw/subject.h"

namespace kernlaw {

/// The type's code in kernlaw/subject.h.
constexpr std::int32_t c_dtype(Element dtype) { return 1 << static_cast<int>(dtype); }

/// FILE.so, or FILE.so.1.2 as installed libraries are named.
bool is_library(const std::string& name);

/// Throws InputError with the cause. The library stays loaded.
std::unique_ptr<Subject> load_library(const std::string& path);

/// Hands one call to a C kernel.
Reply call_c_kernel(kernlaw_kernel kernel, const Invocation& call);

}  // namespace kernlaw
