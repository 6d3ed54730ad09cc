#include "core/advice.hpp"
#include "runner/cli/commands/commands.hpp"
#include "runner/report/console.hpp"
#include "runner/search/interrupt.hpp"
#include "runner/search/narrowing.hpp"
#include "runner/search/search.hpp"
#include "subjects/python/caller.hpp"

namespace kernlaw::commands {
namespace {

void prepare_folder(const Settings& settings) {
  if (settings.out.empty()) return;
  try {
    if (settings.is_out_a_cache) prepare_check(settings.out);
    check_report_folder(settings.out);
  } catch (const std::runtime_error&) {
    if (!settings.is_out_a_cache) throw;
  }
}

/// Other threads are still at work, so nothing may be destroyed.
[[noreturn]] void publish_and_exit(int (*publisher)(const Report&), const Report& report) {
  int status = 2;
  try {
    status = publisher(report);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kernlaw: %s\n", error.what());
  }
  std::fflush(stdout);
  std::_Exit(status);
}

}  // namespace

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

int check(const Settings& settings, bool is_under_pytest) {
  if (settings.exhaustive && settings.time)
    throw InputError(advise("exhaustive", "true") + " runs to its end, so it excludes " + advise("time"));
  chosen_laws(settings);
  check_narrowing(settings);
  require_a_kernel(settings);
  catch_interrupts();
  prepare_folder(settings);
  Caller* caller = settings.subject_options.caller.get();
  const auto publisher = caller != nullptr ? publish_to_package : publish;
  std::mutex mutex;
  std::optional<ProgressDisplay> display;
  if (caller == nullptr) display.emplace();
  if (caller != nullptr && is_under_pytest) display.emplace(caller->links().terminal, true);
  std::optional<ProgressNote> latest;
  const auto show = [&](const ProgressNote& note) {
    const std::lock_guard lock(mutex);
    if (display) display->show(latest.emplace(note));
  };
  // A kernel may compile for minutes within one step, such as the shrinking of a failure.
  if (caller != nullptr && display) {
    caller->while_working([&] {
      const std::lock_guard lock(mutex);
      if (display && latest) display->show(*latest);
    });
  }
  const Report report = run_checks(settings, show, [&](const Report& so_far) {
    const std::lock_guard lock(mutex);
    display.reset();
    publish_and_exit(publisher, so_far);
  });
  if (caller != nullptr) caller->while_working({});
  display.reset();
  return publisher(report);
}

}  // namespace kernlaw::commands
