// What every rendering of a report says in the same words.
#include <fmt/core.h>

#include "core/text.hpp"
#include "runner/console.hpp"
#include "runner/renderings.hpp"

namespace kernlaw {

std::string_view verdict_of(const Report& report) {
  const int status = report.exit_status();
  if (status == 1) return "Does not conform";
  if (status == 2) return report.incomplete ? "No verdict" : "No law was checked";
  return report.settings.shard ? "No failure in this shard" : "Conforms";
}

std::vector<std::string> verdict_notes(const Report& report) {
  std::vector<std::string> notes;
  if (report.incomplete) notes.emplace_back("The run was interrupted, so the report is incomplete.");
  if (const std::optional<Shard> shard = report.settings.shard)
    notes.push_back(
        fmt::format("This is shard {}/{}. kernlaw merge gives the verdict.", shard->index, shard->count));
  for (const std::string& operation : report.unchecked_requirements())
    notes.push_back(operation + " is required, but no law checked it.");
  for (const LawResult& result : report.laws) {
    for (const KnownFailure& known : result.known) {
      const bool passes = known.state == KnownFailure::State::now_passes;
      if (known.state == KnownFailure::State::still_fails || (!passes && result.counterexample)) continue;
      notes.push_back(fmt::format("The known failure {} {} on {}.", known.file,
                                  passes ? "now passes" : "could not be checked", result.subject));
    }
  }
  if (const std::optional<Freedoms> passing = report.passing_freedoms()) {
    notes.push_back("Every failure is explained. It would pass with --allow " +
                    join(names_of(*passing), ","));
  }
  return notes;
}

std::string totals_of(const Report& report, const std::string& subject) {
  std::map<Status, int> counts;
  Index cases = 0;
  for (const LawResult& result : report.laws) {
    if (result.subject != subject) continue;
    ++counts[result.status()];
    cases += result.tally.cases;
  }
  std::string text = subject + ":";
  for (const auto& [status, count] : counts) text += fmt::format(" {} {},", count, name_of(status));
  return text + fmt::format(" in {} cases", cases);
}

std::vector<const LawResult*> failures_of(const Report& report) {
  std::vector<const LawResult*> failed;
  for (const LawResult& result : report.laws) {
    if (fails_the_run(result.status())) failed.push_back(&result);
  }
  std::ranges::stable_partition(failed, [](const LawResult* result) {
    return !result->counterexample || result->counterexample->explained_by == freedom::none;
  });
  return failed;
}

std::string outcome_of(const LawResult& result) {
  if (!result.offered) return "the subject lacks " + join(result.lacking, ", ");
  const Tally& tally = result.tally;
  std::string text = fmt::format("{} cases", tally.cases);
  if (tally.failures > 0) text += fmt::format(", {} failed", tally.failures);
  if (tally.declined > 0) text += fmt::format(", {} declined", tally.declined);
  if (tally.left_out > 0) text += fmt::format(", {} outside its limits", tally.left_out);
  if (result.stored > 0)
    text += result.stored_failures > 0 ? ", and its stored case fails" : ", and its stored case passes";
  for (const KnownFailure& known : result.known) {
    if (known.state == KnownFailure::State::still_fails)
      text += fmt::format(", {} absorbed by {}", known.absorbed, known.file);
  }
  if (!result.exhausted.empty()) text += "; exhaustive for " + result.exhausted;
  if (result.status() == Status::vacuous)
    return text + "; never reached: " + join(class_names(*result.law, result.uncovered()), ", ");
  const int uncovered =
      result.status() == Status::passed && !result.partial ? std::popcount(result.uncovered()) : 0;
  return uncovered == 0
             ? text
             : text + fmt::format(", {} {} uncovered", uncovered, uncovered == 1 ? "class" : "classes");
}

std::string failure_text(const Report& report, const LawResult& result) {
  const char* flaky =
      result.repeats
          ? ""
          : "  It did not fail again in a fresh process, so this is the case as it was first seen.\n";
  return fmt::format("{}{}  replay:  {}\n", describe(*result.counterexample), flaky,
                     replay_command(*result.counterexample, report.settings.out / result.case_file(),
                                    report.settings.subject_options));
}

}  // namespace kernlaw
