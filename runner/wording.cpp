// What every rendering of a report says in the same words.
#include <fmt/core.h>

#include "core/text.hpp"
#include "runner/files.hpp"
#include "runner/renderings.hpp"

namespace kernlaw {
namespace {

std::string indented(std::string_view text, std::string_view indent) {
  std::string result;
  for (const char letter : text) {
    result += letter;
    if (letter == '\n') result += indent;
  }
  return result;
}

std::string replay_command(const Counterexample& example, const std::filesystem::path& file,
                           const SubjectOptions& options) {
  const SubjectOptions usual;
  std::string command =
      fmt::format("kernlaw replay {} --subject {}", shell_word(file.string()), shell_word(example.subject));
  if (example.allowed != freedom::none) command += " --allow " + join(names_of(example.allowed), ",");
  if (options.timeout != usual.timeout) command += fmt::format(" --timeout {}ms", options.timeout.count());
  if (options.max_memory != usual.max_memory) command += fmt::format(" --max-memory {}", options.max_memory);
  return options.python.empty() ? command : command + " --python " + shell_word(options.python);
}

}  // namespace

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

std::string describe(const Counterexample& example) {
  const Failure& failure = example.failure;
  std::string text = fmt::format("{} on {}: {}\n", example.law->name, example.subject, name_of(failure.kind));
  const auto add = [&](std::string_view label, std::string_view content) {
    text += fmt::format("  {:8} {}\n", label, indented(content, "           "));
  };
  add("law:", example.law->says);
  if (example.before.size() > 2)
    add("before:", fmt::format("{} earlier calls, which the case file lists", example.before.size()));
  for (std::size_t i = 0; example.before.size() <= 2 && i < example.before.size(); ++i)
    add("before:", show(example.before[i]));
  // An inner definition's input means less to a kernel's author than the call that was made from it.
  const bool differs = failure.call && *failure.call != example.input;
  if (!differs || !example.input.operation->inner || failure.call->operation->inner)
    add("input:", show(example.input));
  if (differs) add("call:", show(*failure.call));
  add("wrong:", failure.message);
  if (failure.mismatch) {
    const Mismatch& mismatch = *failure.mismatch;
    const Index first = mismatch.wrong.front();
    if (failure.kind == FailureKind::changed_input) {
      add("",
          fmt::format("{}{} was {}, and is now {}", mismatch.tensor,
                      show(coordinates(first, mismatch.actual.shape)),
                      show_word(mismatch.expected.cells[first]), show_word(mismatch.actual.cells[first])));
    }
    if (const std::string where = where_wrong(mismatch); !where.empty()) add("where:", where);
    if (!mismatch.permitted.empty()) add("", mismatch.permitted);
  }
  add("cause:", example.explained_by == freedom::none
                    ? "no freedom explains it"
                    : "explained by " + join(names_of(example.explained_by), " and "));
  return text;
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
