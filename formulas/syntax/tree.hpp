// A formula as it is written, before any name in it has a meaning.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "formulas/syntax/source.hpp"

namespace kernlaw::formulas::syntax {

/// A name, a number or an operator, and the byte at which it starts. Two with one text are equal.
struct Text {
  std::string text;
  std::size_t at = 0;

  bool operator==(const Text& other) const { return text == other.text; }
};

/// `n`, or `j in n`.
struct IndexName {
  Text name;
  Text axis;

  bool operator==(const IndexName&) const = default;
};

struct Expression {
  enum class Form : std::uint8_t { number, name, cell, call, reduction, prefix, infix };
  Form form = Form::number;
  Text head;
  std::vector<Expression> operands{};
  /// Of a reduction.
  std::vector<IndexName> indices{};

  bool operator==(const Expression&) const = default;
};

/// A parameter or a result. Its numbers have their signs in their texts.
struct Declaration {
  bool is_updated = false;
  Text name;
  /// Absent unless it is a tensor.
  std::optional<std::vector<Text>> axes;
  /// What follows the colon. Of an index structure such as `index(n, int32)`, also its axis and the other
  /// words.
  std::optional<Text> type;
  std::optional<Text> indexed_axis;
  std::vector<Text> options;
  std::optional<std::pair<Text, Text>> range;
  std::optional<Text> besides;

  bool operator==(const Declaration&) const = default;
};

struct Statement {
  enum class Form : std::uint8_t { assignment, axis, require };
  Form form = Form::assignment;
  Text name;
  std::vector<IndexName> indices;
  Expression value;

  bool operator==(const Statement&) const = default;
};

struct Formula {
  Text name;
  std::vector<Declaration> parameters;
  std::vector<Declaration> results;
  std::vector<Statement> statements;

  bool operator==(const Formula&) const = default;
};

/// How tightly an operator binds, from 1 for `or`. 0 if the text is no infix operator.
int binding_of(std::string_view infix);
inline constexpr int not_binding = 3;
inline constexpr int comparison_binding = 4;
inline constexpr int negation_binding = 7;

/// Every operation of the text, of which there is at least one. Throws InputError.
std::vector<Formula> parse(const Source& source);

/// Text that parses to an equal formula, with no comments and as few brackets as will do.
std::string print(const Formula& formula);
std::string print(const Expression& expression);
/// "softmax(x[rows, n] or -inf) -> out[rows, n]".
std::string print_heading(const Formula& formula);

}  // namespace kernlaw::formulas::syntax
