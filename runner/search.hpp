// Runs the chosen laws on the chosen subjects, spread over the cores.
#pragma once

#include "runner/report.hpp"

namespace kernlaw {

/// Called from time to time, by one thread at a time, with a phase and how much of it is done, from 0 to 1.
using Progress = std::function<void(std::string_view phase, double done)>;

/// Throws InputError if a glob matches no law, or if none is left.
std::vector<const Law*> chosen_laws(const Settings& settings);

/// The verdicts and the counterexamples do not depend on the number of jobs.
Report run_checks(const Settings& settings, const Progress& progress = {});

}  // namespace kernlaw
