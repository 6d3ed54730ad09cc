// When a law has passed, and when a run has. The command line, the audit and the library all ask here.
#pragma once

#include "laws/engine/result.hpp"

namespace kernlaw {

/// A run of fewer cases for each law cannot be blamed for missing a class of input.
inline constexpr Index full_run_cases = 1000;

enum class Status : std::uint8_t {
  passed,
  excused,
  failed,
  flaky,
  known,
  vacuous,
  declined,
  not_offered,
  not_applicable,
  /// Some result of a formula was mostly blunt or not judged, in too many cases.
  inconclusive
};
/// `name_of` is for report.json, and `label_of` for people.
std::string_view name_of(Status status);
std::string_view label_of(Status status);
Status status_of(const LawResult& result);
bool fails_the_run(Status status);

/// A result earns its pass by OP_cells or by OP_accuracy, and a class of size is reached by either. This
/// tells each of the two what the other has shown, so call it on a run's results before any status is read.
void pool_evidence(std::vector<LawResult>& results);

/// Which of the two laws earned a result its pass.
struct Grounds {
  std::string result;
  bool by_cells = false;
  bool by_accuracy = false;
};
/// Such as "out rests on both cells and accuracy; dx on accuracy alone, since most of its intervals were
/// blunt".
std::string grounds_in_words(const std::vector<Grounds>& results);
/// A sentence like that for each operation that was run under both laws, and passed.
std::vector<std::string> laws_behind_passes(const std::vector<LawResult>& results);

/// Whether a run's laws have checked an operation, and if not, why.
struct Standing {
  /// The first four kinds count as checked, since the chosen laws or sizes ask for no more.
  enum class Kind : std::uint8_t {
    checked,
    in_part,
    trivial_calls_only,
    refusals_only,
    not_called,
    declined,
    confined,
    inconclusive,
    /// OP_cells was run, but on no call that could show a fault.
    too_easy,
    /// A shape or a layout that the user named was not judged.
    lacks_named
  };

  Kind kind = Kind::checked;
  /// Why the operation was not checked.
  std::string reason;

  bool is_dodged() const { return kind >= Kind::declined; }
  bool is_checked() const { return kind != Kind::not_called && !is_dodged(); }
};
/// With an empty `subject`, the results of all subjects count, and with no `element` those of all types.
Standing standing_of(const Operation& operation, const std::vector<LawResult>& results,
                     std::string_view subject = {}, std::optional<Element> dtype = {});
std::vector<Element> dtypes_of(const std::vector<LawResult>& results);
/// The dtypes among `tried` that the operation can be checked in. If there is none, the first of `tried`.
std::vector<Element> dtypes_due(const Operation& operation, std::vector<Element> tried);
/// The operations left unchecked in a dtype that was due, as "add" or "add in float16".

std::vector<std::string> unchecked_among(const std::vector<const Operation*>& operations,
                                         const std::vector<LawResult>& results);
/// The public operations that the laws could call.
std::vector<const Operation*> operations_through(const std::vector<LawResult>& results);

enum class RunVerdict : std::uint8_t {
  conforms,
  law_failed,
  nothing_checked,
  requirement_unchecked,
  inconclusive,
  /// An operation, a shape, a type or a layout that the user named was not judged.
  lacks_named
};
RunVerdict verdict_on(const std::vector<LawResult>& results, const std::vector<const Operation*>& required);

/// Such as "used up to 31% of the permitted error, and 2.4% on average; 1.2% of the cells blunt, ...".
std::string accuracy_in_words(const oracle::Accuracy& accuracy);

/// A law's counts and what else its status rests on, in a phrase.
std::string outcome_of(const LawResult& result);

/// The required classes that no case was of, by their names for people.
std::vector<std::string> classes_not_tried(const LawResult& result);
/// The name for people of a class in a report.
std::string class_label(const std::string& name);

}  // namespace kernlaw
