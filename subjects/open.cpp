#include "subjects/open.hpp"

#include "core/text.hpp"
#include "kernlaw/impl.hpp"
#include "kernlaw/oracle.hpp"
#include "subjects/catalogue.hpp"
#include "subjects/library.hpp"
#include "subjects/process.hpp"
#include "subjects/python.hpp"

namespace kernlaw {
namespace {

[[noreturn]] void reject(const std::string& name) {
  for (const char* suffix : {".c", ".cc", ".cpp", ".cxx", ".cu"}) {
    if (!name.ends_with(suffix)) continue;
    throw InputError(name +
                     " is source code; compile it to a shared library and give that to --subject, as in\n"
                     "  cc -O2 -ffp-contract=off -shared -fPIC subject.c -o subject.so");
  }
  throw InputError(
      unknown_name("subject", name, {"oracle", "impl", "numpy", "torch", "torch:foreach", "torch:fused"}) +
      "\nA subject may also be FILE.py, FILE.so, cmd:COMMAND or fault:NAME.");
}

}  // namespace

std::vector<std::string> subject_command(const std::string& name, const SubjectOptions& options) {
  if (name.starts_with("cmd:")) return {"/bin/sh", "-c", name.substr(4)};
  if (name.starts_with("fault:"))
    return {"/proc/self/exe", "host", "fault:" + fault_named(name.substr(6)).name};
  if (auto argv = python_command(name, options)) return std::move(*argv);
  if (name != "oracle" && name != "impl" && !is_library(name)) reject(name);
  return {"/proc/self/exe", "host", name};
}

std::unique_ptr<Subject> open_subject(const std::string& name, const SubjectOptions& options) {
  if (name == "oracle" || name == "impl") return open_in_process(name);
  return start_process(subject_command(name, options), options);
}

std::unique_ptr<Subject> open_in_process(const std::string& name) {
  if (name == "oracle") return oracle::subject();
  if (name == "impl") return impl::subject();
  if (name.starts_with("fault:")) return subject_with(fault_named(name.substr(6)));
  if (is_library(name)) return load_library(name);
  reject(name);
}

}  // namespace kernlaw
