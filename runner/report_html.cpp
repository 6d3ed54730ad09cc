// index.html. All of it is written here, so it can be read where scripts are blocked; the script only
// filters.
#include <fmt/core.h>

#include <set>

#include "core/text.hpp"
#include "runner/failure_html.hpp"
#include "runner/markup.hpp"
#include "runner/renderings.hpp"
#include "runner/report_phrases.hpp"

namespace kernlaw {
namespace {

/// page.css has a class for each length of bar, from w1 to this.
constexpr Index bar_steps = 20;

/// A row of the matrix: one law's results, in the order of the subjects.
struct Row {
  const Law* law = nullptr;
  std::vector<const LawResult*> results;
  bool fails = false;
  bool offered = false;
};

std::vector<Row> rows_of(const Report& report) {
  std::vector<Row> rows;
  for (const SubjectRecord& subject : report.subjects) {
    for (const LawResult& result : report.laws) {
      if (result.subject != subject.name) continue;
      const auto found = std::ranges::find(rows, result.law, &Row::law);
      Row& row = found == rows.end() ? rows.emplace_back(Row{result.law}) : *found;
      row.results.push_back(&result);
      row.fails = row.fails || is_failing(result.status());
      row.offered = row.offered || result.status() != Status::not_offered;
    }
  }
  std::ranges::stable_sort(rows, {}, [](const Row& row) { return std::pair(!row.fails, !row.offered); });
  return rows;
}

std::string status_label(Status status) {
  constexpr std::array<std::string_view, 7> signs{"✓", "✗", "≈", "!", "∅", "↩", "–"};
  return fmt::format("{} {}", signs.at(static_cast<std::size_t>(status)), name_of(status));
}

bool has_gaps(const LawResult& result) { return result.tally.cases > 0 && result.uncovered() != 0; }

std::string code(std::string_view text) { return text.empty() ? "" : "<code>" + escaped(text) + "</code>"; }

std::string verdict_html(const Report& report) {
  const bool passes = report.exit_status() == 0 && !report.incomplete;
  std::string html =
      fmt::format(R"(<header class="verdict {}"><p>kernlaw {} · seed {} · {:.1f} s · exit status {})"
                  "<h1>{} {}</h1><ul>",
                  passes ? "good" : "bad", KERNLAW_VERSION, report.settings.seed, report.seconds,
                  report.exit_status(), passes ? "✓" : "✗", headline(report));
  for (const SubjectRecord& subject : report.subjects)
    html += fmt::format("<li><b>{}</b>: {}", escaped(subject.name), subject_totals(report, subject.name));
  for (const Note& note : run_notes(report))
    html += fmt::format("<li>{} {}", escaped(note.text), code(note.code));
  return html + "</ul></header>\n";
}

std::string subject_html(const SubjectRecord& subject) {
  std::string html = fmt::format("<h3>{}</h3><dl>", escaped(subject.name));
  for (const auto& [name, value] : subject.details) html += html_term(name, escaped(value));
  std::map<std::string, std::vector<std::string>> by_limits;
  for (const auto& [operation, limits] : subject.operations)
    by_limits[join(limits, "; ")].push_back(operation);
  for (const auto& [limits, operations] : by_limits) {
    html += html_term("Offers",
                      fmt::format("{}<br><b>{}</b>", escaped(join(operations, ", ")),
                                  limits.empty() ? "No declared limits" : "Limits: " + escaped(limits)));
  }
  return html + "</dl>\n";
}

std::string setting_html(const Report& report) {
  const Settings& settings = report.settings;
  std::string html =
      R"(<details class="setting"><summary>Subjects, declared limits, options and machine</summary>)";
  for (const SubjectRecord& subject : report.subjects) html += subject_html(subject);
  html += "<h3>Options</h3><dl>" + html_term("Seed", std::to_string(settings.seed));
  html += html_term("Laws", settings.laws.empty() ? "all" : code(join(settings.laws, " ")));
  html += html_term("Skipped", code(join(settings.skip, " ")));
  if (settings.cases) html += html_term("Cases", fmt::format("{} for each law", *settings.cases));
  if (settings.time) html += html_term("Time", fmt::format("{} ms", settings.time->count()));
  if (settings.max_cells < max_cells) html += html_term("Most cells", std::to_string(settings.max_cells));
  html += html_term("Known", code(settings.known.string())) + "</dl>";
  if (!report.machine.empty()) html += "<h3>Machine</h3><dl>";
  for (const auto& [name, value] : report.machine) html += html_term(name, escaped(value));
  return html + (report.machine.empty() ? "" : "</dl>") + "</details>\n";
}

/// What the filter knows the row by.
std::set<std::string> tags_of(const Row& row) {
  std::set<std::string> tags;
  for (const LawResult* result : row.results) {
    tags.emplace(name_of(result->status()));
    if (has_gaps(*result)) tags.emplace("uncovered");
  }
  return tags;
}

std::string filter_html(const std::vector<Row>& rows) {
  std::map<std::string, Index> counts;
  for (const Row& row : rows) {
    for (const std::string& tag : tags_of(row)) ++counts[tag];
  }
  std::string html = R"(<div id="filter" role="search" hidden><label>Find <input id="text" type="search" )"
                     R"(placeholder="law, operation or words"></label><label>Status <select id="status">)"
                     R"(<option value="">any)";
  for (const auto& [tag, count] : counts) html += fmt::format(R"(<option value="{0}">{0} ({1}))", tag, count);
  return html + R"(</select></label><output id="shown"></output></div>)"
                "\n";
}

std::string known_html(const LawResult& result) {
  constexpr std::array<std::string_view, 3> states{"still fails", "<b>now passes</b>", "was not checked"};
  std::string html;
  for (const KnownFailure& known : result.known) {
    html += fmt::format("<p>Known failure {} {}, and absorbed {}.", code(known.file),
                        states.at(static_cast<std::size_t>(known.state)),
                        counted(known.absorbed, "fresh failure"));
  }
  return html;
}

std::string counts_html(const LawResult& result) {
  const Tally& tally = result.tally;
  std::string html = fmt::format("<p>{} judged, {} failed, {} declined, {} left out", tally.cases,
                                 tally.failures, tally.declined, tally.left_out);
  if (!result.exhausted.empty()) html += "<p>Enumerated: " + escaped(result.exhausted);
  if (result.stored > 0)
    html += fmt::format("<p>{} tried first, {} failed", counted(result.stored, "stored case"),
                        result.stored_failures);
  return html;
}

std::string bar_html(const LawResult& result, unsigned bit) {
  const Tally& tally = result.tally;
  const auto has = [&](Classes classes) { return (classes >> bit & 1U) != 0; };
  if (const Index reached = tally.reached.at(bit); reached > 0) {
    const Index whole = std::max(tally.cases, reached);
    return fmt::format("<td class=w{}>{}{}", (reached * bar_steps + whole - 1) / whole, reached,
                       has(tally.declined_classes) && tally.declined > 0 ? " ↩" : "");
  }
  if (!result.offered) return R"(<td class="gap not-offered">– not offered)";
  if (has(tally.declined_classes)) return R"(<td class="gap declined">↩ declined)";
  if (!has(result.required)) return "<td>0";
  return result.status() == Status::vacuous && !has(result.excused)
             ? R"(<td class="gap vacuous">∅ never reached)"
             : R"(<td class="gap uncovered">○ uncovered)";
}

/// The counts and the chart of classes, with a column for each subject. Optional tags are left out for size.
std::string coverage_html(const Row& row) {
  std::string html = R"(<div class="scroll"><table class="chart"><tr><td>)";
  Classes classes = 0;
  for (const LawResult* result : row.results) {
    html += "<th>" + escaped(result->subject);
    classes |= result->required;
    for (unsigned bit = 0; bit < result->tally.reached.size(); ++bit)
      classes |= result->tally.reached[bit] > 0 ? Classes{1} << bit : 0;
  }
  html += R"(<tr class="facts"><th>Checked)";
  for (const LawResult* result : row.results) {
    html += "<td>";
    if (result->offered)
      html +=
          result->through.empty() ? "on the model alone" : "through " + escaped(join(result->through, ", "));
    if (result->offered && !result->lacking.empty())
      html += "; lacks " + escaped(join(result->lacking, ", "));
    if (result->offered) html += counts_html(*result);
    if (result->status() == Status::not_offered) html += "<p>Not checked: " + escaped(reason_for(*result));
    html += known_html(*result);
  }
  // The law's own classes say the most, so they come first.
  for (Classes rest = std::rotl(classes, first_own_class); rest != 0; rest &= rest - 1) {
    const unsigned bit = std::countr_zero(rest) ^ first_own_class;
    html += "<tr><th>" + escaped(class_name(*row.law, bit));
    for (const LawResult* result : row.results) html += bar_html(*result, bit);
  }
  return html + "</table></div>";
}

std::string matrix_cell(const Row& row, const std::string& subject) {
  const auto found = std::ranges::find(row.results, subject, &LawResult::subject);
  if (found == row.results.end()) return R"(<span class="cell">not run</span>)";
  const LawResult& result = **found;
  return fmt::format(
      R"(<span class="cell {}">{}{}</span>)", name_of(result.status()), status_label(result.status()),
      has_gaps(result) ? fmt::format("<small>○ {} uncovered</small>", std::popcount(result.uncovered()))
                       : "");
}

std::string law_html(const Report& report, const Row& row) {
  const Law& law = *row.law;
  const std::set<std::string> tags = tags_of(row);
  std::string html =
      fmt::format(R"(<details class="row" id="{0}" data-status="{1}"><summary><span class="name">{0})",
                  escaped(law.name), join({tags.begin(), tags.end()}, " "));
  const auto failing = std::ranges::find_if(row.results, is_failing, &LawResult::status);
  if (failing != row.results.end()) html += "<small>" + escaped(reason_for(**failing)) + "</small>";
  html += "</span>";
  for (const SubjectRecord& subject : report.subjects) html += matrix_cell(row, subject.name);
  html += fmt::format(R"(</summary><div class="body"><p>{}<p class="muted">{} {}: {}</p>)", escaped(law.says),
                      law.source.stated ? "Stated in" : "Derived from", escaped(law.source.document),
                      escaped(law.source.definition));
  if (!law.restriction.empty())
    html += R"(<p class="muted">Restriction: )" + escaped(law.restriction) + "</p>";
  for (const LawResult* result : row.results) {
    if (result->counterexample) html += failure_html(report, *result);
  }
  return html + coverage_html(row) + "</div></details>\n";
}

/// A section for each document. The rows are sorted, so documents with failures come first.
std::string matrix_html(const Report& report, const std::vector<Row>& rows) {
  std::string html;
  std::set<std::string_view> written;
  for (const Row& first : rows) {
    const std::string_view document = first.law->source.document;
    if (!written.insert(document).second) continue;
    html += R"(<section class="group"><div class="head"><h2 class="name">)" + escaped(document) + "</h2>";
    for (const SubjectRecord& subject : report.subjects)
      html += R"(<span class="cell">)" + escaped(subject.name) + "</span>";
    html += "</div>\n";
    for (const Row& row : rows) {
      if (row.law->source.document == document) html += law_html(report, row);
    }
    html += "</section>\n";
  }
  return html;
}

}  // namespace

std::string html_report(const Report& report) {
  constexpr std::string_view key =
      R"(<footer class="muted">Open a law for its statement and cases. A bar is the share of judged cases in a )"
      "class of input, and ↩ beside a count means that others of the class were declined. An uncovered class "
      "is one that the law asks for and no judged case reached.</footer>\n";
  const std::vector<Row> rows = rows_of(report);
  return html_page("kernlaw: " + headline(report),
                   fmt::format("{}{}{}{}{}", verdict_html(report), setting_html(report), filter_html(rows),
                               matrix_html(report, rows), key));
}

}  // namespace kernlaw
