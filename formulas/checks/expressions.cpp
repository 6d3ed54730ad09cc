#include "formulas/checks/expressions.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "core/text.hpp"
#include "formulas/checks/parameters.hpp"

namespace kernlaw::formulas {
namespace {

using syntax::Expression;
using syntax::Text;

struct Function {
  std::string_view name;
  Step step;
  std::size_t operands;
};

constexpr std::array<Function, 17> functions{{{"exp", Step::exp, 1},
                                              {"log", Step::log, 1},
                                              {"sqrt", Step::sqrt, 1},
                                              {"rsqrt", Step::rsqrt, 1},
                                              {"tanh", Step::tanh, 1},
                                              {"erf", Step::erf, 1},
                                              {"sin", Step::sin, 1},
                                              {"cos", Step::cos, 1},
                                              {"pow", Step::pow, 2},
                                              {"square", Step::square, 1},
                                              {"abs", Step::abs, 1},
                                              {"maximum", Step::maximum, 2},
                                              {"minimum", Step::minimum, 2},
                                              {"cast", Step::cast, 1},
                                              {"within", Step::within, 3},
                                              {"where", Step::where, 3},
                                              {"size", Step::extent, 1}}};
constexpr std::array<Function, 4> reductions{
    {{"sum", Step::sum, 1}, {"mean", Step::mean, 1}, {"max", Step::max, 1}, {"min", Step::min, 1}}};

template <class... Operands>
Node node_of(Step step, Sort sort, std::size_t at, Operands... operands) {
  Node node{step, sort, at};
  node.uses = (operands.uses | ... | Indices{0});
  (node.operands.push_back(std::move(operands)), ...);
  return node;
}

Node constant(Step step, Sort sort, std::size_t at, double number) { return {step, sort, at, {}, 0, number}; }
Node truth(bool holds, std::size_t at) { return constant(Step::truth, Sort::condition, at, holds ? 1 : 0); }
Node as_value(Step step, Node operand) {
  const std::size_t at = operand.at;
  return node_of(step, Sort::value, at, std::move(operand));
}
Node negated(Node value) { return as_value(Step::negate, std::move(value)); }
Node opposite(Node condition) {
  const std::size_t at = condition.at;
  return node_of(Step::where, Sort::condition, at, std::move(condition), truth(false, at), truth(true, at));
}

bool can_take_start(const Node& node) { return node.step == Step::sum && node.operands.size() == 1; }
Node starting_from(Node sum, Node start) {
  sum.uses |= start.uses;
  sum.operands.push_back(std::move(start));
  return sum;
}

/// where(c, a * b, 0) becomes where(c, a, 0) * where(c, b, 0), so that a masked product is still a product.
Node with_product_outermost(Node term) {
  const auto is_zero_literal = [](const Node& node) {
    return node.step == Step::literal && node.number == 0;
  };
  for (const std::size_t live : {1, 2}) {
    if (term.step != Step::where || term.operands[live].step != Step::multiply) continue;
    // Copying a condition that has a sum of its own could double the program at each level.
    bool is_plain = is_zero_literal(term.operands[3 - live]);
    for_each_node(term.operands[0], [&](const Node& node) { is_plain = is_plain && !node.is_reduction(); });
    if (!is_plain) continue;
    Node product = std::move(term.operands[live]);
    for (Node& factor : product.operands) {
      Node masked = term;
      masked.uses = term.operands[0].uses | factor.uses;
      masked.operands[live] = std::move(factor);
      factor = std::move(masked);
    }
    product.uses = term.uses;
    return product;
  }
  return term;
}

class ExpressionChecker {
 public:
  /// With no definition, it is a rule about sizes.
  ExpressionChecker(Program& program, const syntax::Statement& statement, Definition* definition)
      : program_(program), statement_(statement), definition_(definition) {}

  /// Brings the indices into scope.
  Indices bind(const std::vector<syntax::IndexName>& indices) {
    Indices bound = 0;
    for (const syntax::IndexName& index : indices) {
      const std::size_t place = definition_->index_axes.size();
      if (place == most_indices) fail(index.name, "the statement has more indices than the limit of 32");
      if (std::ranges::count(indices, index.name, &syntax::IndexName::name) > 1)
        fail(index.name,
             fmt::format("{0} is here twice; a second index over it is written j in {0}", index.name.text));
      definition_->index_axes.push_back(known_axis(program_, index.axis));
      scope_.emplace_back(index.name.text, place);
      bound |= Indices{1} << place;
    }
    return bound;
  }

