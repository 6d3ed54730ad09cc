// Runs the chosen laws on the chosen subjects, spread over the cores.
#pragma once

#include "runner/report/report.hpp"

namespace kernlaw {

struct ProgressNote {
  std::string_view phase;
  /// How much of the phase is done, from 0 to 1.
  double done = 0;
  /// The current unit of work, such as "bmm_cells [1, 523, 547, 577]".
  std::string item;
};
/// Called from time to time, by one thread at a time.
using Progress = std::function<void(const ProgressNote&)>;

/// Throws InputError if a glob matches no law, or if none is left.
std::vector<const Law*> chosen_laws(const Settings& settings);

/// A formula that neither the subject nor the user speaks of is left out of the report's laws.
bool is_reported(const Law& law, const SubjectRecord& subject, const Settings& settings);

/// Gets the report so far of an interrupted run whose threads are still busy, and must end the program.
using LastReport = std::function<void(const Report&)>;

/// The verdicts and the counterexamples do not depend on the number of jobs.
Report run_checks(const Settings& settings, const Progress& progress = {},
                  const LastReport& last_report = {});

}  // namespace kernlaw
