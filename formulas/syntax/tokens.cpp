#include "formulas/syntax/tokens.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "kernlaw/call.hpp"

namespace kernlaw::formulas {
namespace {

constexpr std::array<std::string_view, 6> double_symbols{"->", "//", "<=", ">=", "==", "!="};
/// No longer symbol starts with one of the first kind.
constexpr std::string_view lone_symbols = "()[],:+%";
constexpr std::string_view single_symbols = "=-*/<>";

/// What people write out of habit, and what the language has for it.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> habits{
    {{"**", "pow(x, y) or square(x)"},
     {"^", "pow(x, y) or square(x)"},
     {"&", "'and'"},
     {"|", "'or'"},
     {"@", "sum(k: a[n, k] * b[k, m])"},
     {"\\", "brackets to go on with a statement on the next line"}}};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool starts_name(char letter) {
  return letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

std::size_t name_length(std::string_view rest) {
  return std::ranges::find_if(rest, [](char letter) { return !starts_name(letter) && !is_digit(letter); }) -
         rest.begin();
}

/// It takes in any letters that follow, so that "2x" is one bad number.
std::size_t number_length(std::string_view rest) {
  std::size_t length = 1;
  for (; length < rest.size(); ++length) {
    const char letter = rest[length];
    const bool signs_exponent = (letter == '-' || letter == '+') && (rest[length - 1] | 0x20) == 'e';
    if (!is_digit(letter) && !starts_name(letter) && letter != '.' && !signs_exponent) break;
  }
  return length;
}

Token token_at(const Source& source, std::size_t at) {
  const std::string_view rest = std::string_view(source.text).substr(at);
  if (starts_name(rest[0])) return {Token::Form::name, rest.substr(0, name_length(rest)), at};
  if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1])))
    return {Token::Form::number, rest.substr(0, number_length(rest)), at};
  if (std::ranges::find(lone_symbols, rest[0]) != lone_symbols.end())
    return {Token::Form::symbol, rest.substr(0, 1), at};
  for (const auto& [habit, ours] : habits) {
    if (rest.starts_with(habit)) source.fail(at, fmt::format("there is no '{}'; use {}", habit, ours));
  }
  if (std::ranges::count(double_symbols, rest.substr(0, 2)) > 0)
    return {Token::Form::symbol, rest.substr(0, 2), at};
  if (single_symbols.find(rest[0]) != std::string_view::npos)
    return {Token::Form::symbol, rest.substr(0, 1), at};
  if (rest[0] > ' ' && rest[0] <= '~') source.fail(at, fmt::format("'{}' has no meaning here", rest[0]));
  source.fail(at,
              "outside comments there may be only printable ASCII. This may be a typographic dash or space");
}

void match_bracket(const Source& source, const Token& token, std::vector<Token>& open) {
  if (token.text == "(" || token.text == "[") {
    if (open.size() == most_nesting) source.fail(token.at, "the nesting is past the limit of 64");
    open.push_back(token);
  } else if (token.text == ")" || token.text == "]") {
    const std::string_view opener = token.text == ")" ? "(" : "[";
    if (open.empty() || open.back().text != opener)
      source.fail(token.at, fmt::format("this '{}' closes no '{}'", token.text, opener));
    open.pop_back();
  }
}

}  // namespace

std::vector<Token> tokens_of(const Source& source) {
  const std::string& text = source.text;
  if (text.size() > most_source_bytes) throw InputError(source.name + " is past the limit of 64 MiB");
  if (text.find('\0') != std::string::npos)
    throw InputError(source.name + " holds zero bytes, as UTF-16 does; save it as UTF-8");
  std::vector<Token> tokens;
  tokens.reserve(std::min<std::size_t>(text.size() / 2, 1 << 12));
  std::vector<Token> open;
  const auto end_line = [&](std::size_t at) {
    if (open.empty() && !tokens.empty() && tokens.back().form != Token::Form::line_end)
      tokens.push_back({Token::Form::line_end, {}, at});
  };
  for (std::size_t at = text.starts_with("\xef\xbb\xbf") ? 3 : 0; at < text.size();) {
    if (text[at] == '#') {
      while (at < text.size() && text[at] != '\n' && text[at] != '\r') ++at;
    } else if (text[at] == '\n' || text[at] == '\r') {
      end_line(at++);
    } else if (text[at] == ' ' || text[at] == '\t') {
      ++at;
    } else {
      tokens.push_back(token_at(source, at));
      match_bracket(source, tokens.back(), open);
      at += tokens.back().text.size();
    }
  }
  if (!open.empty()) source.fail(open.back().at, fmt::format("this '{}' is never closed", open.back().text));
  end_line(text.size());
  tokens.push_back({Token::Form::file_end, {}, text.size()});
  return tokens;
}

}  // namespace kernlaw::formulas
