#include <fmt/core.h>

#include "runner/console.hpp"
#include "runner/markup.hpp"
#include "runner/renderings.hpp"
#include "runner/report_phrases.hpp"

namespace kernlaw {
namespace {

struct Suite {
  Index tests = 0;
  Index failures = 0;
  Index errors = 0;
  Index skipped = 0;
  double seconds = 0;
  std::string cases;

  void add(std::string_view group, std::string_view name, double time, std::string_view content) {
    ++tests;
    seconds += time;
    cases += fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}">{}</testcase>)"
                         "\n",
                         escaped(group), escaped(name), time, content);
  }
};

std::string failure_element(const Report& report, const LawResult& result) {
  std::string_view type = name_of(result.status());
  std::string body = result.law->says + "\n" + reason_for(result);
  if (result.counterexample) {
    if (result.repeats) type = name_of(result.counterexample->failure.kind);
    body = fmt::format("{}  replay:  {}\n", describe(*result.counterexample),
                       replay_command_for(report, result));
  }
  return fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", type, escaped(reason_for(result)),
                     escaped(body));
}

Suite suite_of(const Report& report, const std::string& subject) {
  Suite suite;
  for (const LawResult& result : report.laws) {
    if (result.subject != subject) continue;
    const Status status = result.status();
    std::string content;
    if (is_failing(status)) {
      ++suite.failures;
      content = failure_element(report, result);
    } else if (status != Status::passed) {
      ++suite.skipped;
      content = fmt::format(R"(<skipped message="{}: {}"/>)", name_of(status), escaped(reason_for(result)));
    }
    // GitLab tells tests apart by class and name alone, so the class holds the subject.
    suite.add("kernlaw." + subject, result.law->name, result.seconds, content);
  }
  return suite;
}

Suite suite_of_errors(const Report& report) {
  Suite suite;
  for (const Note& error : run_errors(report)) {
    const std::string text = error.code.empty() ? error.text : error.text + " " + error.code;
    ++suite.errors;
    suite.add("kernlaw", text, 0,
              fmt::format(R"(<error type="run" message="{0}">{0}</error>)", escaped(text)));
  }
  return suite;
}

}  // namespace

std::string junit_report(const Report& report) {
  Suite total;
  const auto add = [&](std::string_view name, const Suite& suite) {
    total.tests += suite.tests;
    total.failures += suite.failures;
    total.errors += suite.errors;
    total.cases += fmt::format(
        R"(  <testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}">
    <properties><property name="seed" value="{}"/></properties>
{}  </testsuite>
)",
        escaped(name), suite.tests, suite.failures, suite.errors, suite.skipped, suite.seconds,
        report.settings.seed, suite.cases);
  };
  for (const SubjectRecord& subject : report.subjects) add(subject.name, suite_of(report, subject.name));
  if (const Suite errors = suite_of_errors(report); errors.tests > 0) add("kernlaw", errors);
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kernlaw" tests="{}" failures="{}" errors="{}" time="{:.3f}">
{}</testsuites>
)",
                     total.tests, total.failures, total.errors, report.seconds, total.cases);
}

}  // namespace kernlaw
