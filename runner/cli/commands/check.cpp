#include "runner/cli/commands/commands.hpp"
#include "runner/report/console.hpp"
#include "runner/search/interrupt.hpp"
#include "runner/search/narrowing.hpp"
#include "runner/search/search.hpp"

namespace kernlaw::commands {

int publish(const Report& report) {
  try {
    write_report(report);
  } catch (const InputError&) {
    print_findings(report);  // What was found is not lost with the disk.
    throw;
  }
  print_findings(report);
  print_verdict(report);
  return report.exit_status();
}

void prepare_check(const std::filesystem::path& out) { set_aside(out, report_file_names()); }

int check(const Settings& settings) {
  if (settings.exhaustive && settings.time)
    throw InputError("--exhaustive runs to its end, so it excludes --time");
  chosen_laws(settings);
  check_narrowing(settings);
  require_a_kernel(settings);
  check_report_folder(settings.out);
  catch_interrupts();
  return publish([&] {
    ProgressDisplay display;
    return run_checks(settings, [&](const ProgressNote& note) { display.show(note); });
  }());
}

}  // namespace kernlaw::commands
