// What the cases of one law showed on one subject.
#pragma once

#include "laws/engine/failures/counterexample.hpp"
#include "laws/engine/failures/diagnosis.hpp"
#include "laws/engine/sizes/size_coverage.hpp"

namespace kernlaw {

/// Counts over some of a law's cases. Tallies add up, in any order, to that of the whole.
struct Tally {
  /// The cases that were judged, and how many of them failed.
  Index cases = 0;
  Index failures = 0;
  Index declined = 0;
  /// The cases that the subject's declared limits or the options kept from being sent.
  Index left_out = 0;
  std::array<Index, 64> reached{};
  Classes declined_classes = 0;
  Explanations explanations;
  /// The classes of input that some failure lacked, by whether freedoms permit it and by its kind.
  std::array<std::array<Classes, failure_kind_names.size()>, 2> not_shared{};
  /// The marks shared by the failures of wrong values that no freedom explains.
  SharedFootprint footprint;
  Answers answers;
  Incidents incidents;
  SizeTally sizes;
  /// For a law with real sizes: the extents of all judged cases, and those of the largest one.
  ExtentMap extents;
  gen::Extents largest;
  /// The failures that freedoms permit, by their Fit.
  std::array<Index, fit_names.size()> fits{};
  /// The layouts that some judged case had. They are noted only if the user named some.
  Classes layouts_judged = 0;

  /// Whether the freedoms that permit the failures fail to explain them. A kernel that really uses a lossy
  /// freedom fits it well somewhere, and is grossly off only on a minority of inputs.
  bool is_misfit() const {
    const auto [good, blunt, gross] = fits;
    return good == 0 ? blunt + gross > 0 : gross > good + blunt;
  }
  /// Whether some result of a formula was mostly blunt in every call.
  bool has_only_blunt_calls() const;
  Index judged() const { return cases + sizes.cases; }
  Index tried() const { return cases + declined + left_out; }
  Classes& lacked_by_some(bool is_permitted, FailureKind kind) {
    return not_shared[is_permitted ? 0 : 1][static_cast<std::size_t>(kind)];
  }
  /// Counts the probe's last case, but not as a failure.
  void count(const Verdict& verdict, Classes classes, const Probe& probe);
  /// Moves the counts to `sizes`. Whether a sized case runs depends on earlier ones, so it is counted apart.
  void count_apart_as_sized();
  void note_largest(const gen::Extents& shape);
  Tally& operator+=(const Tally& other);
};

/// A stored case that --known accepts.
struct KnownFailure {
  enum class State : std::uint8_t { still_fails, now_passes, not_checked };

  std::string file;
  State state = State::not_checked;
  /// The fresh failures that it stands for.
  Index absorbed = 0;
  /// False if the case cannot tell its bug from others, and so matches only its own input.
  bool tells_its_bug = true;
};

struct LawResult {
  const Law* law = nullptr;
  std::string subject;
  /// The operations that the law calls on the subject, and the dtype and operations that the subject lacks.
  std::vector<std::string> through;
  std::vector<std::string> lacking;
  bool offered = false;
  /// The subject is kernlaw's own, so a class that our generators missed is a failure of its run.
  bool is_ours = false;
  Tally tally;
  Classes required = 0;
  /// The required classes that this run cannot be blamed for missing.
  Classes excused = 0;

  std::vector<KnownFailure> known;
  /// Cases kept from an earlier run, which were tried first and are not in the tally.
  Index stored = 0;
  Index stored_failures = 0;
  /// Only some of the law's cases were due in this run, so a class of input that it missed is no fault.
  bool partial = false;
  /// What --exhaustive enumerated, in words. Empty if nothing.
  std::string exhausted;
  double seconds = 0;

  std::optional<Counterexample> counterexample;
  /// The case that the counterexample was shrunk from, and whether it failed again after a restart.
  Index found_at = 0;
  bool repeats = true;
  Element element = Element::float32;

  /// Case `found_at` was a near miss before it was shrunk.
  bool found_near_miss = false;
  /// The layouts that the user named, and that the law's cases can have.
  Classes named_layouts = 0;
  /// See SearchOptions::is_library.
  bool is_library = false;
  /// Of OP_cells or OP_accuracy: for each result, whether the other law earns its pass. See `pool_evidence`.
  std::vector<bool> earned_by_other_law{};

  /// The accuracy over all the cells of formulas that the law judged.
  oracle::Accuracy accuracy() const {
    oracle::Accuracy all;
    for (const auto& [operation, cells] : tally.answers.accuracy) all += cells;
    return all;
  }
  bool lacks_type() const { return std::ranges::count(lacking, name_of(element)) > 0; }
  std::string label() const { return label_of(*law, element); }

  /// The required classes that no judged case reached.
  Classes uncovered() const;
};

/// Gives the counterexample the law's explanation, and the classes and footprint that it shares with every
/// failure like it.
void conclude(LawResult& result);

/// The names of the classes. A bit for which the law has no class is left out.
std::vector<std::string> class_names(const Law& law, Classes classes);
/// Throws InputError, with the nearest name, if the law has no such class.
Classes classes_named(const Law& law, const std::vector<std::string>& names);

}  // namespace kernlaw
