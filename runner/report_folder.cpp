// The files of --out.
#include <fstream>

#include "runner/files.hpp"
#include "runner/renderings.hpp"
#include "runner/report_json.hpp"

namespace kernlaw {

void check_replaceable(const std::filesystem::path& file) {
  if (!std::filesystem::exists(file)) return;
  // Each file that kernlaw writes says so in its first lines, in a form that prose about kernlaw does not
  // have.
  std::string start(400, '\0');
  std::ifstream(file).read(start.data(), static_cast<std::streamsize>(start.size()));
  for (const char* mark : {"\"kernlaw\":", "=\"kernlaw", "<!-- kernlaw"}) {
    if (start.find(mark) != std::string::npos) return;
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
