#include "subjects/open.hpp"

#include "core/operations.hpp"
#include "core/text.hpp"
#include "formulas/library.hpp"
#include "kernlaw/impl.hpp"
#include "kernlaw/oracle.hpp"
#include "subjects/c/library.hpp"
#include "subjects/process/process.hpp"
#include "subjects/python/caller.hpp"
#include "subjects/python/command.hpp"
#include "subjects/python/libraries.hpp"

namespace kernlaw {
namespace {

std::map<std::string, SubjectFactory> factories;

/// Null unless the name has a registered prefix.
std::unique_ptr<Subject> registered_subject(std::string_view name) {
  for (const auto& [prefix, factory] : factories) {
    if (name.starts_with(prefix)) return factory(name.substr(prefix.size()));
  }
  return nullptr;
}

[[noreturn]] void reject(const std::string& name) {
  for (const char* suffix : {".c", ".cc", ".cpp", ".cxx", ".cu"}) {
    if (!name.ends_with(suffix)) continue;
    throw InputError(name +
                     " is source code; compile it to a shared library and give that to --subject, as in\n"
                     "  cc -O2 -ffp-contract=off -shared -fPIC subject.c -o subject.so");
  }
  std::vector<std::string> names{"oracle", "impl"};
  for (const PythonLibrary& library : python_libraries()) names.push_back(library.subject);
  throw InputError(unknown_name("subject", name, names) +
                   "\nA subject may also be FILE.py, FILE.so, cmd:COMMAND or fault:NAME.");
}

}  // namespace

void register_subject_prefix(std::string prefix, SubjectFactory factory) {
  factories[std::move(prefix)] = std::move(factory);
}

std::vector<std::string> subject_command(const std::string& name, const SubjectOptions& options) {
  if (!options.functions.empty() && (name.starts_with("cmd:") || !name.ends_with(".py")))
    throw InputError("--op NAME=FUNCTION names a function of a Python module, which " + name + " is not");
  if (name.starts_with("cmd:")) return {"/bin/sh", "-c", name.substr(4)};
  if (registered_subject(name)) return {"/proc/self/exe", "host", name};
  if (auto argv = python_command(name, options)) return std::move(*argv);
  if (name != "oracle" && name != "impl" && !is_library(name)) reject(name);
  std::vector<std::string> argv{"/proc/self/exe", "host", name};
  for (const Operation* operation : all_operations()) {
    if (!is_formula(*operation) || formulas::is_shipped(formulas::program_of(*operation))) continue;
    // Linux takes at most 128 KiB in one argument.
    const std::string& text = formulas::program_of(*operation).text;
    for (std::size_t at = 0; at < text.size(); at += 1 << 16) argv.push_back(text.substr(at, 1 << 16));
  }
  return argv;
}

std::unique_ptr<Subject> open_subject(const std::string& name, const SubjectOptions& options) {
  if (options.caller) return open_caller(options);
  if ((name == "oracle" || name == "impl") && options.functions.empty()) return open_in_process(name);
  return start_process(subject_command(name, options), options, {.is_our_host = !name.starts_with("cmd:")});
}

std::unique_ptr<Subject> open_in_process(const std::string& name) {
  if (name == "oracle") return oracle::subject();
  if (name == "impl") return impl::subject();
  if (auto subject = registered_subject(name)) return subject;
  if (is_library(name)) return load_library(name);
  reject(name);
}

}  // namespace kernlaw
