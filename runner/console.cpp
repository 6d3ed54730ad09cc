#include "runner/console.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "core/text.hpp"
#include "runner/files.hpp"

namespace kernlaw {
namespace {

std::string indented(std::string_view text, std::string_view indent) {
  std::string result;
  for (const char letter : text) {
    result += letter;
    if (letter == '\n') result += indent;
  }
  return result;
}

std::string remarks(const LawResult& result) {
  std::string text;
  if (result.tally.failures > 0) text += fmt::format(", {} failed", result.tally.failures);
  if (result.tally.declined > 0) text += fmt::format(", {} declined", result.tally.declined);
  if (result.tally.left_out > 0) text += fmt::format(", {} outside its limits", result.tally.left_out);
  if (result.stored > 0)
    text += result.stored_failures > 0 ? ", and its stored case fails" : ", and its stored case passes";
  for (const KnownFailure& known : result.known) {
    if (known.state == KnownFailure::State::still_fails)
      text += fmt::format(", {} absorbed by {}", known.absorbed, known.file);
  }
  if (!result.exhausted.empty()) text += "; exhaustive for " + result.exhausted;
  if (result.status() == Status::vacuous)
    return text + "; never reached: " + join(class_names(*result.law, result.uncovered()), ", ");
  const int uncovered =
      result.status() == Status::passed && !result.partial ? std::popcount(result.uncovered()) : 0;
  return uncovered == 0
             ? text
             : text + fmt::format(", {} {} uncovered", uncovered, uncovered == 1 ? "class" : "classes");
}

void print_laws(const Report& report) {
  for (const LawResult& result : report.laws) {
    const Status status = result.status();
    if (status == Status::not_offered) continue;
    fmt::print("{}", painted(fmt::format("{:8}", name_of(status)), status));
    print_text(fmt::format(" {:36} {}{} cases{}\n", result.law->name,
                           report.subjects.size() > 1 ? fmt::format("{:7}", result.subject) : "",
                           fmt::format("{:6}", result.tally.cases), remarks(result)));
  }
}

void print_failures(const Report& report) {
  for (const bool explained : {false, true}) {
    for (const LawResult& result : report.laws) {
      const std::optional<Counterexample>& example = result.counterexample;
      if (!example || (example->explained_by != freedom::none) != explained) continue;
      fmt::print("\n{} ", painted(result.repeats ? "FAILED" : "FLAKY", Status::failed));
      print_text(describe(*example));
      if (!result.repeats)
        fmt::print("  It did not fail again in a fresh process, so this is the case as it was first seen.\n");
      print_text(
          fmt::format("  replay:  {}\n", replay_command(*example, report.settings.out / result.case_file(),
                                                        report.settings.subject_options)));
    }
  }
}

void print_totals(const Report& report) {
  for (const SubjectRecord& subject : report.subjects) {
    std::map<Status, int> counts;
    Index cases = 0;
    for (const LawResult& result : report.laws) {
      if (result.subject != subject.name) continue;
      ++counts[result.status()];
      cases += result.tally.cases;
    }
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [status, count] : counts) parts.push_back(fmt::format("{} {}", count, name_of(status)));
    print_text(fmt::format("{}: {}, in {} cases\n", subject.name, join(parts, ", "), cases));
  }
}

}  // namespace

ProgressDisplay::ProgressDisplay()
    : on_terminal_(isatty(STDERR_FILENO) != 0), last_(std::chrono::steady_clock::now()) {}

ProgressDisplay::~ProgressDisplay() {
  if (on_terminal_) std::fputs("\r\033[K", stderr);
}

void ProgressDisplay::show(std::string_view phase, double done) {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_ < std::chrono::milliseconds(on_terminal_ ? 100 : 3000)) return;
  last_ = now;
  const int percent = static_cast<int>(done * 100);
  const std::string line =
      on_terminal_ ? fmt::format("\r\033[K{} [{:33}] {}%", phase, std::string(percent / 3, '#'), percent)
                   : fmt::format("{}: {}%\n", phase, percent);
  std::fputs(line.c_str(), stderr);
}

