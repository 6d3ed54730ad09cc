// A report as people and CI systems read it.
#pragma once

#include "runner/report.hpp"

namespace kernlaw {

std::string html_report(const Report& report);
std::string junit_report(const Report& report);
std::string markdown_summary(const Report& report);

/// The verdict in a few words, and then whatever qualifies it, a sentence each.
std::string_view verdict_of(const Report& report);
std::vector<std::string> verdict_notes(const Report& report);

/// "impl: 3 passed, 1 failed, in 4000 cases".
std::string totals_of(const Report& report, const std::string& subject);
/// The results that fail the run, those that no freedom explains first.
std::vector<const LawResult*> failures_of(const Report& report);

/// A law's counts and what else its status rests on, in a phrase.
std::string outcome_of(const LawResult& result);
/// The law in words, the input, what went wrong, and what explains it.
std::string describe(const Counterexample& example);
/// The counterexample, and the command that replays it.
std::string failure_text(const Report& report, const LawResult& result);

/// Where a tensor's wrong cells lie, such as "the last 3 of each row". Empty for a single one.
std::string where_wrong(const Mismatch& mismatch);

}  // namespace kernlaw
