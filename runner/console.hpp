// What a person sees of a run.
#pragma once

#include "runner/search.hpp"

namespace kernlaw {

/// A bar on a terminal, and a plain line now and then in a log. Both go to standard error.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void show(std::string_view phase, double done);

 private:
  bool on_terminal_;
  std::chrono::steady_clock::time_point last_;
};

/// The law in words, the input, what went wrong, and what explains it.
std::string describe(const Counterexample& example);
std::string replay_command(const Counterexample& example, const std::filesystem::path& file,
                           const SubjectOptions& options);

/// Prints text that may hold a subject's own output, with control characters made harmless.
void print_text(std::string_view text);
/// The word, in colour if standard output is a terminal and NO_COLOR is not set.
std::string painted(std::string_view word, Status status);

/// Each law's line, the failures, and the totals.
void print_findings(const Report& report);
void print_verdict(const Report& report);

}  // namespace kernlaw