std::string describe(const Counterexample& example) {
  const Failure& failure = example.failure;
  std::string text = fmt::format("{} on {}: {}\n", example.law->name, example.subject, name_of(failure.kind));
  const auto add = [&](std::string_view label, std::string_view content) {
    text += fmt::format("  {:8} {}\n", label, indented(content, "           "));
  };
  add("law:", example.law->says);
  if (example.before.size() > 2)
    add("before:", fmt::format("{} earlier calls, which the case file lists", example.before.size()));
  for (std::size_t i = 0; example.before.size() <= 2 && i < example.before.size(); ++i)
    add("before:", show(example.before[i]));
  // An inner definition's input means less to a kernel's author than the call that was made from it.
  const bool differs = failure.call && *failure.call != example.input;
  if (!differs || !example.input.operation->inner || failure.call->operation->inner)
    add("input:", show(example.input));
  if (differs) add("call:", show(*failure.call));
  add("wrong:", failure.message);
  if (failure.mismatch) {
    const Mismatch& mismatch = *failure.mismatch;
    const Index first = mismatch.wrong.front();
    if (failure.kind == FailureKind::changed_input) {
      add("",
          fmt::format("{}{} was {}, and is now {}", mismatch.tensor,
                      show(coordinates(first, mismatch.actual.shape)),
                      show_word(mismatch.expected.cells[first]), show_word(mismatch.actual.cells[first])));
    }
    if (!mismatch.permitted.empty()) add("", mismatch.permitted);
  }
  add("cause:", example.explained_by == freedom::none
                    ? "no freedom explains it"
                    : "explained by " + join(names_of(example.explained_by), " and "));
  return text;
}

std::string replay_command(const Counterexample& example, const std::filesystem::path& file,
                           const SubjectOptions& options) {
  std::string command =
      fmt::format("kernlaw replay {} --subject {}", shell_word(file.string()), shell_word(example.subject));
  if (example.allowed != freedom::none) command += " --allow " + join(names_of(example.allowed), ",");
  return options.python.empty() ? command : command + " --python " + shell_word(options.python);
}

void print_text(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_control =
        (static_cast<unsigned char>(letter) < 0x20 && letter != '\n' && letter != '\t') || letter == 0x7f;
    safe += is_control ? fmt::format("\\x{:02x}", static_cast<int>(letter)) : std::string(1, letter);
  }
  std::fwrite(safe.data(), 1, safe.size(), stdout);
}

std::string painted(std::string_view word, Status status) {
  const char* no_color = std::getenv("NO_COLOR");
  if (isatty(STDOUT_FILENO) == 0 || (no_color != nullptr && *no_color != 0)) return std::string(word);
  const bool is_neutral =
      status == Status::known || status == Status::declined || status == Status::not_offered;
  return fmt::format("\033[{}m{}\033[0m", status == Status::passed ? 32 : is_neutral ? 33 : 31, word);
}

void print_findings(const Report& report) {
  print_laws(report);
  print_failures(report);
  fmt::print("\n");
  for (const LawResult& result : report.laws) {
    for (const KnownFailure& known : result.known) {
      if (known.state == KnownFailure::State::still_fails) continue;
      const bool passes = known.state == KnownFailure::State::now_passes;
      if (!passes && result.counterexample) continue;
      print_text(fmt::format("The known failure {} {} on {}.\n", known.file,
                             passes ? "now passes" : "could not be checked", result.subject));
    }
  }
  print_totals(report);
}

void print_verdict(const Report& report) {
  print_text(fmt::format("seed {}, {:.1f} s, report in {}\n", report.settings.seed, report.seconds,
                         report.settings.out.string()));
  for (const std::string& operation : report.unchecked_requirements())
    fmt::print("{} is required, but no law checked it.\n", operation);
  const int status = report.exit_status();
  if (report.incomplete)
    fmt::print("{}\n", painted("Interrupted, so the report is incomplete.", Status::failed));
  if (report.incomplete && status != 1) return;
  if (const std::optional<Shard> shard = report.settings.shard; shard && status == 0) {
    fmt::print("No failure in shard {}/{}. kernlaw merge gives the verdict.\n", shard->index, shard->count);
    return;
  }
  fmt::print("{}\n", status == 0 ? painted("Conforms.", Status::passed)
                                 : painted(status == 1 ? "Does not conform." : "No law was checked.",
                                           Status::failed));
  if (const std::optional<Freedoms> passing = report.passing_freedoms()) {
    fmt::print("Every failure is explained. It would pass with --allow {}\n", join(names_of(*passing), ","));
  }
}

}  // namespace kernlaw
