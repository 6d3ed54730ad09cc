#pragma once

#include "runner/report.hpp"

namespace kernlaw {

/// One term of a <dl>, with its HTML. Empty if that is.
std::string html_term(std::string_view term, std::string_view html);

/// A law's counterexample for the page: what went wrong, how to replay it, and its tensors as grids.
std::string failure_html(const Report& report, const LawResult& result);

}  // namespace kernlaw
