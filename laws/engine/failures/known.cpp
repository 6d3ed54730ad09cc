#include "laws/engine/failures/known.hpp"

#include <cmath>
#include <sstream>

#include "core/word.hpp"
#include "laws/engine/failures/diagnosis.hpp"

namespace kernlaw {
namespace {

/// A Python traceback's last line of source, and the type of its exception. Empty if there is no traceback.
std::string raised_in(const std::string& message) {
  const std::size_t start = message.rfind("Traceback (most recent call last):\n");
  if (start == std::string::npos) return {};
  std::istringstream lines(message.substr(start));
  std::string source;
  std::string line;
  std::getline(lines, line);
  for (bool follows_file = false; std::getline(lines, line) && line.starts_with(' ');) {
    if (follows_file) source = line;
    follows_file = line.starts_with("  File ");
  }
  return source + line.substr(0, line.find(':'));
}

/// How many axes too many a result has, read from a message like "out has shape [1, 6], and should have [6]".
std::ptrdiff_t extra_axes_in(std::string_view message) {
  const auto rank_at = [&](std::size_t open) -> std::ptrdiff_t {
    const std::string_view shape = message.substr(std::min(open, message.size()));
    return shape.starts_with("[]") ? 0 : 1 + std::ranges::count(shape.substr(0, shape.find(']')), ',');
  };
  return rank_at(message.find('[', message.find(" has shape"))) -
         rank_at(message.find('[', message.find(", and should")));
}

/// What stays the same in the message of one bug, from case to case.
std::string symptom_of(const Failure& failure) {
  std::string first_line = failure.message.substr(0, failure.message.find('\n'));
  switch (failure.kind) {
    case FailureKind::wrong_shape:
      return std::to_string(extra_axes_in(first_line));
    case FailureKind::error:
    case FailureKind::wrong_refusal:
      return raised_in(failure.message);
    case FailureKind::stray_write:
      first_line.erase(0, first_line.rfind(' '));  // The name of the nearest tensor.
      [[fallthrough]];
    case FailureKind::changed_input:
      std::erase_if(first_line, [](char letter) { return letter >= '0' && letter <= '9'; });
      return first_line;
    default:
      return {};
  }
}

/// Whether a known case matches other failures by the freedoms that permit it, rather than by its marks.
bool matches_by_freedoms(const Counterexample& example) {
  return example.cause.is_permitted() && example.cause.fit != Fit::gross;
}

/// How the probe's last case fails under every freedom. If it does not, then under `allowed`, since a bug's
/// wrong value may happen to be one that some freedom permits, as 0 is for -0.
std::optional<Failure> plainest_failure(const Property& property, Probe& probe, const Call& input,
                                        Freedoms allowed) {
  std::optional<Failure> failure =
      property.check_again(probe, input, widest_freedoms(probe, allowed)).failure;
  return failure ? failure : property.check_again(probe, input, allowed).failure;
}

bool has_marks_of(const Counterexample& example, const Call& input, const Failure& failure) {
  return failure.kind == example.failure.kind && symptom_of(failure) == symptom_of(example.failure) &&
         (example.footprint & ~footprint_of(input, failure, example.failure)) == 0;
}

/// Whether the wrong cells hold what they did before, to within 1/64 for another processor's rounding.
bool has_same_wrong_values(const Mismatch& stored, const Mismatch& now) {
  return stored.actual.shape == now.actual.shape && std::ranges::all_of(stored.wrong, [&](Index at) {
           const Word before = stored.actual.cells[at];
           const Word after = now.actual.cells[at];
           return same_number(before, after) ||
                  (is_finite(before) &&
                   std::abs(float_of(after) - float_of(before)) <= std::abs(float_of(before)) / 64);
         });
}

}  // namespace

bool can_tell_its_bug(const KnownCase& known, const std::function<gen::Case(Index)>& case_at) {
  const Counterexample& example = known.example;
  const Failure& failure = example.failure;
  const auto has = [&](MarkKind kind) { return (example.footprint & marks_of_kind(kind)) != 0; };
  // These kinds of failure say what is wrong. Any other kind may come from any bug.
  const bool speaks_for_itself =
      failure.kind == FailureKind::wrong_shape || failure.kind == FailureKind::stray_write ||
      failure.kind == FailureKind::changed_input || failure.kind == FailureKind::changed_mode ||
      (failure.kind == FailureKind::wrong_refusal && oracle::is_refused(example.input));
  if (speaks_for_itself || matches_by_freedoms(example) || has(MarkKind::decisive)) return true;

  // Most bugs that need a large input fail on the same inputs, so size identifies one only beside a symptom.
  constexpr Classes sizes = gen::trait::past_tile | gen::trait::large | gen::trait::past_2_24;
  const bool size_tells = failure.kind != FailureKind::wrong_value || has(MarkKind::symptom);
  const Classes classes = size_tells ? known.classes : known.classes & ~sizes;
  const Footprint marks =
      example.footprint & (size_tells ? input_marks() : marks_of_kind(MarkKind::input_values));
  constexpr Index cases_tried = 128;
  constexpr Index fewest_left_out = 8;
  Index left_out = 0;
  for (Index number = 0; number < cases_tried && left_out < fewest_left_out && (classes | marks) != 0;
       ++number) {
    const gen::Case input = case_at(number);
    if (input && ((classes & ~classes_of(*example.law, *input)) | (marks & ~marks_of_input(*input))) != 0)
      ++left_out;
  }
  return left_out == fewest_left_out;
}

bool fails_as_stored(const KnownCase& known, const Property& property, Probe& probe, Freedoms allowed) {
  const Counterexample& example = known.example;
  if (absorber_of({&known, 1}, property, probe, example.input, allowed) == nullptr) return false;
  // With a decisive mark the values are not compared, since unwritten cells hold other values each time.
  if (matches_by_freedoms(example) || example.failure.kind != FailureKind::wrong_value ||
      !example.failure.mismatch || (example.footprint & marks_of_kind(MarkKind::decisive)) != 0)
    return true;
  const std::optional<Failure> failure = plainest_failure(property, probe, example.input, allowed);
  const auto is_as_stored = [&](const Mismatch& now) {
    return has_same_wrong_values(*example.failure.mismatch, now);
  };
  return failure && failure->mismatch &&
         (is_as_stored(*failure->mismatch) || std::ranges::any_of(failure->other_mismatches, is_as_stored));
}

const KnownCase* absorber_of(std::span<const KnownCase> known, const Property& property, Probe& probe,
                             const Call& input, Freedoms allowed) {
  Freedoms accepted = allowed;
  for (const KnownCase& candidate : known)
    accepted |= matches_by_freedoms(candidate.example) ? candidate.example.cause.permitted_by : freedom::none;
  if (known.empty()) return nullptr;
  Classes classes = classes_of(property.law(), input);
  // Small operands can broadcast to a result that is past a tile, and meet the same bug.
  if (const oracle::Model* model = probe.first_model()) {
    for (const Shape& shape : model->output_shapes())
      classes |= cell_count(shape) > 64 ? gen::trait::past_tile : 0;
  }
  std::optional<Failure> failure;
  for (const KnownCase& candidate : known) {
    const Counterexample& example = candidate.example;
    if ((candidate.classes & ~classes) != 0) continue;
    if (matches_by_freedoms(example)) {
      if (property.fails_under(probe, input, allowed) == example.failure.kind &&
          !property.fails_under(probe, input, allowed | example.cause.permitted_by))
        return &candidate;
    } else if (candidate.tells_its_bug || input == example.input) {
      if (!failure) failure = plainest_failure(property, probe, input, accepted);
      if (failure && has_marks_of(example, input, *failure)) return &candidate;
    }
  }
  return nullptr;
}

}  // namespace kernlaw
