// Text that stays text in HTML, XML and Markdown, and the shell that our pages share.
#pragma once

#include <string>

namespace kernlaw {

/// Valid UTF-8 with no control characters but newlines and tabs. Other bytes are spelt \xNN.
std::string printable(std::string_view text);
/// For the content and the attributes of HTML and XML.
std::string escaped(std::string_view text);
/// For running Markdown text and table cells, on one line.
std::string markdown_escaped(std::string_view text);

/// The controls of a page's filter.
std::string filter_bar(std::initializer_list<std::string_view> statuses);

/// A page that needs no other file. Elements of class "item" can be filtered by their text and data-status.
std::string page(std::string_view title, std::string_view body);

}  // namespace kernlaw
