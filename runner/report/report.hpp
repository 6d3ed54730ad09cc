// What a run found.
#pragma once

#include "runner/formats/case_file.hpp"
#include "runner/search/settings.hpp"

namespace kernlaw {

/// Where the law's counterexample is stored, from the report's folder.
std::filesystem::path case_file_of(const LawResult& result);

struct SubjectRecord {
  std::string name;
  std::map<std::string, std::string> details;
  /// Each public operation that it offers, with its declared limits in words.
  std::map<std::string, std::vector<std::string>> operations;
  /// The operations that it has but that this run cannot call, each with the reason.
  std::map<std::string, std::string> unusable{};
  /// The types that the run tried on it, whether or not it takes them.
  std::vector<Element> elements{Element::float32};
  /// The operations for which it was found to compile each shape, and which got few.
  std::vector<std::string> compiled{};
  bool has_fences = true;
};

struct NotChecked {
  std::string operation;
  std::string subject;
  Standing standing;
  Element element = Element::float32;
  /// "add", or if that is not true of all the run's types, "add in float16".
  std::string label;

  bool is_dodged() const { return standing.is_dodged(); }
};

struct Report {
  Settings settings;
  std::vector<SubjectRecord> subjects;
  std::vector<LawResult> laws;
  double seconds = 0;
  /// The run was interrupted, or memory ran out.
  bool incomplete = false;
  bool is_out_of_memory = false;
  /// The processor and its features.
  std::map<std::string, std::string> machine;
  /// For a shard that was read, the version that wrote it. Another version's cases may differ.
  std::string shard_version;

  /// Of the operations that a subject has, and those that are required, in each type.
  std::vector<NotChecked> not_checked() const;
  /// The formulas that the report speaks of, but for shipped ones that no law was run for.
  std::vector<const Operation*> formulas() const;
  /// The names of the shipped formulas that the user replaced, and that a law was run for.
  std::vector<std::string> replaced_formulas() const;
  /// The names of the run's types that the subject does not take.
  std::vector<std::string> types_not_offered() const;
  std::vector<std::string> unchecked_requirements() const;
  /// The freedoms under which the run would pass, if that is all it lacks.
  std::optional<Freedoms> passing_freedoms() const;
  /// 0 if it conforms, 1 if not, 2 if nothing was checked, a formula told too little, something that the user
  /// named was not judged, memory ran out, or the run was interrupted before any failure.
  int exit_status() const;
};

/// Throws InputError if the file exists and is not one that kernlaw wrote.
void check_replaceable(const std::filesystem::path& file);
/// The files that a report consists of, besides its cases.
std::vector<std::string> report_file_names();
/// Renames those that kernlaw wrote to NAME.stale, so that a run that writes none leaves no earlier verdict.
void set_aside(const std::filesystem::path& folder, const std::vector<std::string>& names);
/// Removes what was set aside, once there are new files.
void remove_stale(const std::filesystem::path& folder, const std::vector<std::string>& names);
/// Makes the folder, and throws InputError if a report could not go there without loss.
void check_report_folder(const std::filesystem::path& folder);
/// Writes the report's files and its cases into the folder of the settings: all of them, or none.
void write_report(const Report& report);

}  // namespace kernlaw
