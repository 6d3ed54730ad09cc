#include "formulas/syntax/source.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernlaw/call.hpp"

namespace kernlaw::formulas {
namespace {

/// One printable letter for each character, so that a caret can point at one.
std::string one_letter_each(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::string letters;
  for (const char byte : text) {
    const bool continues_a_character = (byte & 0xc0) == 0x80;
    if (byte == '\t') {
      letters += ' ';
    } else if (!continues_a_character) {
      letters += byte >= ' ' && byte <= '~' ? byte : '?';
    }
  }
  return letters;
}

}  // namespace

void Source::fail(std::size_t at, std::string_view message) const {
  constexpr std::size_t most_to_a_side = 100;
  std::size_t line = 1;
  std::size_t start = 0;
  for (std::size_t i = 0; i < at; ++i) {
    if (text[i] != '\n' && (text[i] != '\r' || text[i + 1] == '\n')) continue;
    ++line;
    start = i + 1;
  }
  const std::string_view whole = text;
  std::string before = one_letter_each(whole.substr(start, at - start));
  const std::string after = one_letter_each(whole.substr(at, whole.find_first_of("\r\n", at) - at));
  const std::size_t column = before.size() + 1;
  if (before.size() > most_to_a_side) before = "..." + before.substr(before.size() - most_to_a_side);
  throw InputError(fmt::format("{}:{}:{}: {}\n  {}{}\n  {}^", name, line, column, message, before,
                               after.substr(0, most_to_a_side), std::string(before.size(), ' ')));
}

}  // namespace kernlaw::formulas
