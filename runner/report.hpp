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

  Tally& operator+=(const Tally& other);
};

enum class Status : std::uint8_t { passed, failed, flaky, known, vacuous, declined, not_offered };
std::string_view name_of(Status status);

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
  /// The operations that the law was checked through, and those of its others that the subject lacks.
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

/// Names, in the counterexample, the classes that it has in common with every failure like it.
void name_shared_classes(LawResult& result);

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

  /// The operations of --require that no judged case went through.
  std::vector<std::string> unchecked_requirements() const;
  /// The freedoms under which the run would pass, if that is all it lacks.
  std::optional<Freedoms> passing_freedoms() const;
  /// 0 if it conforms, 1 if not, 2 if nothing was checked.
  int exit_status() const;
};

/// Writes report.json and the case files into the folder of the settings.
void write_report(const Report& report);

}  // namespace kernlaw
