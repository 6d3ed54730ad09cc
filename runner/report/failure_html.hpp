#pragma once

#include "runner/report/report.hpp"

namespace kernlaw {

/// A law's counterexample as the page shows it.
std::string failure_html(const Report& report, const LawResult& result);

}  // namespace kernlaw
