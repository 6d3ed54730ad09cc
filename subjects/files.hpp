#pragma once

#include <string_view>

namespace kernlaw {

/// A host, an adapter or a template that is compiled into the program, by its path from subjects/.
std::string_view subject_file(std::string_view path);

}  // namespace kernlaw
