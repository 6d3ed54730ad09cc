// The marks of a failure: what its input is like, where its wrong cells lie and what they hold. They are how
// a known failure tells its own bug from others.
#pragma once

#include "laws/engine/failures/failure.hpp"

namespace kernlaw {

/// Bit i is set if mark i is true of the failure.
using Footprint = std::uint64_t;

enum class MarkKind : std::uint8_t {
  /// Enough to identify a bug: where the wrong cells lie, their right values, or a rounding-sized error.
  decisive,
  /// What the wrong cells hold, closely or roughly.
  symptom,
  rough_symptom,
  input_values,
  input_size,
};
Footprint marks_of_kind(MarkKind kind);
inline Footprint input_marks() {
  return marks_of_kind(MarkKind::input_values) | marks_of_kind(MarkKind::input_size);
}

Footprint marks_of_input(const Call& input);
/// `stored` is the failure of the case file that is to be matched.
Footprint footprint_of(const Call& input, const Failure& failure, const Failure& stored);
/// The marks that the failure has by a factor of 2, so that the same bug is unlikely to lack them elsewhere.
Footprint clear_marks_of(const Call& input, const Failure& failure);
/// The footprint of a case file that predates the input marks: `own`, if any, and what its one case shows.
Footprint with_marks_of_case(std::optional<Footprint> own, const Call& input, const Failure& failure);

std::vector<std::string> mark_names(Footprint footprint);
/// Throws InputError, with the nearest name, if there is no such mark.
Footprint footprint_named(const std::vector<std::string>& names);

/// What some failures of wrong values have in common.
struct SharedFootprint {
  /// A mark that this many failures share is taken to be no accident.
  static constexpr Index least_evidence = 8;

  Footprint lacked_by_some = 0;
  /// For each mark, the failures that could have lacked it. A single cell is both the first and the last.
  std::array<Index, 64> evidence{};
  /// The value in a wrong cell of one of the failures.
  std::optional<Word> a_wrong_value{};

  void add(const Call& input, const Failure& failure);
  SharedFootprint& operator+=(const SharedFootprint& other);
  /// The marks that all the failures have. Unless they come from a whole run, a mark with no threshold also
  /// needs `least_evidence` failures that could have lacked it.
  Footprint marks(bool is_whole_run) const;
};

}  // namespace kernlaw
