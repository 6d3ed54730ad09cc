#include "subjects/python/command.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <nlohmann/json.hpp>
#include <sstream>

#include "core/dtype.hpp"
#include "core/operations.hpp"
#include "core/text.hpp"
#include "formulas/reference.hpp"
#include "subjects/files.hpp"
#include "subjects/process/child.hpp"
#include "subjects/python/libraries.hpp"

namespace kernlaw {
namespace {

/// Follows bootstrap.py. The arguments are the subject, its types, each module's path and source, and then
/// the table of operations in parts.
constexpr const char* start_host =
    "end = sys.argv.index('--table', 3); "
    "start('host', dict(zip(sys.argv[3:end:2], sys.argv[4:end:2])))"
    ".serve(sys.argv[1], ''.join(sys.argv[end + 1:]), sys.argv[2])";

bool is_program(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

std::vector<std::string> on_path(const std::string& program) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  std::vector<std::string> found;
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::string candidate = std::filesystem::path(folder.empty() ? "." : folder) / program;
    if (is_program(candidate)) found.push_back(candidate);
  }
  return found;
}

using Packages = std::vector<std::string>;

/// If no interpreter has all that is wanted, the last packages are done without.
std::string interpreter(const std::string& named, Packages wanted) {
  if (!named.empty()) {
    if (named.find('/') == std::string::npos ? on_path(named).empty() : !is_program(named))
      throw InputError("the Python interpreter '" + named + "' is missing, or is not a program");
    return named;
  }
  for (; !wanted.empty(); wanted.pop_back()) {
    if (const std::optional<std::string> found = python_with(wanted)) return *found;
  }
  if (is_program("/usr/bin/python3")) return "/usr/bin/python3";
  throw InputError("no python3 on PATH has NumPy. Install both, or name an interpreter with --python");
}

/// A module's text, without its comments.
std::string code_of(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error))
    throw InputError(path + ": " + (error ? error.message() : "not a regular file"));
  std::ifstream file(path);
  if (!file) throw InputError(path + ": " + std::strerror(errno));
  std::string code;
  for (std::string line; std::getline(file, line);) code += line.substr(0, line.find('#')) + '\n';
  return code;
}

/// A guess from a module's code, or from a library's name and what it is known to need.
Packages packages_for(const std::string& code, const Packages& needed, const std::vector<Element>& elements) {
  const auto mentions = [&](std::string_view word) { return code.find(word) != std::string::npos; };
  Packages packages{"numpy"};
  packages.insert(packages.end(), needed.begin(), needed.end());
  if (needed.empty() && mentions("torch")) packages.emplace_back("torch");
  const auto is_used_and_not_numpys = [&](Element dtype) {
    const DType& format = dtype_of(dtype);
    return !numpy_has(format) && (std::ranges::count(elements, dtype) > 0 || mentions(format.name) ||
                                  (!format.other_names.empty() && mentions(format.other_names)));
  };
  // PyTorch has such types of its own.
  if (mentions("ml_dtypes") ||
      (std::ranges::any_of(float_dtypes(), is_used_and_not_numpys) && !mentions("torch")))
    packages.emplace_back("ml_dtypes");
  return packages;
}

}  // namespace

std::optional<std::string> python_with(const Packages& packages) {
  static constexpr const char* probe =
      "import sys\n"
      "sys.path[:] = filter(None, sys.path)\n"
      "from importlib.util import find_spec\n"
      "sys.exit(sys.version_info < (3, 9) or not all(map(find_spec, sys.argv[1:])))";
  static std::mutex mutex;
  static std::map<Packages, std::optional<std::string>> chosen;
  const std::lock_guard lock(mutex);
  const auto [choice, is_new] = chosen.try_emplace(packages);
  if (!is_new) return choice->second;
  for (const std::string& python : on_path("python3")) {
    std::vector<std::string> argv{python, "-c", probe};
    argv.insert(argv.end(), packages.begin(), packages.end());
    if (!succeeds_quietly(argv)) continue;
    choice->second = python;
    break;
  }
  return choice->second;
}

std::string operation_table(const SubjectOptions& options) {
  nlohmann::ordered_json table;
  for (const Operation* operation : all_operations()) {
    if (operation->inner) continue;
    nlohmann::ordered_json parameters = nlohmann::ordered_json::object();
    for (const Operand& parameter : signature_of(*operation).parameters)
      parameters[parameter.name] = parameter.get<Axes>() ? *parameter.get<Axes>() : Axes{};
    table[std::string(operation->name)] = {{"parameters", parameters}, {"results", operation->results}};
    if (is_formula(*operation)) table[std::string(operation->name)]["asked"] = options.asks_for(*operation);
    for (const Operand& output : signature_of(*operation).outputs) {
      if (output.kind == Kind::updated) table[std::string(operation->name)]["updated"].push_back(output.name);
    }
    // The package's kernel has its convention already, which may hold large constants.
    if (const formulas::Reference* reference = formulas::reference_of(*operation))
      table[std::string(operation->name)]["convention"] =
          nlohmann::ordered_json::parse(options.caller ? R"({"device": "cpu"})" : reference->convention);
  }
  for (const auto& [operation, function] : options.functions) table[operation]["function"] = function;
  return table.dump(-1, ' ', true, nlohmann::ordered_json::error_handler_t::replace);
}

std::optional<std::vector<std::string>> python_command(const std::string& name,
                                                       const SubjectOptions& options) {
  const PythonLibrary* library = python_library(name);
  if (library == nullptr && !name.ends_with(".py")) return std::nullopt;
  const std::string python =
      interpreter(options.python, library != nullptr ? packages_for(name, library->packages, options.elements)
                                                     : packages_for(code_of(name), {}, options.elements));
  // -u, so that what a kernel prints before it crashes is seen.
  std::vector<std::string> argv{python, "-u",
                                "-c",   std::string(host_source("bootstrap")) + start_host,
                                name,   join(names_of(options.elements), " ")};
  std::vector<std::string> modules = modules_that_call(name);
  modules.insert(modules.end(), {"compiling", "details", "host", "memory"});
  for (const std::string& module : modules)
    argv.insert(argv.end(), {module, std::string(host_source(module))});
  // Linux takes at most 128 KiB in one argument.
  constexpr std::size_t part = 1 << 16;
  const std::string table = operation_table(options);
  argv.emplace_back("--table");
  for (std::size_t at = 0; at < table.size(); at += part) argv.push_back(table.substr(at, part));
  return argv;
}

}  // namespace kernlaw