  Node as(Sort sort, const Expression& expression) { return as(sort, any(expression)); }

 private:
  [[noreturn]] void fail(const Text& where, std::string_view message) const {
    program_.source->fail(where.at, message);
  }

  Node as(Sort sort, Node node) const {
    if (node.sort == sort) return node;
    if (sort == Sort::value && node.step == Step::whole)
      return constant(Step::literal, sort, node.at, node.number);
    if (sort == Sort::value && node.sort == Sort::position) return as_value(Step::converted, std::move(node));
    constexpr std::array<std::string_view, 3> wanted{
        "expected a number; where(condition, 1, 0) makes one of a condition",
        "expected a whole number, made of indices, sizes and integers with + - * // %",
        "expected a condition, such as a comparison or a flag"};
    program_.source->fail(node.at, wanted[static_cast<std::size_t>(sort)]);
  }

  Node any(const Expression& expression) {
    using Form = Expression::Form;
    const Text& head = expression.head;
    if (expression.form == Form::number) return number(head);
    if (expression.form == Form::prefix) return prefixed(expression);
    if (expression.form == Form::infix)
      return joined(head, any(expression.operands[0]), any(expression.operands[1]));
    if (expression.form == Form::call && head.text == "size") return size(expression);
    if (definition_ == nullptr && expression.form != Form::name)
      fail(head, "only axes, integers and whole numbers can be used here");
    if (expression.form == Form::call) return called(expression);
    if (expression.form == Form::reduction) return reduced(expression);
    if (expression.form == Form::cell) return cell(expression);
    return definition_ == nullptr ? size_named(head) : named(expression);
  }

  static Node number(const Text& text) {
    const double value = number_in(text);
    const bool is_whole = text.text.find_first_not_of("0123456789") == std::string::npos && value < 0x1p53;
    return is_whole ? constant(Step::whole, Sort::position, text.at, value)
                    : constant(Step::literal, Sort::value, text.at, value);
  }

  Node prefixed(const Expression& expression) {
    if (expression.head.text == "not") return opposite(as(Sort::condition, expression.operands[0]));
    Node operand = any(expression.operands[0]);
    const std::size_t at = expression.head.at;
    if (operand.step == Step::whole || operand.step == Step::literal)
      return constant(operand.step, operand.sort, at, 0 - operand.number);
    if (operand.sort != Sort::position) return negated(as(Sort::value, std::move(operand)));
    return node_of(Step::minus, Sort::position, at, constant(Step::whole, Sort::position, at, 0),
                   std::move(operand));
  }

  Node joined(const Text& infix, Node a, Node b) const {
    const std::string& text = infix.text;
    if (text == "and" || text == "or") {
      a = as(Sort::condition, std::move(a));
      b = as(Sort::condition, std::move(b));
      if (text == "or")
        return node_of(Step::where, Sort::condition, infix.at, std::move(a), truth(true, infix.at),
                       std::move(b));
      return node_of(Step::where, Sort::condition, infix.at, std::move(a), std::move(b),
                     truth(false, infix.at));
    }
    const bool are_whole = a.sort == Sort::position && b.sort == Sort::position && text != "/";
    const Sort sort =
        are_whole || text == "//" || text == "%" || definition_ == nullptr ? Sort::position : Sort::value;
    if (definition_ == nullptr && text == "/") fail(infix, "extents are whole numbers, so divide with //");
    a = as(sort, std::move(a));
    b = as(sort, std::move(b));
    if (syntax::binding_of(text) == syntax::comparison_binding)
      return compared(infix, std::move(a), std::move(b));
    if (sort == Sort::value) return arithmetic(infix, std::move(a), std::move(b));
    static const std::map<std::string, Step> steps{{"+", Step::plus},
                                                   {"-", Step::minus},
                                                   {"*", Step::times},
                                                   {"//", Step::quotient},
                                                   {"%", Step::remainder}};
    return node_of(steps.at(text), sort, infix.at, std::move(a), std::move(b));
  }

  static Node compared(const Text& infix, Node a, Node b) {
    const std::string& text = infix.text;
    if (text[0] == '>') std::swap(a, b);
    Step step = text.size() == 1 ? Step::less : Step::less_or_equal;
    if (text == "==" || text == "!=") step = Step::equal;
    Node comparison = node_of(step, Sort::condition, infix.at, std::move(a), std::move(b));
    return text == "!=" ? opposite(std::move(comparison)) : comparison;
  }

