// The figures of index.html.
#pragma once

#include "runner/report/report.hpp"

namespace kernlaw {

/// A law's counterexample, with the cells around the one that is shown.
std::string failure_html(const Report& report, const LawResult& result);

/// Where a large tensor's wrong cells lie, as an inline SVG whose size does not grow with the tensor's.
std::string wrong_map_html(const Mismatch& mismatch);

/// The extents that a law reached on each axis and on each pair of axes, and the state of each size class.
/// Empty for a law that has no real sizes.
std::string size_picture(const LawResult& result);

}  // namespace kernlaw
