#include "runner/report/console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "core/text.hpp"
#include "runner/report/markup.hpp"
#include "runner/report/renderings.hpp"

namespace kernlaw {
namespace {

/// A library may have a hundred failures that freedoms explain. The unexplained ones are all shown.
constexpr int most_explained_shown = 5;

void print_laws(const Report& report) {
  const bool labels_name_dtypes = std::ranges::any_of(
      report.laws, [](const LawResult& result) { return result.element != default_dtype; });
  for (const LawResult& result : report.laws) {
    const Status status = status_of(result);
    if (status == Status::not_offered || status == Status::not_applicable) continue;
    const Freedoms explained = result.counterexample ? result.counterexample->explained_by() : freedom::none;
    fmt::print("{}", painted(fmt::format("{:8}", label_of(status)), status));
    print_text(
        fmt::format(" {:{}} {}{}{}\n", result.label(), labels_name_dtypes ? 46 : 36,
                    report.subjects.size() > 1 ? fmt::format("{:7}", result.subject) : "", outcome_of(result),
                    explained == freedom::none ? "" : "; explained by " + join(names_of(explained), ", ")));
  }
}

void print_failures(const Report& report) {
  int explained = 0;
  for (const LawResult* result : failures_of(report)) {
    if (!result->counterexample ||
        (result->counterexample->explained_by() != freedom::none && ++explained > most_explained_shown))
      continue;
    fmt::print("\n{} ", painted(result->repeats ? "FAILED" : "FLAKY", Status::failed));
    print_text(failure_text(report, *result));
  }
  if (explained > most_explained_shown)
    fmt::print("\nThe report has {} more failures that freedoms explain.\n",
               explained - most_explained_shown);
}

}  // namespace

ProgressDisplay::ProgressDisplay(int descriptor, bool is_under_pytest)
    : descriptor_(descriptor),
      is_under_pytest_(is_under_pytest),
      on_terminal_(isatty(descriptor) != 0),
      last_(std::chrono::steady_clock::now()) {
  // A quick test shows nothing.
  if (is_under_pytest && on_terminal_) last_ += std::chrono::seconds(1);
}

ProgressDisplay::~ProgressDisplay() {
  if (on_terminal_ && has_shown_) write(is_under_pytest_ ? "\033[K" : "\r\033[K");
}

/// A run goes on without its progress if the terminal has gone.
void ProgressDisplay::write(std::string_view text) const {
  std::ignore = ::write(descriptor_, text.data(), text.size());
}

void ProgressDisplay::show(const ProgressNote& note) {
  const auto now = std::chrono::steady_clock::now();
  if (note.phase != std::exchange(phase_, note.phase)) {
    phase_start_ = now;
    done_at_start_ = note.done;
  }
  if (now - last_ < std::chrono::milliseconds(on_terminal_ ? 100 : 3000)) return;
  last_ = now;
  const int percent = static_cast<int>(note.done * 100);
  std::string left;
  // Early on, the rate says little.
  if (const double made = note.done - done_at_start_; made > 0.05) {
    const double seconds = std::chrono::duration<double>(now - phase_start_).count() * (1 - note.done) / made;
    left = seconds < 100 ? fmt::format(", about {:.0f} s left", seconds + 0.5)
                         : fmt::format(", about {:.0f} min left", seconds / 60);
  }
  const bool is_first = !std::exchange(has_shown_, true);
  if (!on_terminal_) {
    const char* opening = !is_under_pytest_ ? "" : is_first ? "\nkernlaw: " : "kernlaw: ";
    write(fmt::format("{}{}: {}%{}; on {}\n", opening, note.phase, percent, left, note.item));
    return;
  }
  const std::string bar = fmt::format("{} [{:10}] {}%{}: {}", note.phase, std::string(percent / 10, '#'),
                                      percent, left, note.item);
  // A line that wraps could not be erased. Under pytest, wrapping is off and the cursor is put back.
  write(is_under_pytest_ ? fmt::format("\0337\033[K\033[?7l {}\033[?7h\0338", bar)
                         : fmt::format("\r\033[K{:.79}", bar));
}

void print_text(std::string_view text) { fmt::print("{}", printable(text)); }

std::string painted(std::string_view word, Status status) {
  const char* no_color = std::getenv("NO_COLOR");
  if (isatty(STDOUT_FILENO) == 0 || (no_color != nullptr && *no_color != 0)) return std::string(word);
  const bool is_neutral = status == Status::excused || status == Status::known ||
                          status == Status::declined || status == Status::not_offered ||
                          status == Status::inconclusive;
  return fmt::format("\033[{}m{}\033[0m", status == Status::passed ? 32 : is_neutral ? 33 : 31, word);
}

void print_findings(const Report& report) {
  print_laws(report);
  print_failures(report);
  fmt::print("\n");
  for (const std::string& note : law_notes(report)) print_text(note + "\n");
  for (const SubjectRecord& subject : report.subjects) print_text(totals_of(report, subject.name) + "\n");
}

void print_verdict(const Report& report) {
  print_text(fmt::format("seed {}, {:.1f} s, report in {}\n", report.settings.seed, report.seconds,
                         (report.settings.out / "index.html").string()));
  for (const std::string& line : closing_summary(report)) print_text(line + "\n");
  fmt::print("{}.\n",
             painted(verdict_of(report), report.exit_status() == 0 ? Status::passed : Status::failed));
  for (const std::string& note : verdict_notes(report)) print_text(note + "\n");
}

}  // namespace kernlaw
