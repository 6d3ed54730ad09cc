#include "laws/engine/failures/shrinking.hpp"

#include <rapidcheck/GenerationFailure.h>

#include "core/limits.hpp"
#include "core/repeats.hpp"
#include "formulas/reference.hpp"
#include "generators/shrink/large.hpp"
#include "laws/engine/failures/diagnosis.hpp"
#include "oracle/accuracy/accuracy_output.hpp"

namespace kernlaw {
namespace {

/// Budgets are counted in checks of a small case. A large case costs more, as does a crash or a hang.
constexpr Index shrink_budget = 12'000;
/// The budgets for a large case's extents and contents: as much as 32 and 8 checks of 2^22 cells.
constexpr Index extents_budget = 65'536;
constexpr Index contents_budget = 16'384;
constexpr Index cells_in_a_check = 2048;
constexpr Index multiply_adds_in_a_cell = 32;
constexpr Index restart_cost = 60;
constexpr Index hang_cost = 400;
/// Each case of a reference is recorded in Python, which takes far longer than judging a small one.
constexpr Index reference_cost = 12;
constexpr Index most_written_steps = Index{1} << 35;
constexpr std::size_t most_compiled_shapes = 40;
constexpr int most_history_replays = 48;

bool is_of_a_reference(const Call& input) { return formulas::reference_of(*input.operation) != nullptr; }

/// As a multiple of a small case's.
Index relative_cost_of(const Call& input) {
  if (!input.arrangement.repeats.empty()) {
    const gen::Geometry geometry(*input.operation);
    return 1 + geometry.cost_with_repeats(geometry.extents_of(input)) / cells_in_a_check;
  }
  const Index cells = std::max(cells_of(input), steps_of(input) / multiply_adds_in_a_cell);
  return 1 + cells / cells_in_a_check / (is_of_a_reference(input) ? 8 * reference_cost : 1);
}

Index cost_of(const Call& input) {
  return relative_cost_of(input) * (is_of_a_reference(input) ? reference_cost : 1);
}

/// An inaccurate answer is known to be so only after every run of the model, under two sets of freedoms. A
/// large case pays for only a few of those, or it could not shrink at all.
Index cost_of_model_runs(const Call& input) {
  if (is_of_a_reference(input)) return oracle::accuracy::model_runs / 2 * cost_of(input);
  return oracle::accuracy::model_runs + 2 * cost_of(input);
}

/// How inaccurate a shrunk case must stay. Among thousands of tries, some would be just past the margin.
double least_excess_after(const Failure& failure) {
  using oracle::accuracy::margin;
  if (failure.excess == 0) return 0;
  return std::min(margin + (failure.excess - margin) * 3 / 4, oracle::accuracy::plain_excess);
}

/// Whether trying every edit in turn would spend the budget before it got far.
bool needs_search(const Call& input) {
  return relative_cost_of(input) > 4 || cells_of(input) >= 4 * cells_in_a_check;
}

/// How the last check failed, as the example should show it, if it failed as the example did.
std::optional<Failure> same_failure(const Property& property, Probe& probe, const Call& input,
                                    Verdict verdict, const Counterexample& example) {
  if (!verdict.failed()) return std::nullopt;
  if (!example.cause.is_permitted()) {
    verdict = property.check_again(probe, input, widest_freedoms(probe, example.allowed));
  } else if (property.fails_under(probe, input, example.allowed | example.cause.permitted_by)) {
    return std::nullopt;
  }
  if (!verdict.failed() || verdict.failure->kind != example.failure.kind) return std::nullopt;
  return std::move(verdict.failure);
}

/// A user's generator may fail to make a shrink, which must not hide the failure.
gen::Case value_of(const rc::Shrinkable<gen::Case>& candidate) {
  try {
    return candidate.value();
  } catch (const rc::GenerationFailure&) {
    return nullptr;
  }
}

/// Tries candidates in an example's place, and counts what they cost.
class Shrinker final : public gen::Descent {
 public:
  Shrinker(const Property& property, Probe& probe, Counterexample& example, std::span<const KnownCase> known,
           const StopRequest& stop, bool few_shapes)
      : property_(property),
        probe_(probe),
        example_(example),
        known_(known),
        stop_(stop),
        few_shapes_(few_shapes),
        most_cells_(cells_of(example.input)),
        least_excess_(least_excess_after(example.failure)),
        shapes_{gen::shapes_in(example.input)} {}

