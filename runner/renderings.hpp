// A report as a page, as JUnit XML and as Markdown. Each has the word "kernlaw" in its first 200 bytes.
#pragma once

#include "runner/report.hpp"

namespace kernlaw {

std::string html_report(const Report& report);
/// It holds a failure or an error whenever the exit status is not 0.
std::string junit_report(const Report& report);
std::string markdown_summary(const Report& report);

/// Where the wrong cells lie, such as "the last 3 of each row". Empty if there is only one.
std::string where_wrong(const Mismatch& mismatch);

}  // namespace kernlaw
