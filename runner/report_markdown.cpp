// Lists and no tables, since only outside a table does every renderer leave a code span's text alone.
#include <fmt/core.h>

#include "runner/markup.hpp"
#include "runner/renderings.hpp"
#include "runner/report_phrases.hpp"

namespace kernlaw {
namespace {

constexpr std::size_t most_listed = 10;

std::string failure_item(const Report& report, const LawResult& result) {
  const std::optional<Counterexample>& example = result.counterexample;
  std::string text =
      fmt::format("- **{}** {} on {}{}\n  - {}\n", name_of(result.status()), code_span(result.law->name),
                  code_span(result.subject), example ? ": " + explanation_of(*example) : "",
                  code_span(reason_for(result)));
  if (example) text += fmt::format("  - {}\n", code_span(replay_command_for(report, result)));
  return text;
}

std::string failure_list(const Report& report) {
  std::vector<const LawResult*> failing;
  for (const bool explained : {false, true}) {
    for (const LawResult& result : report.laws) {
      const bool is_explained = result.counterexample && result.counterexample->explained_by != freedom::none;
      if (is_failing(result.status()) && is_explained == explained) failing.push_back(&result);
    }
  }
  if (failing.empty()) return "";
  std::string text = "\n### Failures\n\n";
  for (std::size_t i = 0; i < std::min(failing.size(), most_listed); ++i)
    text += failure_item(report, *failing[i]);
  if (failing.size() > most_listed) text += fmt::format("- and {} more\n", failing.size() - most_listed);
  return text;
}

}  // namespace

std::string markdown_summary(const Report& report) {
  std::string text = fmt::format("## kernlaw: {}\n\n", headline(report));
  for (const Note& note : run_notes(report))
    text += fmt::format("{}{}\n\n", note.text, note.code.empty() ? "" : " " + code_span(note.code));
  for (const SubjectRecord& subject : report.subjects)
    text += fmt::format("- {}: {}\n", code_span(subject.name), subject_totals(report, subject.name));
  return fmt::format("{}{}\nSeed {}, {:.1f} s. The full report is {}.\n", text, failure_list(report),
                     report.settings.seed, report.seconds,
                     code_span((report.settings.out / "index.html").string()));
}

}  // namespace kernlaw
