// The shell of every page that kernlaw writes, and what keeps a user's text from becoming markup.
#pragma once

#include <string>
#include <string_view>

namespace kernlaw {

/// Valid UTF-8 that XML allows. Control characters other than tab and newline, those that reorder text, and
/// bytes that are not UTF-8 are spelt out as \xNN.
std::string printable(std::string_view text);
/// For the content or a quoted attribute of an HTML or XML element.
std::string escaped(std::string_view text);
/// A Markdown code span, on one line. Not for tables, where a pipe would end the cell.
std::string code_span(std::string_view text);

/// A whole page round `body`, which is HTML, with page/page.css and page/page.js in it. Its policy allows no
/// request and no other script or style, so no `style` attribute either.
std::string html_page(std::string_view title, std::string_view body);

}  // namespace kernlaw
