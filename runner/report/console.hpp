// What a person sees of a run.
#pragma once

#include <unistd.h>

#include "runner/search/search.hpp"

namespace kernlaw {

/// A bar on a terminal, and a plain line now and then in a log.
class ProgressDisplay {
 public:
  /// Under pytest it keeps the line that pytest has begun.
  explicit ProgressDisplay(int descriptor = STDERR_FILENO, bool is_under_pytest = false);
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void show(const ProgressNote& note);

 private:
  void write(std::string_view text) const;

  int descriptor_;
  bool is_under_pytest_;
  bool on_terminal_;
  bool has_shown_ = false;
  std::chrono::steady_clock::time_point last_;
  std::string_view phase_;
  std::chrono::steady_clock::time_point phase_start_;
  double done_at_start_ = 0;
};

/// Prints text that may hold a subject's own output, with control characters made harmless.
void print_text(std::string_view text);
/// The word, in colour if standard output is a terminal and NO_COLOR is not set.
std::string painted(std::string_view word, Status status);

/// Each law's line, the failures, and the totals.
void print_findings(const Report& report);
void print_verdict(const Report& report);

}  // namespace kernlaw
