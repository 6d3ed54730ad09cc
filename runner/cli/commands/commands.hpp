// The commands. Each returns the exit status, or throws InputError.
#pragma once

#include "runner/search/settings.hpp"

namespace kernlaw {
struct Report;
}

namespace kernlaw::commands {

/// Under pytest, progress goes to the caller's terminal. Otherwise the Python package shows none.
int check(const Settings& settings, bool is_under_pytest = false);
int merge(const std::vector<std::string>& folders, const std::filesystem::path& out);
/// These set the earlier report aside before anything can fail, so that it is never taken for this run's.
void prepare_check(const std::filesystem::path& out);
void prepare_merge(const std::vector<std::string>& folders, const std::filesystem::path& out);
/// Writes and prints a report.
int publish(const Report& report);
/// Writes a report if it can, and gives it to the Python package, or to the user if Python has died.
int publish_to_package(const Report& report);

struct ReplayOptions {
  std::vector<std::string> files;
  /// If empty, the one that each case names.
  std::string subject;
  /// If absent, none for replay, and for shrink those under which the case failed.
  std::optional<Freedoms> allowed;
  SubjectOptions subject_options;
  Narrowing narrowing;
  Promises demanded = promise::none;
  /// These take the place of a case's own formula.
  FormulaChoices formulas;
  bool under_gdb = false;
  std::vector<std::string> gdb_arguments;
};
/// Defines the formulas that the case files carry.
void define_formulas_of(const std::vector<std::string>& files);
int replay(const ReplayOptions& options);
/// Writes the smaller case to `out`, or over the file if that is empty.
int shrink(const ReplayOptions& options, const std::filesystem::path& out, bool overwrite);

enum class Listing : std::uint8_t { text, json, markdown };
int list_laws(Listing listing);
int laws_against(const std::vector<std::string>& files, bool as_json);

/// Lists the operations, or shows one.
int ops(const std::optional<std::string>& name);

/// Writes a small subject in "c" or "python", for these operations if any are named. It never replaces a
/// file.
int init(const std::string& language, const std::filesystem::path& folder,
         const std::vector<std::string>& operations, const std::vector<std::string>& formula_files);

/// Becomes the Python package's `kernlaw grade`, which parses these arguments.
[[noreturn]] void grade(const std::vector<std::string>& arguments);

/// Serves a subject of this process on the standard streams. It may offer the formulas whose text is in those
/// pieces.
int host(const std::string& name, const std::vector<std::string>& formula_texts);

}  // namespace kernlaw::commands