  void search() {
    const Counterexample start = example_;
    budget_ = spent_ + extents_budget;
    gen::shrink_extents(*this, property_.limits());
    budget_ = spent_ + contents_budget;
    gen::simplify_contents(*this);
    // Plain contents may let go of cells that were needed, such as the pages that a table named.
    if (needs_search(example_.input) &&
        std::ranges::any_of(signature_of(*example_.input.operation).parameters, &Operand::holds_integers)) {
      budget_ = spent_ + contents_budget;
      gen::shrink_extents(*this, property_.limits());
    }
    if (example_.input == start.input) return;
    // Listing the wrong cells costs far more than finding one, so it is left until now.
    if (!kind_of_failure(example_.input) || !update_failure(example_.input)) example_ = start;
  }

  /// A reader and an export need every cell, so the repeats go if the case is small enough by now.
  void write_out_repeats() {
    if (cells_of(example_.input) > most_written_cells ||
        steps_of(whole_outline(example_.input)) > most_written_steps)
      return;
    Call whole = written_out(example_.input);
    if (kind_of_failure(whole) && update_failure(whole)) example_.input = std::move(whole);
  }

  void walk(const rc::Shrinkable<gen::Case>& tree) {
    budget_ = spent_ + shrink_budget;
    rc::Seq<rc::Shrinkable<gen::Case>> candidates = tree.shrinks();
    while (has_budget()) {
      const rc::Maybe<rc::Shrinkable<gen::Case>> candidate = candidates.next();
      if (!candidate) break;
      const gen::Case input = value_of(*candidate);
      if (!input || !may_send(*input) || !fails_alike(*input) || !update_failure(*input)) continue;
      example_.input = *input;
      candidates = candidate->shrinks();
    }
  }

 private:
  const Call& call() const override { return example_.input; }
  bool has_budget() const override { return spent_ < budget_ && !(stop_ && stop_()); }

  bool fits(const Call& candidate) override {
    // Making the candidate took a copy of the call.
    spent_ += 1 + largest_argument(call()) / cells_in_a_check / 16;
    return oracle::is_refused(candidate) == oracle::is_refused(call()) && may_send(candidate);
  }

  bool move_to(Call candidate) override {
    if (!fits(candidate) || !fails_alike(candidate)) return false;
    example_.input = std::move(candidate);
    return true;
  }

  bool may_send(const Call& input) const {
    if (few_shapes_ && shapes_.size() > most_compiled_shapes && !shapes_.contains(gen::shapes_in(input)))
      return false;
    return property_.admits(input) && cells_of(input) <= most_cells_;
  }

  std::optional<FailureKind> kind_of_failure(const Call& input) {
    if (few_shapes_) shapes_.insert(gen::shapes_in(input));
    if (!example_.before.empty()) {
      probe_.subject().restart();
      spent_ += restart_cost;
    }
    for (const Call& earlier : example_.before) {
      probe_.send(earlier);
      spent_ += cost_of(earlier);
    }
    probe_.start_case();
    const std::optional<FailureKind> kind = property_.fails_under(probe_, input, example_.allowed);
    spent_ += cost_of(input);
    if (kind == FailureKind::wrong_value && least_excess_ > 0) spent_ += cost_of_model_runs(input);
    if (kind == FailureKind::hang) spent_ += hang_cost;
    if (kind == FailureKind::crash) spent_ += restart_cost;
    return kind;
  }

  /// A gross failure of a formula stays gross.
  bool fails_alike(const Call& input) {
    if (!fails_for_same_reason(input)) return false;
    if (least_excess_ > 0) {
      const Verdict verdict = property_.check_again(probe_, input, freedoms_shown());
      return verdict.failed() && verdict.failure->excess >= least_excess_;
    }
    if (!is_formula(*input.operation) || !example_.failure.mismatch || example_.failure.is_near_miss)
      return true;
    const Verdict verdict = property_.check_again(probe_, input, freedoms_shown());
    return verdict.failed() && !verdict.failure->is_near_miss;
  }