  static Node arithmetic(const Text& infix, Node a, Node b) {
    const std::string& text = infix.text;
    if (text == "+" && can_take_start(b)) return starting_from(std::move(b), std::move(a));
    if (text == "+" && can_take_start(a)) return starting_from(std::move(a), std::move(b));
    if (text == "-" && can_take_start(b)) return negated(starting_from(std::move(b), negated(std::move(a))));
    if (text == "-" && can_take_start(a)) return starting_from(std::move(a), negated(std::move(b)));
    static const std::map<std::string, Step> steps{
        {"+", Step::add}, {"-", Step::subtract}, {"*", Step::multiply}, {"/", Step::divide}};
    return node_of(steps.at(text), Sort::value, infix.at, std::move(a), std::move(b));
  }

  Node size(const Expression& call) const {
    if (call.operands.size() != 1 || call.operands[0].form != Expression::Form::name)
      fail(call.head, "size takes the name of an axis");
    return {Step::extent, Sort::position, call.head.at, {}, known_axis(program_, call.operands[0].head)};
  }

  [[noreturn]] void fail_unknown_function(const Expression& call) const {
    const std::string& name = call.head.text;
    if (std::ranges::count(functions, name, &Function::name) > 0) fail(call.head, name + " takes no index");
    if (std::ranges::count(reductions, name, &Function::name) > 0) {
      const std::string of_two =
          name == "max" || name == "min" ? fmt::format("; for two values use {}imum", name) : "";
      fail(call.head,
           fmt::format("{0} needs the axes that it runs over, as in {0}(n: x[rows, n]){1}", name, of_two));
    }
    static const std::map<std::string, std::string_view> spelt_out{
        {"sign", "where(x > 0, 1, where(x < 0, -1, 0))"},
        {"relu", "maximum(x, 0)"},
        {"clamp", "minimum(maximum(x, low), high)"},
        {"sigmoid", "1 / (1 + exp(-x))"},
        {"silu", "x / (1 + exp(-x))"}};
    if (spelt_out.contains(name))
      fail(call.head, fmt::format("there is no function '{}'; write {}", name, spelt_out.at(name)));
    std::vector<std::string> names;
    for (const Function& function : functions) names.emplace_back(function.name);
    for (const Function& function : reductions) names.emplace_back(function.name);
    fail(call.head, unknown_name("function", name, names));
  }

  Node called(const Expression& call) {
    const auto* function = std::ranges::find(functions, call.head.text, &Function::name);
    if (function == functions.end()) fail_unknown_function(call);
    if (call.operands.size() != function->operands)
      fail(call.head,
           fmt::format("{} takes {}", function->name, counted(function->operands, "argument", "arguments")));
    Node node{function->step, Sort::value, call.head.at};
    for (const Expression& operand : call.operands) {
      const bool is_condition = function->step == Step::where && node.operands.empty();
      node.operands.push_back(as(is_condition ? Sort::condition : Sort::value, operand));
      node.uses |= node.operands.back().uses;
    }
    return node;
  }

  Node reduced(const Expression& reduction) {
    const auto* function = std::ranges::find(reductions, reduction.head.text, &Function::name);
    if (function == reductions.end()) fail_unknown_function(reduction);
    const std::size_t outer = scope_.size();
    const Indices bound = bind(reduction.indices);
    Node term = as(Sort::value, reduction.operands[0]);
    scope_.resize(outer);
    if (function->step == Step::sum || function->step == Step::mean)
      term = with_product_outermost(std::move(term));
    Node node = node_of(function->step, Sort::value, reduction.head.at, std::move(term));
    node.reduced = bound;
    node.uses &= ~bound;
    return node;
  }

  std::optional<std::size_t> parameter_named(const Text& name) const {
    const auto found = std::ranges::find(program_.parameters, name.text, &Operand::name);
    if (found == program_.parameters.end()) return std::nullopt;
    return found - program_.parameters.begin();
  }

  std::optional<Node> number_parameter(const Text& name) const {
    const std::optional<std::size_t> place = parameter_named(name);
    if (!place || program_.parameters[*place].is_tensor()) return std::nullopt;
    const Kind kind = program_.parameters[*place].kind;
    if (kind == Kind::scalar) return Node{Step::scalar, Sort::value, name.at, {}, *place};
    if (kind == Kind::flag) return Node{Step::flag, Sort::condition, name.at, {}, *place};
    return Node{Step::integer, Sort::position, name.at, {}, *place};
  }

