// JUnit XML and the Markdown summary.
#include <fmt/format.h>

#include "core/text.hpp"
#include "runner/report/markup.hpp"
#include "runner/report/renderings.hpp"

namespace kernlaw {
namespace {

struct Suite {
  std::string cases;
  std::string output;
  int tests = 0;
  int failures = 0;
  int errors = 0;
  int skipped = 0;
  double seconds = 0;

  void add(std::string_view group, std::string_view name, double time, std::string_view content) {
    ++tests;
    seconds += time;
    cases += fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">{}</testcase>\n",
                         escaped(group), escaped(name), time, content);
  }
  std::string xml(std::string_view name) const {
    return fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" "
        "time=\"{:.3f}\">\n{}{}  </testsuite>\n",
        escaped(name), tests, failures, errors, skipped, seconds, cases,
        output.empty() ? "" : "    <system-out>" + escaped(output) + "</system-out>\n");
  }
};

std::vector<std::string> summary_and_notes(const Report& report) {
  std::vector<std::string> lines = closing_summary(report);
  for (std::string& note : law_notes(report)) lines.push_back(std::move(note));
  return lines;
}

std::string junit_content(const Report& report, const LawResult& result, Suite& suite) {
  const Status status = status_of(result);
  if (status == Status::passed) return {};
  const std::string reason = escaped(fmt::format("{}: {}", label_of(status), outcome_of(result)));
  if (!fails_the_run(status)) {
    ++suite.skipped;
    return fmt::format("<skipped message=\"{}\"/>", reason);
  }
  ++suite.failures;
  return fmt::format("<failure type=\"{}\" message=\"{}\">{}</failure>", name_of(status), reason,
                     result.counterexample ? escaped(failure_text(report, result)) : "");
}

}  // namespace

std::string junit_report(const Report& report) {
  std::string suites;
  bool has_failure = false;
  for (const SubjectRecord& subject : report.subjects) {
    Suite suite;
    for (const LawResult& result : report.laws) {
      if (result.subject == subject.name)
        suite.add(subject.name, result.label(), result.seconds, junit_content(report, result, suite));
    }
    std::set<std::string> listed;
    for (const NotChecked& item : report.not_checked()) {
      if (item.subject != subject.name || !item.is_dodged() || !listed.insert(item.label).second) continue;
      ++suite.skipped;
      suite.add(subject.name, item.label, 0,
                fmt::format("<skipped message=\"not checked: {}\"/>", escaped(item.standing.reason)));
    }
    suite.output = join(summary_and_notes(report), "\n");
    has_failure = has_failure || suite.failures > 0;
    suites += suite.xml(subject.name);
  }
  // The file is never green when the exit status is not 0.
  if (report.incomplete || !report.unchecked_requirements().empty() ||
      (report.exit_status() != 0 && !has_failure)) {
    Suite run{.errors = 1};
    run.add("kernlaw", "the run", 0,
            fmt::format("<error message=\"{}\">{}</error>", verdict_of(report),
                        escaped(join(verdict_notes(report), "\n"))));
    suites += run.xml("kernlaw");
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"kernlaw\" "
      "time=\"{:.3f}\">\n{}</testsuites>\n",
      report.seconds, suites);
}

std::string markdown_summary(const Report& report) {
  constexpr std::size_t most_rows = 50;
  std::string text = fmt::format("<!-- kernlaw -->\n## kernlaw: {}\n\n", verdict_of(report));
  for (const SubjectRecord& subject : report.subjects)
    text += "- Subject " + markdown_escaped(totals_of(report, subject.name)) + "\n";
  for (const std::string& note : verdict_notes(report)) text += "- " + markdown_escaped(note) + "\n";
  for (const std::string& line : summary_and_notes(report)) text += "- " + markdown_escaped(line) + "\n";
  text += fmt::format(
      "- Seed {}, freedoms: {}\n", report.settings.seed,
      report.settings.allowed == freedom::none ? "none" : join(names_of(report.settings.allowed), ", "));
  const std::vector<const LawResult*> failed = failures_of(report);
  if (!failed.empty())
    text += "\n| Law | Subject | Status | Explained by | What went wrong |\n|---|---|---|---|---|\n";
  for (std::size_t i = 0; i < std::min(failed.size(), most_rows); ++i) {
    const LawResult& result = *failed[i];
    const std::optional<Counterexample>& example = result.counterexample;
    const std::string message = example ? example->failure.message : outcome_of(result);
    text += fmt::format("| `{}` | {} | {} | {} | {} |\n", result.label(), markdown_escaped(result.subject),
                        label_of(status_of(result)),
                        example && example->explained_by() != freedom::none
                            ? join(names_of(example->explained_by()), ", ")
                            : "nothing",
                        markdown_escaped(message.substr(0, std::min<std::size_t>(message.find('\n'), 200))));
  }
  return failed.size() > most_rows
             ? text + fmt::format("\nindex.html has {} more.\n", failed.size() - most_rows)
             : text;
}

}  // namespace kernlaw