  bool fails_for_same_reason(const Call& input) {
    const std::optional<FailureKind> kind = kind_of_failure(input);
    if (!kind || absorber_of(known_, property_, probe_, input, example_.allowed) != nullptr) return false;
    const std::optional<FailureKind> unexplained =
        property_.fails_under(probe_, input, widest_freedoms(probe_, example_.allowed));
    if (!example_.cause.is_permitted()) return unexplained == example_.failure.kind;
    // On degenerate values the model kernel may fall short of what a freedom can do.
    if (unexplained && least_excess_ > 0) return false;
    if (unexplained) {
      example_.cause = {};
      example_.failure.kind = *unexplained;
      example_.failure.is_near_miss = true;  // Until it is worked out again.
      return true;
    }
    const Cause& cause = example_.cause;
    if (kind != example_.failure.kind ||
        property_.fails_under(probe_, input, example_.allowed | cause.permitted_by))
      return false;
    const Fit fit = fit_of(probe_, example_.allowed, cause.permitted_by);
    return cause.fit == Fit::good ? fit == Fit::good : fit >= cause.fit;
  }

  /// The freedoms under which the example's failure is reported.
  Freedoms freedoms_shown() const {
    return example_.cause.is_permitted() ? example_.allowed : widest_freedoms(probe_, example_.allowed);
  }

  /// Gives the example the full failure of the check just made. Returns false if its kind has changed.
  bool update_failure(const Call& input) {
    Verdict verdict = property_.check_again(probe_, input, freedoms_shown());
    if (!verdict.failed() || verdict.failure->kind != example_.failure.kind) return false;
    example_.failure = std::move(*verdict.failure);
    return true;
  }

  const Property& property_;
  Probe& probe_;
  Counterexample& example_;
  const std::span<const KnownCase> known_;
  const StopRequest& stop_;
  const bool few_shapes_;
  const Index most_cells_;
  const double least_excess_;
  std::set<std::vector<Index>> shapes_;
  Index spent_ = 0;
  Index budget_ = 0;
};

}  // namespace

Verdict replay(const Property& property, Probe& probe, const Counterexample& example, Freedoms allowed) {
  probe.subject().restart();
  for (const Call& call : example.before) probe.send(call);
  return property.check(probe, example.input, allowed);
}

void shrink(const Property& property, Probe& probe, Counterexample& example,
            const rc::Shrinkable<gen::Case>& tree, std::span<const KnownCase> known, const StopRequest& stop,
            bool few_shapes) {
  // A hang is shrunk with a short timeout, to save minutes. The result is confirmed with the full one.
  probe.subject().set_patient(example.failure.kind != FailureKind::hang);
  Shrinker shrinker(property, probe, example, known, stop, few_shapes);
  // A user's generator may keep rules that no premise states, so only its own shrinks will do.
  if (!example.input.arrangement.repeats.empty()) {
    shrinker.search();
    shrinker.write_out_repeats();
    if (example.input.arrangement.repeats.empty() && !needs_search(example.input))
      shrinker.walk(gen::shrinkable(example.input));
  } else if (property.law().supplied_cases || !(few_shapes || needs_search(example.input))) {
    shrinker.walk(tree);
  } else {
    shrinker.search();
    if (!needs_search(example.input)) shrinker.walk(gen::shrinkable(example.input));
  }
  probe.subject().set_patient(true);
}

bool fails_again(const Property& property, Probe& probe, const Counterexample& example) {
  Verdict verdict = property.check(probe, example.input, example.allowed);
  return same_failure(property, probe, example.input, std::move(verdict), example).has_value();
}

bool repeats(const Property& property, Probe& probe, Counterexample& example) {
  Verdict verdict = replay(property, probe, example, example.allowed);
  std::optional<Failure> again = same_failure(property, probe, example.input, std::move(verdict), example);
  if (again) example.failure = std::move(*again);
  return again.has_value();
}

void shorten_history(const Property& property, Probe& probe, Counterexample& example) {
  int replays = 0;
  for (std::ptrdiff_t chunk = std::ssize(example.before); chunk > 1;) {
    chunk = (chunk + 1) / 2;
    for (std::ptrdiff_t first = 0; first < std::ssize(example.before);) {
      if (++replays > most_history_replays) return;
      Counterexample shorter = example;
      const std::ptrdiff_t end = std::min(first + chunk, std::ssize(example.before));
      shorter.before.erase(shorter.before.begin() + first, shorter.before.begin() + end);
      if (repeats(property, probe, shorter)) {
        example = std::move(shorter);
      } else {
        first += chunk;
      }
    }
  }
}

}  // namespace kernlaw
