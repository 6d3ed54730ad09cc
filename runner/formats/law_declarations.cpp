#include "runner/formats/law_declarations.hpp"

#include <utf8.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <optional>
#include <unordered_set>

namespace kernlaw {
namespace {

using Text = std::string_view;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_space(char c) { return c == ' ' || c == '\n'; }
bool is_word_part(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-'; }
bool is_name_part(char c) {
  return is_word_part(c) || c == '.' || c == '/' || c == '\'' || static_cast<unsigned char>(c) >= 0x80;
}

bool is_one_of(Text word, std::initializer_list<Text> words) {
  return std::ranges::any_of(words, [&](Text other) { return boost::iequals(word, other); });
}

bool take(Text& text, Text prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

template <class Predicate>
Text take_while(Text& text, Predicate predicate) {
  const Text taken = text.substr(0, std::find_if_not(text.begin(), text.end(), predicate) - text.begin());
  text.remove_prefix(taken.size());
  return taken;
}

template <class Predicate>
Text take_last_while(Text& text, Predicate predicate) {
  const Text taken = text.substr(text.rend() - std::find_if_not(text.rbegin(), text.rend(), predicate));
  text.remove_suffix(taken.size());
  return taken;
}

// From the bytes of a saved copy to plain UTF-8.

/// Every kind of space becomes ' ', every line ending '\n', and what is invisible nothing.
void append_plain(std::string& text, char32_t c) {
  if (c == 0 || c == 0xad || (c >= 0x200b && c <= 0x200f) || c == 0x2060 || c == 0xfeff) return;
  if (c == '\r' || c == '\f' || c == 0x85 || c == 0x2028 || c == 0x2029) c = '\n';
  if (c == '\t' || c == 0xa0 || (c >= 0x2000 && c <= 0x200a) || c == 0x202f || c == 0x3000) c = ' ';
  utf8::unchecked::append(c, std::back_inserter(text));
}

char32_t byte_at(Text bytes, std::size_t i) { return static_cast<unsigned char>(bytes[i]); }

/// A byte that starts no UTF-8 sequence is read as Latin-1.
char32_t take_utf8(Text& bytes) {
  const char* next = bytes.data();
  const bool is_valid = utf8::find_invalid(next, next + std::min<std::size_t>(bytes.size(), 4)) != next;
  const char32_t c = is_valid ? utf8::unchecked::next(next) : static_cast<unsigned char>(*next++);
  bytes.remove_prefix(next - bytes.data());
  return c;
}

std::string decoded(Text bytes) {
  // In UTF-16 the high byte of an ASCII character is zero, which shows the byte order with or without a mark.
  std::size_t zeros[2] = {};
  for (std::size_t i = 0; i < bytes.size(); ++i) zeros[i % 2] += bytes[i] == '\0' ? 1 : 0;
  const std::size_t high = zeros[1] > zeros[0] ? 1 : 0;
  const bool marked = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  std::string text;
  if (marked || zeros[high] - zeros[1 - high] > bytes.size() / 8) {
    for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
      append_plain(text, byte_at(bytes, i + high) << 8 | byte_at(bytes, i + 1 - high));
    }
  } else {
    while (!bytes.empty()) append_plain(text, take_utf8(bytes));
  }
  return text;
}

/// Takes a well-formed HTML tag and gives its name. The grammar is strict so that `a <b` in source code
/// cannot swallow the declarations before the next `>`.
std::optional<Text> take_tag(Text& text) {
  Text rest = text;
  if (!take(rest, "</") && !take(rest, "<")) return std::nullopt;
  const Text name = take_while(rest, is_word_part);
  if (name.empty() || !is_letter(name.front())) return std::nullopt;
  while (!take_while(rest, is_space).empty() && !take_while(rest, is_word_part).empty()) {
    if (!take(rest, "=")) continue;
    const Text quote = rest.substr(0, 1);
    if (take(rest, "\"") || take(rest, "'")) {
      take_while(rest, [&](char c) { return c != quote.front(); });
      take(rest, quote);
    } else {
      take_while(rest, [](char c) { return !is_space(c) && c != '>' && c != '<'; });
    }
  }
  if (!take(rest, ">") && !take(rest, "/>")) return std::nullopt;
  text = rest;
  return name;
}

std::optional<char32_t> entity_named(Text name) {
  if (take(name, "#")) {
    const int base = take(name, "x") || take(name, "X") ? 16 : 10;
    unsigned code = 0;
    const char* end = name.data() + name.size();
    if (name.empty() || std::from_chars(name.data(), end, code, base).ptr != end) return std::nullopt;
    return code <= 0x10ffff ? code : 0xfffd;
  }
  constexpr std::pair<Text, char32_t> names[] = {
      {"nbsp", ' '},     {"ensp", ' '},   {"emsp", ' '},   {"thinsp", ' '},   {"Tab", ' '},
      {"NewLine", '\n'}, {"colon", ':'},  {"lowbar", '_'}, {"UnderBar", '_'}, {"num", '#'},
      {"period", '.'},   {"lbrace", '{'}, {"lcub", '{'},   {"plus", '+'},     {"lt", '<'},
      {"gt", '>'},       {"amp", '&'},    {"quot", '"'},   {"apos", '\''},    {"shy", 0xad}};
  for (const auto& [known, code] : names) {
    if (name == known) return code;
  }
  return std::nullopt;
}

std::optional<char32_t> take_entity(Text& text) {
  Text rest = text;
  if (!take(rest, "&")) return std::nullopt;
  const auto code = entity_named(take_while(rest, [](char c) { return is_word_part(c) || c == '#'; }));
  if (!code || !take(rest, ";")) return std::nullopt;
  text = rest;
  return code;
}

std::string without_markup(Text text) {
  std::string plain;
  while (!text.empty()) {
    if (const auto tag = take_tag(text)) {
      if (is_one_of(*tag, {"br", "p", "div", "pre", "li", "tr", "td", "body", "textarea"})) plain += '\n';
    } else if (const auto code = take_entity(text)) {
      append_plain(plain, *code);
    } else if (!take(text, "<!-- -->")) {  // Some sites put this between pieces of text.
      plain += text.front();
      text.remove_prefix(1);
    }
  }
  return plain;
}

// From plain text to declarations.

/// A place where the text reads `law NAME:`.
struct Mention {
  /// The line up to `law`.
  Text before;
  Text name;
  /// The document after the colon.
  Text after;
};

/// Whether the text starts as a law's statement does, with `{` or `for x:`, perhaps after a line number.
bool starts_statement(Text text) {
  take_while(text, [](char c) { return is_space(c) || is_digit(c) || c == '|' || c == ':' || c == '.'; });
  if (take(text, "{")) return true;
  if (!take(text, "for ")) return false;
  take_while(text, [](char c) { return is_name_part(c) || c == '+' || c == '~'; });
  return take(text, ":");
}

/// Any one sign of prose can be chance, so it takes two.
bool reads_as_prose(Mention mention) {
  if (!std::all_of(mention.name.begin(), mention.name.end(), is_letter)) return false;
  take_last_while(mention.before, is_space);
  const bool after_article = is_one_of(
      take_last_while(mention.before, is_letter),
      {"the", "a", "this", "that", "each", "every", "one", "its", "our", "next", "first", "second"});
  const bool common_word =
      is_one_of(mention.name, {"says", "states", "is", "reads", "holds", "means", "below", "above", "here"});
  return after_article + common_word + !starts_statement(mention.after) >= 2;
}

bool is_declaration(const Mention& mention, bool in_comment, bool lines_were_joined) {
  Text before = mention.before;
  const Text joined_word = take_last_while(before, [](char c) { return is_letter(c) || c == '_'; });
  const bool statement_follows = starts_statement(mention.after);
  if (!joined_word.empty()) {
    if (is_one_of(joined_word, {"f", "c", "by", "out"}) || joined_word.ends_with('_')) {
      return lines_were_joined && statement_follows;
    }
    if (!lines_were_joined && !statement_follows) return false;
  }
  if (!in_comment) return true;
  if (reads_as_prose(mention)) return false;
  take_last_while(before, is_space);
  return lines_were_joined || (statement_follows && !before.ends_with('#'));
}

/// A `#` that is not the start of a line number such as `#12`.
std::size_t comment_start(Text line) {
  const bool numbered = line.size() > 1 && line[0] == '#' && is_digit(line[1]);
  return line.find('#', numbered ? 1 : 0);
}

}  // namespace

std::vector<std::string> declared_laws(std::string_view document) {
  constexpr std::size_t longest_written_line = 200;
  const std::string plain = without_markup(decoded(document));
  Text text = plain;
  take_while(text, is_space);
  take_last_while(text, is_space);

  std::vector<std::string> names;
  std::unordered_set<Text> seen;
  for (std::size_t start = 0; start < text.size();) {
    const Text line = text.substr(start, text.find('\n', start) - start);
    const bool lines_were_joined = line.size() == text.size() || line.size() > longest_written_line;
    const std::size_t comment = comment_start(line);
    for (std::size_t at = line.find("law"); at != Text::npos; at = line.find("law", at + 1)) {
      Text rest = text.substr(start + at + Text("law").size());
      if (take_while(rest, is_space).empty()) continue;
      const Text name = take_while(rest, is_name_part);
      take_while(rest, is_space);
      if (name.empty() || !take(rest, ":")) continue;
      const Mention mention{.before = line.substr(0, at), .name = name, .after = rest};
      if (is_declaration(mention, comment < at, lines_were_joined) && seen.insert(name).second) {
        names.emplace_back(name);
      }
    }
    start += line.size() + 1;
  }
  return names;
}

}  // namespace kernlaw
