// `check` as the Python package runs it. The findings go back on standard output, so they are this run's
// own, whoever else uses the folder and whether or not it can be written.
#include <unistd.h>

#include <csignal>

#include "runner/cli/commands/commands.hpp"
#include "runner/formats/report_json.hpp"
#include "runner/report/console.hpp"
#include "runner/report/renderings.hpp"
#include "subjects/python/caller.hpp"

namespace kernlaw::commands {
namespace {

/// Why the report could not be written, or nothing.
std::string trouble_in_writing(const Report& report) {
  try {
    if (!report.settings.out.empty()) write_report(report);
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

Json findings_of(const Report& report, const std::string& trouble) {
  Json cases = Json::object();
  for (const LawResult& result : report.laws) {
    if (result.counterexample) cases[case_file_of(result).string()] = case_file_text(*result.counterexample);
  }
  return {{"report", to_json(report)}, {"page", html_report(report)}, {"cases", cases}, {"unsaved", trouble}};
}

}  // namespace

int publish_to_package(const Report& report) {
  const Caller& caller = *report.settings.subject_options.caller;
  caller.stop_calling();
  std::signal(SIGPIPE, SIG_IGN);
  const std::string trouble = trouble_in_writing(report);
  if (caller.has_left()) return report.exit_status();
  if (caller.state() == Caller::State::serving || caller.state() == Caller::State::returned) {
    const std::string text =
        findings_of(report, trouble).dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
    std::fwrite(text.data(), 1, text.size(), stdout);
    return report.exit_status();
  }
  // Python cannot show the failure any more.
  dup2(caller.links().terminal, STDOUT_FILENO);
  try {
    print_text("\n");
    print_findings(report);
    if (!trouble.empty()) print_text("The case was not saved: " + trouble + "\n");
    print_text(std::string(verdict_of(report)) + ".\n");
  } catch (const std::system_error&) {
    // A stuck kernel is to be ended even if the terminal has gone.
  }
  std::fflush(stdout);
  if (caller.state() == Caller::State::stuck_in_call) caller.signal(SIGKILL);
  return report.exit_status();
}

}  // namespace kernlaw::commands
