// Which laws a source document declares.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kernlaw {

/// The NAME of each `law NAME:` in the document, in order, without repeats. The document may be a copy saved
/// from a web page: HTML, UTF-16, with line numbers, or all on one line. On one line nothing shows where a
/// comment ends, so there a declaration counts unless it reads as prose.
std::vector<std::string> declared_laws(std::string_view document);

}  // namespace kernlaw
