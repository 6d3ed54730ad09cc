// The files of --out.
#include <fcntl.h>
#include <sys/file.h>

#include "core/descriptor.hpp"
#include "runner/formats/files.hpp"
#include "runner/formats/report_json.hpp"
#include "runner/report/renderings.hpp"

namespace kernlaw {
namespace {

bool is_ours(const std::filesystem::path& file) {
  // A user's own page or summary may well name kernlaw near its top, so only our exact first bytes count.
  const std::string start = start_of(file, 200);
  for (const char* opening :
       {"{\n  \"format\": 1,\n  \"kernlaw\": ", "<!-- kernlaw -->\n## kernlaw: ",
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"kernlaw\" ",
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"generator\" "
        "content=\"kernlaw\">"}) {
    if (start.starts_with(opening)) return true;
  }
  return false;
}

std::filesystem::path stale(const std::filesystem::path& folder, const std::string& name) {
  return folder / (name + ".stale");
}

/// Runs that share a folder lock it, so that a report never mixes the files of two runs.
/// The lock lasts while the descriptor is open. Some network file systems have no such lock.
Descriptor lock_folder(const std::filesystem::path& folder) {
  Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (lock) TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_EX));
  return lock;
}

}  // namespace

std::vector<std::string> report_file_names() {
  return {"report.json", "junit.xml", "index.html", "summary.md"};
}

void set_aside(const std::filesystem::path& folder, const std::vector<std::string>& names) {
  const Descriptor lock = lock_folder(folder);
  for (const std::string& name : names) {
    const std::filesystem::path file = folder / name;
    if (!is_ours(file)) continue;
    const std::filesystem::path aside = stale(folder, name);
    std::error_code error;
    if (std::filesystem::exists(aside, error) && !is_ours(aside)) {
      std::filesystem::remove(file, error);
    } else {
      std::filesystem::rename(file, aside, error);
    }
    if (error && error != std::errc::no_such_file_or_directory)
      throw InputError("cannot set aside the earlier " + file.string() + ": " + error.message());
  }
}

void remove_stale(const std::filesystem::path& folder, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::error_code harmless; is_ours(stale(folder, name)))
      std::filesystem::remove(stale(folder, name), harmless);
  }
}

void check_replaceable(const std::filesystem::path& file) {
  if (!std::filesystem::exists(file) || is_ours(file)) return;
  throw InputError(file.string() +
                   " was not written by kernlaw, and would be replaced; choose another --out");
}

void check_report_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw InputError("cannot make the folder " + folder.string() + ": " + error.message());
  const Descriptor lock = lock_folder(folder);
  for (const std::string& name : report_file_names()) check_replaceable(folder / name);
}

void write_report(const Report& report) {
  const std::filesystem::path& folder = report.settings.out;
  std::vector<FileContent> files;
  for (const LawResult& result : report.laws) {
    if (!result.counterexample) continue;
    const std::filesystem::path file = folder / case_file_of(result);
    if (!report.settings.is_out_a_cache && std::filesystem::exists(file)) read_unless_outdated(file);
    files.push_back({file, case_file_text(*result.counterexample)});
  }
  files.push_back({folder / "index.html", html_report(report)});
  files.push_back({folder / "junit.xml", junit_report(report)});
  files.push_back({folder / "summary.md", markdown_summary(report)});
  files.push_back({folder / "report.json", dump_json(to_json(report))});
  const Descriptor lock = lock_folder(folder);
  write_files(files);
  remove_stale(folder, report_file_names());
}

}  // namespace kernlaw
