#pragma once

#include <string_view>

namespace kernlaw {

/// A file that is compiled into the program, by its path from runner/.
std::string_view runner_file(std::string_view path);

}  // namespace kernlaw
