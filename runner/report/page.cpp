// index.html.
#include <fmt/format.h>

#include <cmath>

#include "core/text.hpp"
#include "formulas/program.hpp"
#include "runner/report/figures.hpp"
#include "runner/report/markup.hpp"
#include "runner/report/renderings.hpp"

namespace kernlaw {
namespace {

std::string status_label(Status status) {
  constexpr std::array<std::string_view, 10> signs{"&#10003;", "!",       "&#10007;", "&#10007;", "!",
                                                   "&#10007;", "&#8211;", "&#8211;",  "&#8211;",  "?"};
  return fmt::format("<span class=\"{0}\">{1} {0}</span>", label_of(status),
                     signs[static_cast<std::size_t>(status)]);
}

/// Bars are on a logarithmic scale, since a class with a few large cases matters as much as any.
std::string chart(const LawResult& result) {
  std::string html = "<table class=chart>";
  for (Classes rest = result.offered ? result.required : result.law->traits; rest != 0; rest &= rest - 1) {
    const unsigned bit = std::countr_zero(rest);
    const Index count = result.tally.reached[bit];
    const char* absence = !result.offered ? "class=soft>&#8211; not tried"
                          : (result.tally.declined_classes >> bit & 1U) != 0
                              ? "class=declined>&#8211; declined"
                              : "class=bad>! uncovered";
    const double share = std::log1p(static_cast<double>(count)) /
                         std::log1p(static_cast<double>(std::max<Index>(result.tally.cases, 1)));
    html += fmt::format("<tr><th>{}<td{}", escaped(class_label(class_name(*result.law, bit))),
                        count == 0 ? fmt::format(" {}", absence)
                                   : fmt::format("><i style=width:{:.0f}%></i>{}", 70 * share, count));
  }
  return html + "</table>";
}

/// The results are those of one law in one type.
std::string origin_of(const Source& source) {
  if (source.document == document::formulas) return "Derived from the operation's definition";
  return fmt::format("{} {}", source.stated ? "Stated in" : "Derived by us from", source.document);
}

std::string law_html(const Report& report, const std::vector<const LawResult*>& results, bool opens) {
  const Law& law = *results.front()->law;
  const std::string label = results.front()->label();
  std::string statuses;
  std::string cells;
  std::string failures;
  std::string charts;
  for (const SubjectRecord& subject : report.subjects) {
    const auto found = std::ranges::find(results, subject.name, &LawResult::subject);
    if (found == results.end()) {
      cells += "<span class=soft>not run</span>";
      continue;
    }
    const LawResult& result = **found;
    statuses += fmt::format("{} {}", label_of(status_of(result)),
                            result.offered && result.uncovered() != 0 ? "uncovered " : "");
    const Freedoms explained = result.counterexample ? result.counterexample->explained_by() : freedom::none;
    cells += fmt::format("<span>{} <span class=soft>{}</span></span>", status_label(status_of(result)),
                         explained != freedom::none ? "by " + join(names_of(explained), ", ")
                         : result.offered           ? fmt::format("{} cases", result.tally.cases)
                                                    : "");
    if (result.counterexample) failures += failure_html(report, result);
    const std::string lacks = result.lacking.empty() ? "" : "; it lacks " + join(result.lacking, ", ");
    std::vector<std::string> through = result.through;
    std::erase_if(through, [&answers = result.tally.answers](const std::string& name) {
      const Operation* operation = &operation_named(name);
      return !answers.valid.contains(operation) && !answers.invalid.contains(operation);
    });
    charts += fmt::format(
        "<div><h3>{}</h3><p>{}.{}</p>{}</div>", escaped(subject.name), escaped(outcome_of(result)),
        result.offered ? fmt::format(" Checked through {}{}.",
                                     through.empty() ? "no operation" : join(through, ", "), lacks)
                       : "",
        chart(result) + size_picture(result));
  }
  const Operation& operation = *law.cases.operation;
  if (is_formula(operation)) failures += "<pre>" + escaped(formulas::program_of(operation).text) + "</pre>";
  return fmt::format(
      "<details class=item data-status=\"{}\" data-text=\"{} {}\"{}><summary class=row><span "
      "class=name>{}</span>{}</summary><div class=inside>"
      "<p>{}<p class=soft>{}: <code>{}</code>. {}</p>{}<div class=beside>{}</div></div></details>\n",
      statuses, label, escaped(law.says), opens ? " open" : "", label, cells, escaped(law.says),
      origin_of(law.source), escaped(law.source.definition), escaped(law.restriction), failures, charts);
}

std::string group_html(const Report& report, std::string_view title, const std::string& laws) {
  std::string head = "<div class=\"row head\"><span>Law</span>";
  for (const SubjectRecord& subject : report.subjects) head += "<span>" + escaped(subject.name) + "</span>";
  return laws.empty()
             ? ""
             : fmt::format("<section class=group><h2>{}</h2>{}</div>\n{}</section>\n", title, head, laws);
}

std::string header_html(const Report& report) {
  const bool good = report.exit_status() == 0;
  std::string html = fmt::format("<p class=soft>kernlaw {}<h1 class={}>{} {}</h1>", KERNLAW_VERSION,
                                 good ? "good" : "bad", good ? "&#10003;" : "&#10007;", verdict_of(report));
  for (const std::string& note : verdict_notes(report)) html += "<p><b>" + escaped(note) + "</b>";
  for (const std::string& line : closing_summary(report)) html += "<p>" + escaped(line);
  for (const std::string& note : law_notes(report)) html += "<p>" + escaped(note);
  for (const SubjectRecord& subject : report.subjects)
    html += "<p>" + escaped(totals_of(report, subject.name));
  html += fmt::format(
      "</p><details><summary class=soft>Seed {}, freedoms: {}, {:.1f} s. Subjects and "
      "machine</summary><table>",
      report.settings.seed,
      report.settings.allowed == freedom::none ? "none" : join(names_of(report.settings.allowed), ", "),
      report.seconds);
  const auto add_row = [&](std::string_view owner, std::string_view key, std::string_view value) {
    html += fmt::format("<tr><th>{}<th>{}<td>{}", escaped(owner), escaped(key), escaped(value));
  };
  for (const SubjectRecord& subject : report.subjects) {
    for (const auto& [key, value] : subject.details) add_row(subject.name, key, value);
    for (const auto& [operation, limits] : subject.operations) {
      if (!limits.empty()) add_row(subject.name, operation, join(limits, "; "));
    }
  }
  for (const auto& [key, value] : report.machine) add_row("machine", key, value);
  return html + "</table></details>" +
         filter_bar({"failed", "flaky", "unreached", "inconclusive", "known", "excused", "declined",
                     "not-offered", "not-applicable", "passed", "uncovered"});
}

}  // namespace

std::string html_report(const Report& report) {
  // A law that is shown among the failures is taken out of this map, so that it is shown once.
  std::map<std::string, std::vector<const LawResult*>> results;
  for (const LawResult& result : report.laws) results[result.label()].push_back(&result);
  std::string body = header_html(report);
  std::string laws;
  for (const LawResult* result : failures_of(report)) {
    if (const auto failed = results.extract(result->label()))
      laws += law_html(report, failed.mapped(), laws.empty());
  }
  std::string_view title = "Failures";
  for (const Law& law : all_laws()) {
    if (law.source.document != title)
      body += group_html(report, std::exchange(title, law.source.document), std::exchange(laws, ""));
    for (const Element dtype : float_dtypes()) {
      if (const auto others = results.extract(label_of(law, dtype)))
        laws += law_html(report, others.mapped(), false);
    }
  }
  return page(fmt::format("kernlaw: {}", verdict_of(report)), body + group_html(report, title, laws));
}

}  // namespace kernlaw
