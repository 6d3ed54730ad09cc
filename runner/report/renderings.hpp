// A report as people and CI systems read it.
#pragma once

#include "runner/report/report.hpp"

namespace kernlaw {

std::string html_report(const Report& report);
std::string junit_report(const Report& report);
std::string markdown_summary(const Report& report);

/// The verdict in a few words, and then whatever qualifies it, a sentence each.
std::string_view verdict_of(const Report& report);
std::vector<std::string> verdict_notes(const Report& report);
/// Notes on single laws: slow calls, restarts, sizes that were too slow, known failures that need care.
std::vector<std::string> law_notes(const Report& report);
/// A few lines on what was checked, what was not, and what to do next.
std::vector<std::string> closing_summary(const Report& report);

/// "impl: 3 passed, 1 failed, in 4000 cases".
std::string totals_of(const Report& report, const std::string& subject);
/// The results that fail the run, those that no freedom explains first.
std::vector<const LawResult*> failures_of(const Report& report);

std::string replay_command(const Report& report, const LawResult& result);
/// The counterexample, and the command that replays it.
std::string failure_text(const Report& report, const LawResult& result);

}  // namespace kernlaw
