#include "runner/report/markup.hpp"

#include <fmt/format.h>
#include <utf8.h>

#include "runner/files.hpp"

namespace kernlaw {

namespace {

/// The length of the character at the start of the text, or 0 if it is invalid, a control, or not one of
/// XML's.
std::size_t character_length(std::string_view text) {
  const char* end = text.data();
  if (utf8::find_invalid(end, end + std::min<std::size_t>(text.size(), 4)) == end) return 0;
  const char32_t code = utf8::unchecked::next(end);
  const bool is_control = (code < 0x20 && code != '\n' && code != '\t') || (code >= 0x7f && code < 0xa0);
  return is_control || code == 0xfffe || code == 0xffff ? 0 : end - text.data();
}

std::string with_entities(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : printable(text)) {
    result += special.find(letter) == std::string_view::npos ? std::string(1, letter)
                                                             : fmt::format("&#{};", static_cast<int>(letter));
  }
  return result;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    result += length > 0 ? std::string(text.substr(0, length))
                         : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string escaped(std::string_view text) { return with_entities(text, "<>&\"'"); }

std::string markdown_escaped(std::string_view text) { return with_entities(text, "<>&\\`*_[]|~!#$@\n"); }

std::string filter_bar(std::initializer_list<std::string_view> statuses) {
  std::string html =
      "<div class=filter><label>Filter <input id=text type=search></label><label>Status <select "
      "id=status><option value=\"\">any";
  for (const std::string_view status : statuses) html += fmt::format("<option>{}", status);
  return html + "</select></label><span id=shown class=soft aria-live=polite></span></div>\n";
}

std::string page(std::string_view title, std::string_view body) {
  return fmt::format(
      "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"generator\" "
      "content=\"kernlaw\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; "
      "script-src 'nonce-page'\">\n"
      "<title>{}</title><style>{}</style></head>\n<body>{}<script nonce=\"page\">{}</script></body></html>\n",
      escaped(title), runner_file("report/assets/style.css"), body, runner_file("report/assets/filter.js"));
}

}  // namespace kernlaw
