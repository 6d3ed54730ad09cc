#include "runner/minimise.hpp"

#include "core/limits.hpp"
#include "oracle/freedoms.hpp"
#include "runner/interrupt.hpp"

namespace kernlaw {
namespace {

/// In checks of a small case. A large one costs more, and so does one that ends the subject's process.
constexpr Index shrink_budget = 12'000;
constexpr Index cells_in_a_check = 2048;
constexpr Index restart_cost = 60;
constexpr Index hang_cost = 400;
constexpr int most_history_replays = 48;

/// How the last check failed, as the example should show it, if it failed as the example did.
std::optional<Failure> same_failure(const Property& property, Probe& probe, const Call& input,
                                    Verdict verdict, const Counterexample& example) {
  if (!verdict.failed()) return std::nullopt;
  if (example.explained_by == freedom::none) {
    verdict = property.check_again(probe, input, all_freedoms);
  } else if (property.check_again(probe, input, example.allowed | example.explained_by).failed()) {
    return std::nullopt;
  }
  return verdict.failed() && verdict.failure->kind == example.failure.kind ? std::move(verdict.failure)
                                                                           : std::nullopt;
}

bool repeats(const Property& property, Probe& probe, Counterexample& example) {
  std::optional<Failure> again = same_failure(property, probe, example.input,
                                              replay(property, probe, example, example.allowed), example);
  if (again) example.failure = std::move(*again);
  return again.has_value();
}

void shorten_history(const Property& property, Probe& probe, Counterexample& example) {
  int replays = 0;
  for (std::size_t chunk = example.before.size(); chunk > 1 && replays < most_history_replays;) {
    chunk = (chunk + 1) / 2;
    for (std::size_t first = 0; first < example.before.size() && ++replays <= most_history_replays;) {
      Counterexample shorter = example;
      const auto from = shorter.before.begin() + static_cast<std::ptrdiff_t>(first);
      shorter.before.erase(
          from, from + static_cast<std::ptrdiff_t>(std::min(chunk, example.before.size() - first)));
      if (repeats(property, probe, shorter)) {
        example = std::move(shorter);
      } else {
        first += chunk;
      }
    }
  }
}

}  // namespace

Verdict replay(const Property& property, Probe& probe, const Counterexample& example, Freedoms allowed) {
  probe.subject().restart();
  for (const Call& call : example.before) probe.send(call);
  return property.check(probe, example.input, allowed);
}

void shrink(const Property& property, Probe& probe, Counterexample& example,
            const std::function<bool(const Call&, FailureKind)>& is_known) {
  // Waiting out the whole timeout for each candidate would take minutes. The result is confirmed with it.
  probe.subject().set_patient(example.failure.kind != FailureKind::hang);
  const Index most_cells = cells_of(example.input);
  const auto keep = [&](const Call& input) {
    return property.admits(input) && cells_of(input) <= most_cells;
  };
  rc::Seq<rc::Shrinkable<gen::Case>> shrinks =
      gen::shrinkable(std::make_shared<const Call>(example.input), keep).shrinks();
  for (Index spent = 0; spent < shrink_budget;) {
    const rc::Maybe<rc::Shrinkable<gen::Case>> candidate = shrinks.next();
    if (!candidate || interrupted()) break;
    const gen::Case input = candidate->value();
    Verdict verdict =
        example.before.empty()
            ? property.check(probe, *input, example.allowed)
            : replay(property, probe, {.input = *input, .before = example.before}, example.allowed);
    spent += 1 + largest_argument(*input) / cells_in_a_check +
             (example.before.empty() ? 0 : restart_cost + example.before.size());
    if (!verdict.failed()) continue;
    spent += verdict.failure->kind == FailureKind::hang    ? hang_cost
             : verdict.failure->kind == FailureKind::crash ? restart_cost
                                                           : 0;
    if (is_known && is_known(*input, verdict.failure->kind)) continue;
    if (example.explained_by != freedom::none) {
      if (const Verdict lenient = property.check_again(probe, *input, all_freedoms); lenient.failed()) {
        example.explained_by = freedom::none;
        example.failure.kind = lenient.failure->kind;
      }
    }
    if (std::optional<Failure> failure = same_failure(property, probe, *input, std::move(verdict), example)) {
      example.input = *input;
      example.failure = std::move(*failure);
      shrinks = candidate->shrinks();
    }
  }
  probe.subject().set_patient(true);
}

bool fails_again(const Property& property, Probe& probe, const Counterexample& example) {
  return same_failure(property, probe, example.input, property.check(probe, example.input, example.allowed),
                      example)
      .has_value();
}

bool confirm(const Property& property, Probe& probe, Counterexample& example, Counterexample shrunk,
             const std::function<std::vector<Call>()>& history) {
  if (!repeats(property, probe, shrunk)) {
    shrunk = example;
    if (!repeats(property, probe, shrunk)) {
      shrunk.before = interrupted() ? std::vector<Call>{} : history();
      if (shrunk.before.empty() || !repeats(property, probe, shrunk)) return false;
      shorten_history(property, probe, shrunk);
    }
  }
  example = std::move(shrunk);
  return true;
}

}  // namespace kernlaw
