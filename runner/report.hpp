// What a run found.
#pragma once

#include "runner/case_file.hpp"
#include "runner/diagnosis.hpp"
#include "runner/settings.hpp"

namespace kernlaw {

/// Counts over some of a law's cases. Tallies add up, in any order, to that of the whole.
struct Tally {
  /// Those that were judged, the failures among them.
  Index cases = 0;
  Index failures = 0;
  Index declined = 0;
  /// Those that the subject's declared limits or the options kept from being sent.
  Index left_out = 0;
  std::array<Index, 64> reached{};
  Classes declined_classes = 0;
  Explanations explanations;
  /// For the explained and the unexplained failures of each kind, the classes that some one of them lacks.
  std::array<std::array<Classes, failure_kind_names.size()>, 2> not_shared{};
  Answers answers;

  Tally& operator+=(const Tally& other);
};

enum class Status : std::uint8_t { passed, failed, flaky, known, vacuous, declined, not_offered };
std::string_view name_of(Status status);
bool fails_the_run(Status status);

/// A stored case that --known accepts.
struct KnownFailure {
  enum class State : std::uint8_t { still_fails, now_passes, not_checked };

  std::string file;
  State state = State::not_checked;
  /// The fresh failures that it stands for.
  Index absorbed = 0;
};

struct LawResult {
  const Law* law = nullptr;
  std::string subject;
  /// The operations of the law's routes that the subject offers, and those of its others that it lacks.
  std::vector<std::string> through;
  std::vector<std::string> lacking;
  bool offered = false;
  Tally tally;
  Classes required = 0;
  /// The required classes that this run cannot be blamed for missing.
  Classes excused = 0;

  std::vector<KnownFailure> known;
  /// Cases kept from an earlier run, which were tried first and are not in the tally.
  Index stored = 0;
  Index stored_failures = 0;
  /// Only some of its cases were due in this run, so a class that it missed makes it no worse.
  bool partial = false;
  /// What --exhaustive enumerated, in words. Empty if nothing.
  std::string exhausted;
  double seconds = 0;

  std::optional<Counterexample> counterexample;
  /// The case that it was shrunk from, and whether it failed again in a fresh process.
  Index found_at = 0;
  bool repeats = true;

  Status status() const;
  /// The required classes that no judged case reached.
  Classes uncovered() const;
  /// Where the counterexample is stored, from the report's folder.
  std::filesystem::path case_file() const;
};

/// Gives the counterexample the law's explanation, and the classes that it shares with every failure like it.
void conclude(LawResult& result);

/// A class that the law does not have is left out.
std::vector<std::string> class_names(const Law& law, Classes classes);
/// Throws InputError, with the nearest name, if the law has no such class.
Classes classes_named(const Law& law, const std::vector<std::string>& names);

struct SubjectRecord {
  std::string name;
  std::map<std::string, std::string> details;
  /// Each public operation that it offers, with its declared limits in words.
  std::map<std::string, std::vector<std::string>> operations;
};

struct Report {
  Settings settings;
  std::vector<SubjectRecord> subjects;
  std::vector<LawResult> laws;
  double seconds = 0;
  /// The run was interrupted.
  bool incomplete = false;
  /// The processor and its features.
  std::map<std::string, std::string> machine;

  /// The operations of --require that answered no judged call, or that declined all their valid ones.
  std::vector<std::string> unchecked_requirements() const;
  /// The freedoms under which the run would pass, if that is all it lacks.
  std::optional<Freedoms> passing_freedoms() const;
  /// 0 if it conforms, 1 if not, 2 if nothing was checked or the run was interrupted before any failure.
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
