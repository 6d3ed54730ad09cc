// What every rendering of a report says in the same words.
#include <fmt/ranges.h>

#include "core/advice.hpp"
#include "core/text.hpp"
#include "runner/formats/files.hpp"
#include "runner/report/renderings.hpp"

namespace kernlaw {
namespace {

void add_known_notes(const LawResult& result, std::vector<std::string>& notes) {
  for (const KnownFailure& known : result.known) {
    const bool passes = known.state == KnownFailure::State::now_passes;
    if (known.state == KnownFailure::State::still_fails) {
      if (known.tells_its_bug || !result.counterexample) continue;
      notes.push_back(fmt::format(
          "The known failure {} cannot tell its bug from others, so it absorbs only its own case. Narrow the "
          "check to leave the bug out, or give the file a mark that the bug has (see docs/formats.md).",
          known.file));
    } else if (passes || !result.counterexample) {
      notes.push_back(fmt::format("The known failure {} {} on {}{}.", known.file,
                                  passes ? "now passes" : "could not be checked", result.subject,
                                  passes ? "" : ", which no longer takes its case"));
    }
  }
}

}  // namespace

std::string replay_command(const Report& report, const LawResult& result) {
  const Counterexample& example = *result.counterexample;
  const Settings& settings = report.settings;
  const std::filesystem::path file = settings.out / case_file_of(result);
  const SubjectOptions& options = settings.subject_options;
  if (settings.out.empty()) return "kernlaw.check(..., out=FOLDER) would keep the case";
  if (options.caller)
    return fmt::format("kernlaw.check(..., out={}), which starts from {}",
                       "\"" + settings.out.string() + "\"", file.string());
  const SubjectOptions usual;
  std::string command =
      fmt::format("kernlaw replay {} --subject {}", shell_word(file.string()), shell_word(example.subject));
  if (example.allowed != freedom::none) command += " --allow " + allow_text(example.allowed);
  for (const std::string& flag : flags_of(settings.demanded, /*is_for_a_command=*/true))
    command += " " + flag;
  for (const std::string& text : settings.formulas.files) command += " --formulas " + shell_word(text);
  for (const std::string& text : settings.formulas.tensor_types) command += " --dtype-of " + shell_word(text);
  for (const std::string& text : settings.narrowing.operations) command += " --op " + shell_word(text);
  for (const std::string& text : settings.narrowing.axes) command += " --axis " + shell_word(text);
  for (const std::string& text : settings.narrowing.values) command += " --set " + shell_word(text);
  if (options.timeout != usual.timeout) command += fmt::format(" --timeout {}ms", options.timeout.count());
  if (options.max_memory != usual.max_memory) command += fmt::format(" --max-memory {}", options.max_memory);
  return options.python.empty() ? command : command + " --python " + shell_word(options.python);
}

std::string_view verdict_of(const Report& report) {
  const int status = report.exit_status();
  if (status == 1 || !failures_of(report).empty()) return "Does not conform";
  if (status == 0) return report.settings.shard ? "No failure in this shard" : "Conforms";
  if (report.incomplete || verdict_on(report.laws, {}) == RunVerdict::lacks_named) return "No verdict";
  if (std::ranges::count(report.laws, Status::inconclusive, status_of) > 0) return "Inconclusive";
  const auto has_cases = [](const LawResult& result) { return result.tally.judged() > 0; };
  return std::ranges::any_of(report.laws, has_cases) ? "No operation was checked" : "No law was checked";
}

std::vector<std::string> verdict_notes(const Report& report) {
  std::vector<std::string> notes;
  if (report.incomplete) {
    notes.push_back(fmt::format("{}, so the report is incomplete.",
                                report.is_out_of_memory ? "Memory ran out" : "The run was interrupted"));
  }
  if (const std::optional<Shard> shard = report.settings.shard)
    notes.push_back(
        fmt::format("This is shard {}/{}. kernlaw merge gives the verdict.", shard->index, shard->count));
  if (const std::vector<std::string> unchecked = report.unchecked_requirements();
      !unchecked.empty() && verdict_on(report.laws, report.settings.required) != RunVerdict::lacks_named) {
    notes.push_back(join(unchecked, ", ") + (unchecked.size() == 1
                                                 ? " is required, but no law checked it."
                                                 : " are required, but no law checked them."));
  }
  if (const std::vector<std::string> replaced = report.replaced_formulas(); !replaced.empty()) {
    notes.push_back(fmt::format(
        "That is by your own formula for {}, not the shipped one{}.", join(replaced, ", "),
        report.settings.formulas.tensor_types.empty()
            ? ""
            : ", with " + advise("dtype-of") + " " + join(report.settings.formulas.tensor_types, ",")));
  }
  std::vector<std::string> dodged = report.types_not_offered();
  for (const NotChecked& item : report.not_checked()) {
    if (item.is_dodged() && std::ranges::count(dodged, item.label) == 0) dodged.push_back(item.label);
  }
  if (report.exit_status() == 0 && !dodged.empty())
    notes.push_back("That says nothing of " + join(dodged, ", ") + ".");
  if (const std::optional<Freedoms> passing = report.passing_freedoms()) {
    notes.push_back("Every failure is explained. It would pass with " +
                    advise("allow", allow_text(*passing)));
  }
  Freedoms named = freedom::none;
  for (const LawResult* failed : failures_of(report)) {
    if (failed->counterexample) named |= failed->counterexample->explained_by();
  }
  if (const std::string warning = warning_about(named); !warning.empty()) notes.push_back(warning);
  return notes;
}

std::vector<std::string> law_notes(const Report& report) {
  std::vector<std::string> notes;
  Incidents incidents;
  for (const LawResult& result : report.laws) {
    incidents += result.tally.incidents;
    if (const auto slow = result.tally.sizes.classes_that_are(SizeState::too_slow); !slow.empty()) {
      notes.push_back(fmt::format(
          "{} did not try {} classes of size past {}, since {} would not have answered within {}.",
          result.label(), slow.size(), result.tally.largest, result.subject, advise("timeout")));
    }
    add_known_notes(result, notes);
  }
  if (incidents.slow_calls > 0) {
    notes.push_back(fmt::format("{} ran past {}, and answered when tried again with far longer.",
                                counted(incidents.slow_calls, "call", "calls"), advise("timeout")));
  }
  if (incidents.memory_restarts > 0) {
    notes.push_back(
        fmt::format("The subject was restarted {}, as its memory had grown past {}, or filled its "
                    "device, over many calls. No case is to blame.",
                    counted(incidents.memory_restarts, "time", "times"), advise("max-memory")));
  }
  return notes;
}

std::string totals_of(const Report& report, const std::string& subject) {
  std::map<Status, int> counts;
  Index cases = 0;
  for (const LawResult& result : report.laws) {
    if (result.subject != subject) continue;
    ++counts[status_of(result)];
    cases += result.tally.judged();
  }
  std::string text = subject + ":";
  for (const auto& [status, count] : counts) text += fmt::format(" {} {},", count, label_of(status));
  return text + " in " + counted(cases, "case", "cases");
}

std::vector<const LawResult*> failures_of(const Report& report) {
  std::vector<const LawResult*> failed;
  for (const LawResult& result : report.laws) {
    if (fails_the_run(status_of(result))) failed.push_back(&result);
  }
  std::ranges::stable_partition(failed, [](const LawResult* result) {
    return !result->counterexample || result->counterexample->explained_by() == freedom::none;
  });
  return failed;
}

std::string failure_text(const Report& report, const LawResult& result) {
  const char* flaky =
      result.repeats
          ? ""
          : "  It did not fail again in a fresh process, so this is the case as it was first seen.\n";
  return fmt::format("{}{}  replay:  {}\n", describe(*result.counterexample), flaky,
                     replay_command(report, result));
}

}  // namespace kernlaw
