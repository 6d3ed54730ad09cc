#include "runner/report_phrases.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "runner/console.hpp"

namespace kernlaw {
namespace {

bool any_law_fails(const Report& report) {
  return std::ranges::any_of(report.laws,
                             [](const LawResult& result) { return is_failing(result.status()); });
}

bool checked_nothing(const Report& report) {
  return report.exit_status() == 2 &&
         std::ranges::all_of(report.laws, [](const LawResult& result) { return result.tally.cases == 0; });
}

std::string first_line(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::size_t end = std::min({text.find('\n'), text.size(), longest});
  const auto continues_a_character = [](unsigned char byte) { return (byte & 0xc0U) == 0x80; };
  while (end > longest - 3 && end < text.size() && continues_a_character(text[end])) --end;
  return fmt::format("{}{}", text.substr(0, end), end < text.size() ? " ..." : "");
}

}  // namespace

bool is_failing(Status status) {
  return status == Status::failed || status == Status::flaky || status == Status::vacuous;
}

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

std::string headline(const Report& report) {
  if (report.incomplete) return any_law_fails(report) ? "Incomplete, and does not conform" : "Incomplete";
  if (checked_nothing(report)) return "No law was checked";
  if (report.exit_status() == 2) return "The check could not be made";
  if (report.exit_status() != 0) return "Does not conform";
  return report.settings.shard ? "No failure in this shard" : "Conforms";
}

std::vector<Note> run_errors(const Report& report) {
  std::vector<Note> errors;
  if (report.incomplete) errors.push_back({"The run was interrupted, so some cases were never tried.", ""});
  if (checked_nothing(report)) errors.push_back({"No case of any law was judged.", ""});
  for (const std::string& operation : report.unchecked_requirements())
    errors.push_back({"No law checked the required operation", operation});
  if (errors.empty() && report.exit_status() != 0 && !any_law_fails(report))
    errors.push_back({fmt::format("The run ended with exit status {}.", report.exit_status()), ""});
  return errors;
}

std::vector<Note> run_notes(const Report& report) {
  std::vector<Note> notes = run_errors(report);
  const Settings& settings = report.settings;
  if (const std::optional<Freedoms> passing = report.passing_freedoms()) {
    notes.push_back({notes.empty() ? "Every failure is explained. It would pass with"
                                   : "Every failure that was found is explained by",
                     "--allow " + join(names_of(*passing), ",")});
  }
  if (settings.shard) {
    notes.push_back({fmt::format("This is shard {} of {}. The whole verdict comes from",
                                 settings.shard->index, settings.shard->count),
                     "kernlaw merge"});
  }
  if (settings.allowed != freedom::none)
    notes.push_back({"Answers were judged with", "--allow " + join(names_of(settings.allowed), ",")});
  for (const LawResult& result : report.laws) {
    for (const KnownFailure& known : result.known) {
      if (known.state == KnownFailure::State::now_passes)
        notes.push_back({"A known failure now passes:", known.file});
    }
  }
  return notes;
}

std::string subject_totals(const Report& report, const std::string& subject) {
  std::map<std::pair<bool, Status>, Index> failing_first;
  Index cases = 0;
  for (const LawResult& result : report.laws) {
    if (result.subject != subject) continue;
    ++failing_first[{!is_failing(result.status()), result.status()}];
    cases += result.tally.cases;
  }
  std::string text;
  for (const auto& [key, count] : failing_first) text += fmt::format("{} {}, ", count, name_of(key.second));
  return text + "in " + counted(cases, "case");
}

std::string reason_for(const LawResult& result) {
  switch (result.status()) {
    case Status::passed:
      return "";
    case Status::failed:
    case Status::flaky:
      return result.counterexample ? first_line(result.counterexample->failure.message) : "";
    case Status::vacuous:
      return "no case reached: " + join(class_names(*result.law, result.uncovered()), ", ");
    case Status::known: {
      std::vector<std::string> files;
      for (const KnownFailure& known : result.known) {
        if (known.state == KnownFailure::State::still_fails || known.absorbed > 0)
          files.push_back(known.file);
      }
      return "a known failure: " + join(files, ", ");
    }
    case Status::declined:
      return "the subject declined every case";
    case Status::not_offered:
      break;
  }
  if (result.offered)
    return result.tally.left_out > 0 ? "every case was outside the declared limits" : "no case was run";
  return result.lacking.empty() ? "the law calls no subject, and counts for oracle and impl only"
                                : "the subject lacks " + join(result.lacking, ", ");
}

std::string explanation_of(const Counterexample& example) {
  return example.explained_by == freedom::none
             ? "no freedom explains it"
             : "explained by " + join(names_of(example.explained_by), " and ");
}

std::string replay_command_for(const Report& report, const LawResult& result) {
  return replay_command(*result.counterexample, report.settings.out / result.case_file(),
                        report.settings.subject_options);
}

}  // namespace kernlaw
