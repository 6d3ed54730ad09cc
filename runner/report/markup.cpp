#include "runner/report/markup.hpp"

#include <fmt/format.h>

#include <bit>

#include "runner/files.hpp"

namespace kernlaw {

namespace {

/// The length of the character at the start of the text, or 0 if there is none that XML allows there.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return (lead >= 0x20 && lead != 0x7f) || lead == '\n' || lead == '\t' ? 1 : 0;
  const std::size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6U | (text[i] & 0x3fU);
  }
  const char32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < least || code > 0x10ffff || is_surrogate || code == 0xfffe || code == 0xffff ? 0 : length;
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
