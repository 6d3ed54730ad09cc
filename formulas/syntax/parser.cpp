#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/fixed_axes.hpp"
#include "core/text.hpp"
#include "formulas/syntax/tokens.hpp"
#include "formulas/syntax/tree.hpp"

namespace kernlaw::formulas::syntax {
namespace {

constexpr std::size_t most_statements = 1'000'000;
/// A chain such as a + b + c is as deep as it is long, and whatever reads it recurses.
constexpr std::size_t most_operators = 500;

bool is_keyword(std::string_view name) {
  return name == "and" || name == "or" || name == "not" || name == "in";
}

class Parser {
 public:
  explicit Parser(const Source& source) : source_(source), tokens_(tokens_of(source)) {}

  std::vector<Formula> formulas() {
    std::vector<Formula> all;
    do {
      all.push_back(formula());
    } while (next().form != Token::Form::file_end);
    return all;
  }

 private:
  const Token& next(std::size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }

  Text take() {
    const Token& token = tokens_[at_++];
    return {std::string(token.text), token.at};
  }

  bool accept(std::string_view text) {
    if (next().text != text) return false;
    ++at_;
    return true;
  }

  [[noreturn]] void expected(std::string_view what) const {
    std::string found = fmt::format("'{:.40}'", next().text);
    if (next().form == Token::Form::line_end) found = "the end of the line";
    if (next().form == Token::Form::file_end) found = "the end of the file";
    source_.fail(next().at, fmt::format("expected {}, and found {}", what, found));
  }

  void expect(std::string_view text) {
    if (!accept(text)) expected(fmt::format("'{}'", text));
  }

  void end_line() {
    if (next().form != Token::Form::line_end) expected("the end of the line");
    ++at_;
  }

  Text name(std::string_view what = "a name") {
    if (next().form != Token::Form::name || is_keyword(next().text)) expected(what);
    return take();
  }

  /// A name, or a whole number for an axis of that extent.
  Text axis() {
    if (next().form != Token::Form::number) return name("the name of an axis");
    const Index extent = fixed_extent(next().text);
    if (extent == 0 || extent > UINT32_MAX)
      source_.fail(next().at, "a fixed extent is a whole number from 1 to 2^32 - 1");
    return {std::to_string(extent), take().at};
  }

  /// The items up to `closer`, with commas between them.
  template <class Item>
  auto list(std::string_view closer, Item item) {
    std::vector<decltype(item())> items;
    if (next().text != closer) items.reserve(3);
    while (!accept(closer)) {
      items.push_back(item());
      if (!accept(",") && next().text != closer) expected(fmt::format("',' or '{}'", closer));
    }
    return items;
  }

  /// These words open a statement, unless they are the name that it assigns.
  bool opens_with(std::string_view keyword) const {
    return next().text == keyword && next(1).text != "[" && next(1).text != "=";
  }

  Formula formula() {
    if (!accept("operation")) expected("'operation'");
    Formula formula{name("the operation's name")};
    expect("(");
    formula.parameters = list(")", [&] { return declaration(); });
    if (accept("->")) formula.results = results();
    if (!accept(":")) expected(formula.results.empty() ? "'->' or ':'" : "':'");
    end_line();
    while (next().form != Token::Form::file_end && !opens_with("operation")) {
      if (formula.statements.size() == most_statements)
        source_.fail(next().at, "the operation is past the limit of 1,000,000 statements");
      formula.statements.push_back(statement());
    }
    return formula;
  }

  std::vector<Declaration> results() {
    if (accept("(")) return list(")", [&] { return declaration(); });
    std::vector<Declaration> all{declaration()};
    while (accept(",")) all.push_back(declaration());
    return all;
  }

  Declaration declaration() {
    Declaration declared;
    declared.is_updated = next(1).form == Token::Form::name && !is_keyword(next(1).text) && accept("updated");
    declared.name = name();
    if (accept("[")) declared.axes = list("]", [&] { return axis(); });
    // The colon after the last result ends the heading.
    if (next(1).form == Token::Form::name && accept(":")) {
      declared.type = name();
      const std::string& type = declared.type->text;
      if (type == "index" || type == "offsets" || type == "lengths") {
        expect("(");
        declared.indexed_axis = axis();
        while (accept(",")) declared.options.push_back(name("an integer type, or 'distinct'"));
        expect(")");
      }
    }
    if (accept("in")) {
      expect("[");
      const Text least = signed_number();
      expect(",");
      declared.range = {least, signed_number()};
      expect("]");
    }
    if (accept("or")) declared.besides = signed_number();
    return declared;
  }

