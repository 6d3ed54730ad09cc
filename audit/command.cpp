#include "audit/command.hpp"

#include <fmt/format.h>

#include "audit/runner/audit.hpp"
#include "core/text.hpp"
#include "runner/formats/files.hpp"
#include "runner/report/console.hpp"

namespace kernlaw::commands {
namespace {

constexpr const char* json_name = "audit.json";
constexpr const char* page_name = "audit.html";

void print_fault(const FaultResult& result) {
  if (result.catches.empty())
    return fmt::print("{} {}: {}\n", painted("MISSED", Status::failed), result.fault->name,
                      result.fault->says);
  const std::optional<Index> cells = result.fewest_cells();
  const std::size_t others = result.catches.size() - 1;
  fmt::print("{} {:44} in {:4} cases{} by {}{}\n", painted("caught", Status::passed), result.fault->name,
             result.fewest_cases(),
             cells ? fmt::format(", {:6} cells (witness {:6}),", *cells, result.witness_cells) : "",
             std::ranges::min(result.catches, {}, &Catch::cases).law->name,
             others == 0 ? "" : fmt::format(" and {} more", others));
}

}  // namespace

void register_catalogue() {
  register_subject_prefix("right:",
                          [](std::string_view name) { return subject_with(right_kernel_named(name)); });
  register_subject_prefix("fault:", [](std::string_view name) { return subject_with(fault_named(name)); });
}

void prepare_audit(const std::filesystem::path& out) { set_aside(out, {json_name, page_name}); }

int audit(const Settings& settings, const std::vector<std::string>& only, bool quick) {
  const std::filesystem::path json = settings.out / json_name;
  const std::filesystem::path page = settings.out / page_name;
  check_replaceable(json);
  check_replaceable(page);
  const Audit audit = [&] {
    ProgressDisplay display;
    return run_audit({settings, only, quick}, [&](const ProgressNote& note) { display.show(note); });
  }();
  for (const FaultResult& result : audit.faults) print_fault(result);
  for (const RightResult& result : audit.right_kernels) {
    const bool passed = result.false_alarms.empty();
    fmt::print("{} {:44} in {} cases with {}\n",
               passed ? painted("passed", Status::passed) : painted("FALSE ALARM", Status::failed),
               result.kernel->name, result.cases, join(names_of(result.kernel->needs), ","));
    for (const std::string& alarm : result.false_alarms) fmt::print("{}\n", alarm);
  }
  for (const DodgerResult& result : audit.dodgers) {
    const bool is_stopped = !result.stopped_by.empty();
    fmt::print("{} {:44} {}\n",
               is_stopped ? painted("caught", Status::passed) : painted("MISSED", Status::failed),
               result.dodger->name, is_stopped ? result.stopped_by : result.dodger->says);
  }
  fmt::print("\n{}\n", join(audit.summary(), "\n"));
  write_files({{json, audit_json(audit)}, {page, audit_html(audit)}});
  remove_stale(settings.out, {json_name, page_name});
  print_text(fmt::format("seed {}, {:.1f} s, report in {}\n", settings.seed, audit.seconds, page.string()));
  return audit.exit_status();
}

}  // namespace kernlaw::commands
