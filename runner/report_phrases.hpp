// What the page, the XML and the summary all say of a report, as plain text.
#pragma once

#include "runner/report.hpp"

namespace kernlaw {

/// A sentence, and the option or file name that ends it, if one does.
struct Note {
  std::string text;
  std::string code;
};

bool is_failing(Status status);
/// "1 case", "2 cases".
std::string counted(Index count, std::string_view noun);

/// "Conforms", "Does not conform" and so on.
std::string headline(const Report& report);
/// Why the run does not pass, apart from laws that fail.
std::vector<Note> run_errors(const Report& report);
/// Those, and whatever else qualifies the headline.
std::vector<Note> run_notes(const Report& report);
/// "2 failed, 40 passed, in 42000 cases".
std::string subject_totals(const Report& report, const std::string& subject);

/// One line on why the law did not simply pass. Empty if it did.
std::string reason_for(const LawResult& result);
/// "explained by fma", or that no freedom explains it.
std::string explanation_of(const Counterexample& example);
std::string replay_command_for(const Report& report, const LawResult& result);

}  // namespace kernlaw
