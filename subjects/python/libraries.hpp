// The libraries that --subject knows by name. Their adapters are in python/kernlaw/_host/libraries/.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kernlaw {

struct PythonLibrary {
  std::string subject;
  /// What the interpreter must have, beside NumPy.
  std::vector<std::string> packages;
  /// Its adapter's modules, as host_source names them, each after those that it imports.
  std::vector<std::string> modules;
};

const std::vector<PythonLibrary>& python_libraries();

/// Null if the subject is none of them.
const PythonLibrary* python_library(std::string_view subject);

/// The host's modules that load a subject and call it. A library's adapter comes first.
std::vector<std::string> modules_that_call(std::string_view subject);

}  // namespace kernlaw
