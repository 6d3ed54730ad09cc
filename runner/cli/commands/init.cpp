#include <fcntl.h>
#include <fmt/format.h>

#include <cstring>

#include "core/descriptor.hpp"
#include "core/text.hpp"
#include "runner/cli/commands/commands.hpp"
#include "runner/cli/starter.hpp"
#include "runner/formats/files.hpp"
#include "runner/search/narrowing.hpp"
#include "subjects/files.hpp"

namespace kernlaw::commands {
namespace {

namespace fs = std::filesystem;

/// Fails rather than replace anything, even a file that appeared a moment ago.
void create_file(const fs::path& path, std::string_view content) {
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (error)
    throw InputError(fmt::format("cannot make {}: {}", path.parent_path().string(), error.message()));
  if (!Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)))
    throw InputError(fmt::format("cannot create {}: {}", path.string(), std::strerror(errno)));
  try {
    write_file(path, content);
  } catch (const InputError&) {
    fs::remove(path, error);
    throw;
  }
}

/// As a word that no command takes for an option.
std::string argument(const fs::path& path) {
  return shell_word((path.string().starts_with('-') ? "./" : "") + path.string());
}

}  // namespace

int init(const std::string& language, const fs::path& folder, const std::vector<std::string>& operations,
         const std::vector<std::string>& formula_files) {
  if (language != "c" && language != "python")
    throw InputError(unknown_name("language", language, {"c", "python"}));
  const bool is_c = language == "c";
  const fs::path source = folder / (is_c ? "subject.c" : "subject.py");
  for (const std::string& name : operations) operation_named(name);  // Neither `all` nor a function is taken.
  const std::vector<const Operation*> named = named_operations({.operations = operations});
  std::string text(subject_file("templates/" + source.filename().string()));
  if (!named.empty()) text = is_c ? c_starter(named) : python_starter(named);
  std::vector<std::pair<fs::path, std::string_view>> files{{source, text}};
  if (is_c) files.emplace_back(folder / "kernlaw_subject.h", subject_file("include/kernlaw/subject.h"));
  for (const auto& [path, content] : files) {
    std::error_code error;
    if (fs::exists(fs::symlink_status(path, error)))
      throw InputError(path.string() + " already exists, so nothing was written; name another folder");
  }
  for (const auto& [path, content] : files) {
    create_file(path, content);
    fmt::print("wrote {}\n", path.string());
  }

  const fs::path subject = is_c ? folder / "subject.so" : source;
  if (!named.empty()) fmt::print("\nIt declines every case until you call your kernel in it.\n");
  fmt::print("\nNext:\n");
  if (is_c) {
    fmt::print("  cc -O2 -ffp-contract=off -shared -fPIC {} -o {}\n", argument(source), argument(subject));
  }
  std::string files_named;
  for (const std::string& file : formula_files) files_named += " --formulas " + argument(file);
  fmt::print("  kernlaw check --subject {}{}{}\n", argument(subject), files_named,
             named.empty() ? "" : " --op " + join(operations, ","));
  return 0;
}

}  // namespace kernlaw::commands
