#include "runner/files.hpp"
#include "runner/json.hpp"
#include "runner/report.hpp"

namespace kernlaw {
namespace {

constexpr Index report_format = 1;

Json law_json(const LawResult& result) {
  const Tally& tally = result.tally;
  Json classes = Json::object();
  Json uncovered = Json::array();
  for (unsigned bit = 0; bit < tally.reached.size(); ++bit) {
    if (tally.reached[bit] > 0) classes[class_name(*result.law, bit)] = tally.reached[bit];
    if ((result.uncovered() >> bit & 1U) != 0) uncovered.push_back(class_name(*result.law, bit));
  }
  const std::optional<Counterexample>& example = result.counterexample;
  Json json{{"name", result.law->name},
            {"subject", result.subject},
            {"status", name_of(result.status())},
            {"cases", tally.cases},
            {"failures", tally.failures},
            {"declined", tally.declined},
            {"left_out", tally.left_out},
            {"through", result.through},
            {"lacking", result.lacking},
            {"classes", classes},
            {"uncovered", uncovered},
            {"explained_by", names_of(example ? example->explained_by : freedom::none)},
            {"counterexample", nullptr}};
  if (example) {
    json["counterexample"] = {{"file", result.case_file().string()},
                              {"cells", cells_of(example->input)},
                              {"kind", name_of(example->failure.kind)},
                              {"message", example->failure.message},
                              {"found_at", result.found_at}};
  }
  return json;
}

}  // namespace

void write_report(const Report& report) {
  Json subjects = Json::array();
  for (const SubjectRecord& subject : report.subjects) {
    subjects.push_back(
        {{"name", subject.name}, {"details", subject.details}, {"operations", subject.operations}});
  }
  Json laws = Json::array();
  for (const LawResult& result : report.laws) {
    laws.push_back(law_json(result));
    if (result.counterexample)
      write_file(report.settings.out / result.case_file(), case_file_text(*result.counterexample));
  }
  write_file(report.settings.out / "report.json", dump_json({{"format", report_format},
                                                             {"kernlaw", KERNLAW_VERSION},
                                                             {"seed", report.settings.seed},
                                                             {"allowed", names_of(report.settings.allowed)},
                                                             {"exit_status", report.exit_status()},
                                                             {"seconds", report.seconds},
                                                             {"subjects", subjects},
                                                             {"laws", laws}}));
}

}  // namespace kernlaw
