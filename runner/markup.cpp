#include "runner/markup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace kernlaw {

std::string_view page_file(std::string_view path);

namespace {

/// The length of the character that the text begins with, or 0 if it cannot be shown as it is.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return (lead >= 0x20 && lead != 0x7f) || lead == '\n' || lead == '\t' ? 1 : 0;
  if (lead < 0xc0 || lead >= 0xf8) return 0;
  const std::size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char letter : text.substr(1, length - 1)) {
    const auto byte = static_cast<unsigned char>(letter);
    if ((byte & 0xc0U) != 0x80) return 0;
    code = code << 6U | (byte & 0x3fU);
  }
  constexpr std::array<char32_t, 3> least_code{0xa0, 0x800, 0x10000};
  const auto within = [&](char32_t low, char32_t high) { return code >= low && code <= high; };
  const bool is_character = !within(0xd800, 0xdfff) && !within(0xfdd0, 0xfdef) && (code & 0xfffeU) != 0xfffe;
  const bool moves_text = within(0x2028, 0x202e) || within(0x2066, 0x2069);
  return within(least_code.at(length - 2), 0x10ffff) && is_character && !moves_text ? length : 0;
}

/// CMake gives a digest in hex, and a Content-Security-Policy wants it in base 64.
std::string policy_source(std::string digest) {
  constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  digest += "00";
  std::string encoded;
  for (std::size_t at = 0; at < digest.size(); at += 3) {
    const unsigned long bits = std::stoul(digest.substr(at, 3), nullptr, 16);
    encoded += {letters[bits / 64], letters[bits % 64]};
  }
  encoded.back() = '=';
  return fmt::format("'sha256-{}'", encoded);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    result += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string escaped(std::string_view text) {
  constexpr std::string_view special = "&<>\"'";
  constexpr std::array<std::string_view, 5> entities{"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
  std::string result;
  for (const char letter : printable(text)) {
    const std::size_t at = special.find(letter);
    result += at == std::string_view::npos ? std::string_view(&letter, 1) : entities.at(at);
  }
  return result;
}

std::string code_span(std::string_view text) {
  std::string line = text.empty() ? " " : printable(text);
  std::replace(line.begin(), line.end(), '\n', ' ');
  std::string fence = "`";
  while (line.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", line);
}

std::string html_page(std::string_view title, std::string_view body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="kernlaw {}">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; base-uri 'none'; form-action 'none'; style-src {}; script-src {}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>{}</style>
</head>
<body>
<main>
{}</main>
<script>{}</script>
</body>
</html>
)",
                     KERNLAW_VERSION, policy_source(KERNLAW_STYLE_SHA256),
                     policy_source(KERNLAW_SCRIPT_SHA256), escaped(title), page_file("page/page.css"), body,
                     page_file("page/page.js"));
}

}  // namespace kernlaw
