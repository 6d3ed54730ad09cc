#include <fmt/format.h>

#include "core/text.hpp"
#include "formulas/syntax/tree.hpp"

namespace kernlaw::formulas::syntax {
namespace {

template <class Item, class Print>
std::string with_commas(const std::vector<Item>& items, Print print_one) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Item& item : items) texts.push_back(print_one(item));
  return join(texts, ", ");
}

std::string indices_text(const std::vector<IndexName>& indices) {
  return with_commas(indices, [](const IndexName& index) {
    return index.name == index.axis ? index.name.text : index.name.text + " in " + index.axis.text;
  });
}

int own_binding(const Expression& expression) {
  if (expression.form == Expression::Form::infix) return binding_of(expression.head.text);
  return expression.form == Expression::Form::prefix && expression.head.text == "not" ? not_binding
                                                                                      : negation_binding;
}

std::string operand_text(const Expression& operand, int least_binding) {
  return own_binding(operand) < least_binding ? "(" + print(operand) + ")" : print(operand);
}

std::string declaration_text(const Declaration& declared) {
  std::string text = (declared.is_updated ? "updated " : "") + declared.name.text;
  if (declared.axes)
    text += "[" + with_commas(*declared.axes, [](const Text& axis) { return axis.text; }) + "]";
  if (declared.type) text += ": " + declared.type->text;
  if (declared.indexed_axis) {
    text += "(" + declared.indexed_axis->text;
    for (const Text& option : declared.options) text += ", " + option.text;
    text += ")";
  }
  if (declared.range)
    text += fmt::format(" in [{}, {}]", declared.range->first.text, declared.range->second.text);
  return declared.besides ? text + " or " + declared.besides->text : text;
}

std::string statement_text(const Statement& statement) {
  const std::string value = print(statement.value);
  if (statement.form == Statement::Form::require) return "require " + value;
  if (statement.form == Statement::Form::axis) return fmt::format("axis {} = {}", statement.name.text, value);
  if (statement.indices.empty()) return fmt::format("{} = {}", statement.name.text, value);
  return fmt::format("{}[{}] = {}", statement.name.text, indices_text(statement.indices), value);
}

}  // namespace

std::string print(const Expression& expression) {
  const std::string& head = expression.head.text;
  const std::vector<Expression>& operands = expression.operands;
  const auto listed = [&] {
    return with_commas(operands, [](const Expression& item) { return print(item); });
  };
  const int binding = own_binding(expression);
  switch (expression.form) {
    case Expression::Form::cell:
      return fmt::format("{}[{}]", head, listed());
    case Expression::Form::call:
      return fmt::format("{}({})", head, listed());
    case Expression::Form::reduction:
      return fmt::format("{}({}: {})", head, indices_text(expression.indices), listed());
    case Expression::Form::prefix:
      return (head == "-" ? "-" : "not ") + operand_text(operands[0], binding);
    case Expression::Form::infix:
      return fmt::format("{} {} {}",
                         operand_text(operands[0], binding + (binding == comparison_binding ? 1 : 0)), head,
                         operand_text(operands[1], binding + 1));
    default:
      return head;
  }
}

std::string print_heading(const Formula& formula) {
  const std::string call =
      fmt::format("{}({})", formula.name.text, with_commas(formula.parameters, declaration_text));
  return formula.results.empty() ? call : call + " -> " + with_commas(formula.results, declaration_text);
}

std::string print(const Formula& formula) {
  std::string text = "operation " + print_heading(formula) + ":\n";
  for (const Statement& statement : formula.statements) text += "    " + statement_text(statement) + "\n";
  return text;
}

}  // namespace kernlaw::formulas::syntax