  Node size_named(const Text& name) const {
    if (std::optional<Node> parameter = number_parameter(name)) return std::move(*parameter);
    const bool may_be_new = statement_.form == syntax::Statement::Form::axis;
    return {Step::extent,
            Sort::position,
            name.at,
            {},
            may_be_new ? axis_named(program_, name) : known_axis(program_, name)};
  }

  Node named(const Expression& expression) {
    const Text& name = expression.head;
    for (auto index = scope_.rbegin(); index != scope_.rend(); ++index) {
      if (index->first == name.text)
        return {.step = Step::index,
                .sort = Sort::position,
                .at = name.at,
                .which = index->second,
                .uses = Indices{1} << index->second};
    }
    if (std::optional<Node> parameter = number_parameter(name)) return std::move(*parameter);
    if (name.text == "pi") return constant(Step::literal, Sort::value, name.at, std::numbers::pi);
    if (name.text == "inf") return constant(Step::literal, Sort::value, name.at, HUGE_VAL);
    if (std::ranges::count(program_.axes, name.text) > 0) {
      fail(name,
           fmt::format("{0} runs over nothing here. Put it on the left of '=' or in a reduction, such as "
                       "sum({0}: ...), or write size({0}) for its extent",
                       name.text));
    }
    return cell(expression);
  }

  [[noreturn]] void fail_unknown_name(const Text& name) const {
    const auto assigns_it = [&](const syntax::Statement& statement) { return statement.name == name; };
    if (std::ranges::any_of(program_.written.statements, assigns_it))
      fail(name, fmt::format("{} is used before it is assigned", name.text));
    std::vector<std::string> names;
    for (const Operand& parameter : program_.parameters) names.push_back(parameter.name);
    for (const Definition& definition : program_.definitions) names.push_back(definition.name);
    for (const auto& [index, place] : scope_) names.push_back(index);
    fail(name, unknown_name("name", name.text, names));
  }

  Node cell(const Expression& read) {
    const Text& name = read.head;
    const std::optional<std::size_t> parameter = parameter_named(name);
    const auto definition = std::ranges::find(program_.definitions, name.text, &Definition::name);
    Node node{Step::argument, Sort::value, name.at};
    std::vector<std::size_t> axes;
    if (definition != program_.definitions.end()) {
      node.step = Step::defined;
      node.which = definition - program_.definitions.begin();
      axes.assign(definition->index_axes.begin(),
                  definition->index_axes.begin() + static_cast<std::ptrdiff_t>(definition->rank));
    } else if (parameter) {
      if (!program_.parameters[*parameter].is_tensor())
        fail(name, name.text + " is no tensor, so it has no brackets");
      node.which = *parameter;
      axes = program_.axes_of[*parameter];
      if (program_.parameters[*parameter].holds_integers())
        node = {Step::stored_position, Sort::position, name.at, {}, *parameter};
    } else {
      fail_unknown_name(name);
    }
    if (read.operands.size() != axes.size()) {
      std::vector<std::string> names;
      for (const std::size_t axis : axes) names.push_back(program_.axes[axis]);
      fail(name, fmt::format("{0} has {1}: {0}[{2}]", name.text, counted(axes.size(), "axis", "axes"),
                             join(names, ", ")));
    }
    for (const Expression& position : read.operands) {
      node.operands.push_back(as(Sort::position, position));
      node.uses |= node.operands.back().uses;
    }
    if (node.step != Step::defined || !parameter) return node;
    // An updated tensor's new value may be read back from memory.
    Node stored = node_of(Step::cast, Sort::value, name.at, std::move(node));
    stored.element = program_.parameters[*parameter].element;
    return stored;
  }

  Program& program_;
  const syntax::Statement& statement_;
  Definition* const definition_;
  std::vector<std::pair<std::string, std::size_t>> scope_;
};

}  // namespace

std::size_t known_axis(const Program& program, const Text& name) {
  const auto found = std::ranges::find(program.axes, name.text);
  if (found == program.axes.end())
    program.source->fail(name.at, unknown_name("axis", name.text, program.axes));
  return found - program.axes.begin();
}

Node checked_size_rule(Program& program, const syntax::Statement& statement) {
  const Sort sort = statement.form == syntax::Statement::Form::axis ? Sort::position : Sort::condition;
  return ExpressionChecker(program, statement, nullptr).as(sort, statement.value);
}

Definition checked_definition(Program& program, const syntax::Statement& statement) {
  Definition definition{statement.name.text, {}, statement.indices.size()};
  ExpressionChecker checker(program, statement, &definition);
  checker.bind(statement.indices);
  definition.value = checker.as(Sort::value, statement.value);
  return definition;
}

}  // namespace kernlaw::formulas
