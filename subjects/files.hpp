#pragma once

#include <string>
#include <string_view>

namespace kernlaw {

/// A host, an adapter or a template that is compiled into the program, by its path from subjects/.
std::string_view subject_file(std::string_view path);

/// The source of one module of the Python host, which is part of the Python package.
inline std::string_view host_source(const std::string& module) {
  return subject_file("../python/kernlaw/_host/" + module + ".py");
}

}  // namespace kernlaw