  Text number() {
    const std::string_view text = next().text;
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (end != text.data() + text.size()) source_.fail(next().at, fmt::format("'{:.40}' is no number", text));
    if (error != std::errc{} || value > 0x1.ffffffp127)
      source_.fail(next().at, fmt::format("{:.40} is outside the range of float32", text));
    return take();
  }

  Text signed_number() {
    const std::size_t at = next().at;
    const std::string sign = accept("-") ? "-" : "";
    if (next().text == "inf" || next().text == "nan") return {sign + take().text, at};
    if (next().form != Token::Form::number) expected("a number");
    return {sign + number().text, at};
  }

  IndexName index_name() {
    if (next().form == Token::Form::number)
      source_.fail(next().at, fmt::format("an index needs a name, as in i in {:.40}", next().text));
    const Text own = name("the name of an axis");
    return {own, accept("in") ? axis() : own};
  }

  Statement statement() {
    Statement statement;
    operators_ = 0;
    if (opens_with("require")) {
      statement.form = Statement::Form::require;
      statement.name = take();
    } else {
      if (opens_with("axis") && accept("axis")) statement.form = Statement::Form::axis;
      statement.name = name("a statement");
      if (next().form == Token::Form::name) {
        source_.fail(statement.name.at,
                     unknown_name("statement", statement.name.text, {"axis", "require", "operation"}));
      }
      if (statement.form == Statement::Form::assignment && accept("["))
        statement.indices = list("]", [&] { return index_name(); });
      expect("=");
    }
    statement.value = expression();
    end_line();
    return statement;
  }

  Text take_operator() {
    if (++operators_ > most_operators)
      source_.fail(next().at, "the statement is past the limit of 500 operators");
    return take();
  }

  Expression expression(int least_binding = 1) {
    Expression left = operand(least_binding);
    for (int binding = 0; (binding = binding_of(next().text)) >= least_binding;) {
      Expression joined{Expression::Form::infix, take_operator()};
      joined.operands.reserve(2);
      joined.operands.push_back(std::move(left));
      joined.operands.push_back(expression(binding + 1));
      if (binding == comparison_binding && binding_of(next().text) == comparison_binding)
        source_.fail(next().at, "comparisons do not chain; join them with 'and'");
      left = std::move(joined);
    }
    return left;
  }

  Expression operand(int least_binding) {
    if (next().text == "-" || (next().text == "not" && least_binding <= not_binding)) {
      Expression prefixed{Expression::Form::prefix, take_operator()};
      prefixed.operands.push_back(expression(prefixed.head.text == "-" ? negation_binding : not_binding));
      return prefixed;
    }
    if (next().form == Token::Form::number) return {Expression::Form::number, number()};
    if (accept("(")) {
      Expression inner = expression();
      expect(")");
      return inner;
    }
    const Text head = name("a value");
    if (accept("[")) return {Expression::Form::cell, head, list("]", [&] { return expression(); })};
    if (!accept("(")) return {Expression::Form::name, head};
    if (!indices_follow()) return {Expression::Form::call, head, list(")", [&] { return expression(); })};
    Expression reduction{Expression::Form::reduction, head, {}, list(":", [&] { return index_name(); })};
    reduction.operands.push_back(expression());
    expect(")");
    return reduction;
  }

  bool indices_follow() const {
    std::size_t ahead = 0;
    while (next(ahead).form == Token::Form::name || next(ahead).form == Token::Form::number ||
           next(ahead).text == ",")
      ++ahead;
    return ahead > 0 && next(ahead).text == ":";
  }

  const Source& source_;
  const std::vector<Token> tokens_;
  std::size_t at_ = 0;
  std::size_t operators_ = 0;
};

}  // namespace

int binding_of(std::string_view infix) {
  if (infix == "or") return 1;
  if (infix == "and") return 2;
  if (infix == "<" || infix == "<=" || infix == ">" || infix == ">=" || infix == "==" || infix == "!=")
    return comparison_binding;
  if (infix == "+" || infix == "-") return 5;
  return infix == "*" || infix == "/" || infix == "//" || infix == "%" ? 6 : 0;
}

std::vector<Formula> parse(const Source& source) { return Parser(source).formulas(); }

}  // namespace kernlaw::formulas::syntax
