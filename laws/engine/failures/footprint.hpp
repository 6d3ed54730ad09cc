// The marks of a failure: what its input is like, where its wrong cells lie and what they hold. They are how
// a known failure tells its own bug from others.
#pragma once

#include "laws/engine/failures/failure.hpp"

namespace kernlaw {

/// Bit i is set if mark i is true of the failure.
using Footprint = std::uint64_t;

/// What a mark tells of.
enum class MarkKind : std::uint8_t {
  /// Enough to tell a bug: where the wrong cells lie, which right values they should have, or that they are
  /// off by a rounding.
  decisive,
  /// What they hold, closely or roughly.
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
/// The marks that the failure has with room to spare, so that the same bug is unlikely to lack them
/// elsewhere.
Footprint clear_marks_of(const Call& input, const Failure& failure);
/// For a case file from before there were marks of its input: its own marks, if it has any, and those that
/// its one case shows.
Footprint with_marks_of_case(std::optional<Footprint> own, const Call& input, const Failure& failure);

std::vector<std::string> mark_names(Footprint footprint);
/// Throws InputError, with the nearest name, if there is no such mark.
Footprint footprint_named(const std::vector<std::string>& names);

/// What some failures of wrong values have in common.
struct SharedFootprint {
  /// So many failures do not share a mark by chance.
  static constexpr Index least_evidence = 8;

  Footprint lacked_by_some = 0;
  /// For each mark, the failures that could have lacked it. A single cell is both the first and the last.
  std::array<Index, 64> evidence{};
  /// What a wrong cell of one of them holds.
  std::optional<Word> a_wrong_value{};

  void add(const Call& input, const Failure& failure);
  SharedFootprint& operator+=(const SharedFootprint& other);
  /// The marks that all have. Unless they are all the failures that a whole run has, a mark that leaves no
  /// room to spare needs too many of them to be chance.
  Footprint marks(bool is_whole_run) const;
};

}  // namespace kernlaw
