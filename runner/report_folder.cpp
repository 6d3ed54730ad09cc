// The files of --out.
#include "runner/files.hpp"
#include "runner/renderings.hpp"
#include "runner/report_json.hpp"

namespace kernlaw {

void check_replaceable(const std::filesystem::path& file) {
  if (!std::filesystem::exists(file)) return;
  // A user's own page or summary may well name kernlaw near its top, so only our very openings count.
  const std::string start = start_of(file, 200);
  for (const char* opening :
       {"{\n  \"format\": 1,\n  \"kernlaw\": ", "<!-- kernlaw -->\n## kernlaw: ",
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"kernlaw\" ",
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"generator\" "
        "content=\"kernlaw\">"}) {
    if (start.starts_with(opening)) return;
  }
  throw InputError(file.string() +
                   " was not written by kernlaw, and would be replaced; choose another --out");
}

void check_report_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw InputError("cannot make the folder " + folder.string() + ": " + error.message());
  for (const char* name : {"report.json", "junit.xml", "index.html", "summary.md"})
    check_replaceable(folder / name);
}

void write_report(const Report& report) {
  const std::filesystem::path& folder = report.settings.out;
  std::vector<FileContent> files;
  for (const LawResult& result : report.laws) {
    if (!result.counterexample) continue;
    const std::filesystem::path file = folder / result.case_file();
    if (std::filesystem::exists(file)) read_case_file(file);
    files.push_back({file, case_file_text(*result.counterexample)});
  }
  files.push_back({folder / "index.html", html_report(report)});
  files.push_back({folder / "junit.xml", junit_report(report)});
  files.push_back({folder / "summary.md", markdown_summary(report)});
  files.push_back({folder / "report.json", dump_json(to_json(report))});
  write_files(files);
}

}  // namespace kernlaw
