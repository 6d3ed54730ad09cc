#include "runner/commands/commands.hpp"
#include "runner/console.hpp"

namespace kernlaw::commands {

int check(const Settings& settings) {
  const Report report = [&] {
    ProgressDisplay display;
    return run_checks(settings, [&](std::string_view phase, double done) { display.show(phase, done); });
  }();
  try {
    write_report(report);
  } catch (const InputError&) {
    print_report(report);  // What was found is not lost with the disk.
    throw;
  }
  print_report(report);
  return report.exit_status();
}

}  // namespace kernlaw::commands
