// What a LawRun does with the failure that it will report: shrinks it, confirms it, and looks for advice.
#include "core/limits.hpp"
#include "core/text.hpp"
#include "formulas/reference.hpp"
#include "laws/engine/failures/cast_advice.hpp"
#include "laws/engine/failures/device_advice.hpp"
#include "laws/engine/failures/layout_advice.hpp"
#include "laws/engine/failures/range_advice.hpp"
#include "laws/engine/law_run.hpp"

namespace kernlaw {
namespace {

constexpr Index most_history_cells = Index{1} << 21;
/// Advice is given only if it holds on this many cases.
constexpr Index cases_for_advice = 400;

}  // namespace

void LawRun::shrink_failure(Worker& worker, const StopRequest& stop) {
  if (shown_.is_permitted && result_.tally.is_misfit()) choose_for_report(std::move(*misfit_));
  result_.counterexample->cause.permitted_by = result_.tally.explanations.smallest();
  shrunk_ = *result_.counterexample;
  shrink(property_, worker.probe, shrunk_,
         property_.shrinks_of(shrunk_.input, options_.seed, result_.found_at), still_failing_, stop,
         is_pooled());
  worker.is_fresh = false;
}

std::vector<Call> LawRun::calls_before(Probe& probe) const {
  std::vector<Call> calls;
  for (const auto& [run, number] : history_) {
    run->property_.check(probe, *run->case_at(number), options_.allowed);
    for (Call& call : probe.calls()) calls.push_back(std::move(call));
  }
  auto first = calls.end();
  for (Index cells = 0; first != calls.begin(); --first) {
    cells += largest_argument(*std::prev(first));
    if (cells > most_history_cells) break;
  }
  calls.erase(calls.begin(), first);
  return calls;
}

void LawRun::confirm_failure(Worker& worker, const StopRequest& stop) {
  Counterexample& example = *result_.counterexample;
  Probe& probe = worker.probe;
  // A library may take seconds to start and depart from a hundred laws harmlessly, so those share a restart.
  const bool is_explained = shrunk_.cause.is_permitted();
  if (is_explained && !worker.is_fresh) probe.subject().restart();
  if ((is_explained && fails_again(property_, probe, shrunk_)) || repeats(property_, probe, shrunk_)) {
    example = shrunk_;
  } else if (!repeats(property_, probe, example)) {
    Counterexample primed = example;
    if (!(stop && stop())) primed.before = calls_before(probe);
    result_.repeats = !primed.before.empty() && repeats(property_, probe, primed);
    if (result_.repeats) {
      shorten_history(property_, probe, primed);
      example = std::move(primed);
    }
  }
  worker.is_fresh = example.before.empty() && result_.repeats;
  if (!example.cause.is_permitted()) result_.tally.explanations = Explanations(std::vector<Freedoms>{});
  if (example.failure.call) oracle::confirm(*example.failure.call);
}

std::string LawRun::advice_on_memory(const Counterexample& example, Worker& worker) const {
  if (!is_cells_law(*result_.law) || !example.before.empty() || example.cause.is_permitted()) return "";
  return layout_advice(example, [&](const Call& variant) -> std::optional<bool> {
    worker.is_fresh = false;
    const Verdict verdict = property_.check(worker.probe, variant, options_.allowed | freedom::gpu);
    if (!verdict.failed() && verdict.status != Verdict::Status::passed) return std::nullopt;
    return !verdict.failed();
  });
}

void LawRun::advise(Worker& worker, const StopRequest& stop) {
  Counterexample& example = *result_.counterexample;
  advise_on_values(worker, stop);
  std::vector<std::string> lines{example.advice, result_.repeats ? advice_on_memory(example, worker) : "",
                                 device_advice(worker.probe.subject().info(), example)};
  std::erase(lines, "");
  example.advice = join(lines, "\n");
}

void LawRun::advise_on_values(Worker& worker, const StopRequest& stop) {
  Counterexample& example = *result_.counterexample;
  example.cause.permitted_by = result_.tally.explanations.smallest();
  const Failure& failure = example.failure;
  if (failure.kind == FailureKind::changed_input && failure.mismatch &&
      formulas::reference_of(*example.input.operation) != nullptr) {
    example.advice =
        "If the kernel may use it as scratch, add may_overwrite=[\"" + failure.mismatch->tensor + "\"].";
    return;
  }
  if (!result_.repeats || !example.before.empty() || !is_cells_law(*result_.law) ||
      !is_formula(*example.input.operation))
    return;
  example.advice = advice_on(example, worker, stop);
  if ((example.explained_by() & lossy_freedoms) != 0 &&
      is_inconclusive_under(example.allowed | example.explained_by(), worker, stop))
    example.cause.fit = Fit::blunt;
  if (example.explained_by() != freedom::none)
    example.advice =
        with_lines(std::move(example.advice), oracle::model_of(example.input), example.explained_by());
}

bool LawRun::is_inconclusive_under(Freedoms allowed, Worker& worker, const StopRequest& stop) const {
  worker.is_fresh = false;
  Answers answers;
  all_first_cases(stop, [&](const Call& input) {
    check(worker, input, allowed);
    worker.probe.note_answers(answers);
    return true;
  });
  const Operation* operation = result_.law->cases.operation;
  if (std::ranges::all_of(answers.sharp_calls[operation], &SharpCalls::earn_a_pass)) return false;
  const auto accuracy = std::ranges::find(all_laws(), std::string(operation->name) + "_accuracy", &Law::name);
  if (accuracy == all_laws().end() || is_pooled()) return true;
  std::vector<LawResult> results{{result_.law}, {&*accuracy}};
  results[0].tally.answers = std::move(answers);
  const Property other(*accuracy, worker.probe.subject().info(), options_.max_cells, promise::none,
                       options_.element);
  for (Index number = 0; number < cases_for_advice / accuracy->one_case_in; ++number) {
    const gen::Case input = other.case_at(options_.seed, number);
    const Verdict verdict = input ? other.check(worker.probe, *input, allowed) : Verdict{};
    if (verdict.failed() || (stop && stop())) return true;
    results[1].tally.count(verdict, 0, worker.probe);
  }
  pool_evidence(results);
  return status_of(results[0]) == Status::inconclusive;
}

bool LawRun::all_first_cases(const StopRequest& stop, const std::function<bool(const Call&)>& holds) const {
  for (Index number = 0; number < std::min(cases_, cases_for_advice); ++number) {
    const gen::Case input = drawn_case(number);
    if ((stop && stop()) || (input && !holds(*input))) return false;
  }
  return true;
}

std::string LawRun::advice_on(const Counterexample& example, Worker& worker, const StopRequest& stop) const {
  const auto verdict_on = [&](const Call& input) {
    worker.is_fresh = false;
    return check(worker, input, options_.allowed);
  };
  CastAdvice casts(example.input, example.allowed, example.cause);
  const auto leaves_a_cast = [&](const Call& input) {
    if (!verdict_on(input).failed()) return true;
    if (worker.probe.first_answer() == nullptr) return false;
    casts.keep_those_that_pass(input, *worker.probe.first_answer());
    return !casts.is_empty();
  };
  if (!casts.is_empty() && leaves_a_cast(example.input) && all_first_cases(stop, leaves_a_cast))
    return casts.text();

  return range_advice(example, [&](float most) {
    // The harmless freedoms have advice of their own.
    const auto passes = [&](const Call& input) {
      const Call tame = clamped(input, most);
      return !property_.admits(tame) || !verdict_on(tame).failed() ||
             !property_.fails_under(worker.probe, tame, options_.allowed | freedom::gpu);
    };
    return property_.admits(clamped(example.input, most)) && passes(example.input) &&
           all_first_cases(stop, passes);
  });
}

}  // namespace kernlaw
