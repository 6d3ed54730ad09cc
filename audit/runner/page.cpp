// audit.html.
#include <fmt/format.h>

#include "audit/runner/audit.hpp"
#include "core/text.hpp"
#include "runner/report/markup.hpp"

namespace kernlaw {
namespace {

std::string_view mark(bool good) { return good ? "<td class=good>&#10003; " : "<td class=bad>&#10007; "; }

/// One operation's faults against the laws that caught any of them.
std::string matrix(const Audit& audit, const Operation& operation) {
  std::vector<const FaultResult*> faults;
  std::vector<const Law*> laws;
  for (const FaultResult& result : audit.faults) {
    if (result.fault->operation != &operation) continue;
    faults.push_back(&result);
    for (const Catch& caught : result.catches) {
      if (std::ranges::count(laws, caught.law) == 0) laws.push_back(caught.law);
    }
  }
  if (faults.empty()) return {};
  std::string html = fmt::format(
      "<section class=group><h2>{}</h2><div class=scroll><table "
      "class=matrix><thead><tr><td><th>kernlaw<th>allclose<th>cells<th>witness",
      operation.name);
  for (const Law* law : laws) html += "<th>" + law->name;
  html += "<tbody>";
  for (const FaultResult* result : faults) {
    const char* status = result->catches.empty() ? "missed" : "caught";
    const bool was_scored = !audit.options.quick && !operation.inner;
    const std::optional<Index> cells = result->fewest_cells();
    html +=
        fmt::format("<tr class=item data-status={0}><th title=\"{1}\">{2}{3}{0}{4}{5}<td>{6}<td>{7}", status,
                    escaped(result->fault->says), result->fault->name, mark(!result->catches.empty()),
                    was_scored ? mark(!result->passes_allclose) : "<td>",
                    !was_scored               ? ""
                    : result->passes_allclose ? "missed"
                                              : "caught",
                    cells ? std::to_string(*cells) : "", cells ? std::to_string(result->witness_cells) : "");
    for (const Law* law : laws) {
      const auto caught = std::ranges::find(result->catches, law, &Catch::law);
      html += caught == result->catches.end() ? "<td>" : fmt::format("<td>{}", caught->cases);
    }
  }
  return html + "</table></div></section>\n";
}

}  // namespace

std::string audit_html(const Audit& audit) {
  const bool good = audit.exit_status() == 0;
  std::string body =
      fmt::format("<p class=soft>kernlaw {} audit, seed {}<h1 class={}</h1>", KERNLAW_VERSION,
                  audit.options.settings.seed,
                  good ? "good>&#10003; No miss and no false alarm" : "bad>&#10007; A miss or a false alarm");
  for (const std::string& line : audit.summary()) body += "<p>" + escaped(line);
  body +=
      "<p class=soft>Under a law stands the number of cases that it needed to catch the fault. Cells is the "
      "size of the best shrunk case.</p>";
  body += filter_bar({"missed", "caught", "false-alarm", "passed"});
  for (const Operation* operation : all_operations()) body += matrix(audit, *operation);
  body +=
      "<section class=group><h2>Correct kernels</h2><div class=scroll><table "
      "class=matrix><tr><th>kernel<th>freedoms<th>cases<th>kernlaw<th>allclose";
  for (const RightResult& result : audit.right_kernels) {
    const char* status = result.false_alarms.empty() ? "passed" : "false-alarm";
    body += fmt::format("<tr class=item data-status={0}><th title=\"{1}\">{2}<td>{3}<td>{4}{5}{0}{6}{7}",
                        status, escaped(result.kernel->says), result.kernel->name,
                        join(names_of(result.kernel->needs), ", "), result.cases,
                        mark(result.false_alarms.empty()), mark(result.passes_allclose),
                        result.passes_allclose ? "passed" : "false-alarm");
  }
  body +=
      "</table></div></section><section class=group><h2>Subjects that dodge</h2><div class=scroll><table "
      "class=matrix>";
  for (const DodgerResult& result : audit.dodgers) {
    const bool is_stopped = !result.stopped_by.empty();
    body += fmt::format("<tr class=item data-status={}><th title=\"{}\">{}{}{}",
                        is_stopped ? "caught" : "missed", escaped(result.dodger->says), result.dodger->name,
                        mark(is_stopped), is_stopped ? escaped(result.stopped_by) : "missed");
  }
  return page("kernlaw audit", body + "</table></div></section>");
}

}  // namespace kernlaw
