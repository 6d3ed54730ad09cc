#include "formulas/checks/expressions.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <utility>

#include "core/fixed_axes.hpp"
#include "core/text.hpp"
#include "formulas/checks/parameters.hpp"
#include "formulas/library.hpp"

namespace kernlaw::formulas {
namespace {

using syntax::Expression;
using syntax::Text;

Node truth(bool holds, std::size_t at) { return constant(Op::truth, at, holds ? 1 : 0); }

Node leaf(Op op, std::size_t at, std::size_t which) {
  return {.op = op,
          .sort = info_of(op).sort,
          .at = at,
          .which = which,
          .uses = op == Op::index ? only(which) : 0};
}

/// The functions that are neither a row of the table of ops nor in the library.
constexpr std::array<std::string_view, 5> special_functions{"size", "pick", "segment", "bfloat16", "float16"};

/// The op that the language calls by that name, as a reduction or as a function.
const OpInfo* op_named(std::string_view name, bool is_reduction) {
  const auto* info = std::ranges::find(all_ops, name, &OpInfo::name);
  if (info == all_ops.end()) return nullptr;
  const bool reduces = info->op_class == OpClass::extremum || info->op == Op::sum || info->op == Op::mean;
  return (is_reduction ? reduces : info->is_function()) ? info : nullptr;
}

class ExpressionChecker {
 public:
  /// With no definition, it is a rule about sizes.
  ExpressionChecker(Program& program, const syntax::Statement& statement, Definition* definition,
                    const Assigned& assigned)
      : program_(program), statement_(statement), definition_(definition), assigned_(assigned) {}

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
    if (sort == Sort::value && node.op == Op::whole) return constant(Op::literal, node.at, node.number);
    if (sort == Sort::value && node.sort == Sort::position) return node_of(Op::converted, node.at, node);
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
    return is_whole ? constant(Op::whole, text.at, value) : constant(Op::literal, text.at, value);
  }

  Node prefixed(const Expression& expression) {
    if (expression.head.text == "not") return opposite(as(Sort::condition, expression.operands[0]));
    Node operand = any(expression.operands[0]);
    const std::size_t at = expression.head.at;
    if (operand.op == Op::whole || operand.op == Op::literal)
      return constant(operand.op, at, 0 - operand.number);
    if (operand.sort != Sort::position) return node_of(Op::negate, at, as(Sort::value, std::move(operand)));
    return node_of(Op::minus, at, constant(Op::whole, at, 0), std::move(operand));
  }

  Node joined(const Text& infix, Node a, Node b) const {
    const std::string& text = infix.text;
    if (text == "and" || text == "or") {
      a = as(Sort::condition, std::move(a));
      b = as(Sort::condition, std::move(b));
      if (text == "or")
        return node_of(Op::where, infix.at, std::move(a), truth(true, infix.at), std::move(b));
      return node_of(Op::where, infix.at, std::move(a), std::move(b), truth(false, infix.at));
    }
    const bool are_whole = a.sort == Sort::position && b.sort == Sort::position && text != "/";
    const Sort sort =
        are_whole || text == "//" || text == "%" || definition_ == nullptr ? Sort::position : Sort::value;
    if (definition_ == nullptr && text == "/") fail(infix, "extents are whole numbers, so divide with //");
    a = as(sort, std::move(a));
    b = as(sort, std::move(b));
    if (syntax::binding_of(text) == syntax::comparison_binding)
      return compared(infix, std::move(a), std::move(b));
    static const std::map<std::string, Op> on_values{
        {"+", Op::add}, {"-", Op::subtract}, {"*", Op::multiply}, {"/", Op::divide}};
    static const std::map<std::string, Op> on_positions{
        {"+", Op::plus}, {"-", Op::minus}, {"*", Op::times}, {"//", Op::quotient}, {"%", Op::remainder}};
    return node_of((sort == Sort::value ? on_values : on_positions).at(text), infix.at, std::move(a),
                   std::move(b));
  }

  static Node compared(const Text& infix, Node a, Node b) {
    const std::string& text = infix.text;
    if (text[0] == '>') std::swap(a, b);
    Op op = text.size() == 1 ? Op::less : Op::less_or_equal;
    if (text == "==" || text == "!=") op = Op::equal;
    Node comparison = node_of(op, infix.at, std::move(a), std::move(b));
    return text == "!=" ? opposite(std::move(comparison)) : comparison;
  }

  Node size(const Expression& call) const {
    if (call.operands.size() != 1 || call.operands[0].form != Expression::Form::name)
      fail(call.head, "size takes the name of an axis");
    return leaf(Op::extent, call.head.at, known_axis(program_, call.operands[0].head));
  }

  [[noreturn]] void fail_unknown_function(const Expression& call) const {
    const std::string& name = call.head.text;
    if (op_named(name, false) != nullptr || library_functions().contains(name) ||
        std::ranges::count(special_functions, name) > 0)
      fail(call.head, name + " takes no index");
    if (op_named(name, true) != nullptr) {
      const std::string of_two =
          name == "max" || name == "min" ? fmt::format("; for two values use {}imum", name) : "";
      fail(call.head,
           fmt::format("{0} needs the axes that it runs over, as in {0}(n: x[rows, n]){1}", name, of_two));
    }
    static const std::map<std::string, std::string_view> spelt_out{
        {"sign", "where(x > 0, 1, where(x < 0, -1, 0))"},
        {"relu", "maximum(x, 0)"},
        {"clamp", "minimum(maximum(x, low), high)"}};
    if (spelt_out.contains(name))
      fail(call.head, fmt::format("there is no function '{}'; write {}", name, spelt_out.at(name)));
    std::vector<std::string> names(special_functions.begin(), special_functions.end());
    for (const OpInfo& info : all_ops) {
      if (info.is_function() || op_named(info.name, true) != nullptr) names.emplace_back(info.name);
    }
    for (const auto& [function, body] : library_functions()) names.push_back(function);
    fail(call.head, unknown_name("function", name, names));
  }

  Node called(const Expression& call) {
    const std::string& name = call.head.text;
    if (name == "pick") return picked(call);
    if (name == "segment") return segment(call);
    if (name == "cast" && call.operands.size() == 2) return cast_to_type(call);
    const bool names_a_type = name == "bfloat16" || name == "float16";
    const auto body = library_functions().find(name);
    const OpInfo* function = names_a_type ? &info_of(Op::cast) : op_named(name, false);
    if (function == nullptr && body == library_functions().end()) fail_unknown_function(call);
    const std::size_t arity = function != nullptr ? function->operands.size() : 1;
    if (call.operands.size() != arity)
      fail(call.head, fmt::format("{} takes {}", name, counted(arity, "argument", "arguments")));
    if (function == nullptr) return expanded(call, body->second);
    Node node{function->op, Sort::value, call.head.at};
    if (names_a_type) node.element = float_dtype_named(name);
    node.operands.reserve(arity);
    for (const Expression& operand : call.operands) {
      const bool is_condition = function->operands[node.operands.size()] == 'c';
      node.operands.push_back(as(is_condition ? Sort::condition : Sort::value, operand));
      node.uses |= node.operands.back().uses;
    }
    return node;
  }

  Node cast_to_type(const Expression& call) {
    const Expression& type = call.operands[1];
    if (type.form != Expression::Form::name) fail(type.head, "expected a type, as in cast(x, float8_e4m3fn)");
    const Element dtype = type_named(*program_.source, type.head);
    if (is_pair(dtype)) fail(type.head, "one value of such a pair is float4_e2m1fn");
    return cast_to(dtype, call.head.at, as(Sort::value, call.operands[0]));
  }

  static Node cast_to(std::optional<Element> dtype, std::size_t at, Node value) {
    Node node = node_of(dtype && is_quantised(*dtype) ? Op::quantise : Op::cast, at, std::move(value));
    node.element = dtype;
    return node;
  }

  Node segment(const Expression& call) {
    const bool is_named = call.operands.size() == 2 && call.operands[0].form == Expression::Form::name;
    const std::optional<std::size_t> offsets =
        is_named ? parameter_named(call.operands[0].head) : std::nullopt;
    if (!offsets || program_.structures[*offsets] != Structure::offsets)
      fail(call.head, "segment takes the name of a parameter of offsets, and a position");
    Node node = node_of(Op::segment, call.head.at, as(Sort::position, call.operands[1]));
    node.which = *offsets;
    return node;
  }

  /// A product of two tensors of integers is then one that a matrix product can be made of.
  Node term_of(const Expression& expression) {
    Node term = any(expression);
    const auto is_stored = [](const Node& factor) {
      return has_node(factor, [](const Node& node) { return node.op == Op::stored_position; });
    };
    if (term.op != Op::times || !std::ranges::all_of(term.operands, is_stored))
      return as(Sort::value, std::move(term));
    return node_of(Op::multiply, term.at, as(Sort::value, term.operands[0]),
                   as(Sort::value, term.operands[1]));
  }

  Node picked(const Expression& call) {
    if (call.operands.size() < 2) fail(call.head, "pick takes a position, and then the names of tensors");
    Node node = node_of(Op::pick, call.head.at, as(Sort::position, call.operands[0]));
    for (const Expression& source : std::span(call.operands).subspan(1)) {
      const Text& name = source.head;
      if (source.form != Expression::Form::name) fail(name, "pick takes whole tensors, by their names alone");
      if (parameter_named(name))
        fail(name, fmt::format("pick takes no parameter; assign {} to another name first", name.text));
      const auto found = assigned_.find(name.text);
      if (found == assigned_.end()) fail_unknown_name(name);
      Node& read = node.operands.emplace_back(leaf(Op::defined, name.at, found->second));
      read.operands.assign(program_.definitions[read.which].rank, constant(Op::whole, name.at, 0));
    }
    return node;
  }

  Node expanded(const Expression& call, const Expression& body) {
    Node argument = as(Sort::value, call.operands[0]);
    const auto outer = std::exchange(bound_, Node{.op = Op::bound, .uses = argument.uses});
    Node value = as(Sort::value, body);
    bound_ = outer;
    for_each_node(value, [&](Node& node) { node.at = call.head.at; });
    return node_of(Op::let, call.head.at, std::move(argument), std::move(value));
  }

  Node reduced(const Expression& reduction) {
    const OpInfo* function = op_named(reduction.head.text, true);
    if (function == nullptr) fail_unknown_function(reduction);
    const std::size_t outer = scope_.size();
    const Indices bound = bind(reduction.indices);
    Node node = node_of(function->op, reduction.head.at, term_of(reduction.operands[0]));
    scope_.resize(outer);
    node.reduced = bound;
    node.uses &= ~bound;
    return node;
  }

  std::optional<std::size_t> parameter_named(const Text& name) const {
    const auto found = program_.operand_places.find(name.text);
    if (found == program_.operand_places.end() || found->second >= program_.parameters.size())
      return std::nullopt;
    return found->second;
  }

  std::optional<Node> number_parameter(const Text& name) const {
    const std::optional<std::size_t> place = parameter_named(name);
    if (!place || program_.parameters[*place].is_tensor()) return std::nullopt;
    const Kind kind = program_.parameters[*place].kind;
    return leaf(kind == Kind::scalar ? Op::scalar
                : kind == Kind::flag ? Op::flag
                                     : Op::integer,
                name.at, *place);
  }

  Node size_named(const Text& name) const {
    if (std::optional<Node> parameter = number_parameter(name)) return std::move(*parameter);
    const bool may_be_new = statement_.form == syntax::Statement::Form::axis;
    return leaf(Op::extent, name.at, may_be_new ? axis_named(program_, name) : known_axis(program_, name));
  }

  Node named(const Expression& expression) {
    const Text& name = expression.head;
    if (bound_ && name.text == "x") return *bound_;
    for (auto index = scope_.rbegin(); index != scope_.rend(); ++index) {
      if (index->first == name.text && !bound_) return leaf(Op::index, name.at, index->second);
    }
    if (std::optional<Node> parameter = number_parameter(name)) return std::move(*parameter);
    if (name.text == "pi") return constant(Op::literal, name.at, std::numbers::pi);
    if (name.text == "inf") return constant(Op::literal, name.at, HUGE_VAL);
    if (program_.axis_places.contains(name.text)) {
      fail(name,
           fmt::format("{0} runs over nothing here. Put it on the left of '=' or in a reduction, such as "
                       "sum({0}: ...), or write size({0}) for its extent",
                       name.text));
    }
    // A formula's own name hides this one.
    if (name.text == "roundoff" && !assigned_.contains(name.text) && !parameter_named(name))
      return leaf(Op::roundoff, name.at, 0);
    return cell(expression);
  }

  [[noreturn]] void fail_unknown_name(const Text& name) const {
    const auto assigns_it = [&](const syntax::Statement& statement) { return statement.name == name; };
    if (std::ranges::any_of(program_.written.statements, assigns_it))
      fail(name, fmt::format("{} is used before it is assigned", name.text));
    std::vector<std::string> names;
    for (const Operand& parameter : program_.parameters) names.push_back(parameter.name);
    for (const Definition& definition : program_.definitions) names.push_back(definition.name);
    for (const auto& [index, place] : scope_) names.emplace_back(index);
    fail(name, unknown_name("name", name.text, names));
  }

  Node cell(const Expression& read) {
    const Text& name = read.head;
    const std::optional<std::size_t> parameter = parameter_named(name);
    Node node{Op::argument, Sort::value, name.at};
    std::span<const std::size_t> axes;
    if (const auto found = assigned_.find(name.text); found != assigned_.end()) {
      node = leaf(Op::defined, name.at, found->second);
      const Definition& definition = program_.definitions[node.which];
      axes = std::span(definition.index_axes).first(definition.rank);
    } else if (parameter) {
      if (!program_.parameters[*parameter].is_tensor())
        fail(name, name.text + " is no tensor, so it has no brackets");
      node.which = *parameter;
      axes = program_.axes_of[*parameter];
      if (program_.parameters[*parameter].holds_integers())
        node = leaf(Op::stored_position, name.at, *parameter);
    } else {
      fail_unknown_name(name);
    }
    const bool reads_pair =
        node.op == Op::stored_position && is_pair(*program_.parameters[*parameter].element);
    if (read.operands.size() != axes.size() + (reads_pair ? 1 : 0)) {
      std::vector<std::string> names;
      for (const std::size_t axis : axes) names.push_back(program_.axes[axis]);
      fail(name, fmt::format("{0} has {1}: {0}[{2}]{3}", name.text, counted(axes.size(), "axis", "axes"),
                             join(names, ", "),
                             reads_pair ? ", and a last position, 0 or 1, picks from a pair" : ""));
    }
    node.operands.reserve(axes.size());
    for (const Expression& position : std::span(read.operands).first(axes.size())) {
      node.operands.push_back(as(Sort::position, position));
      node.uses |= node.operands.back().uses;
    }
    if (reads_pair)
      return node_of(Op::unpacked, name.at, std::move(node), as(Sort::position, read.operands.back()));
    if (node.op != Op::defined || !parameter) return node;
    // An updated tensor's new value may be read back from memory.
    return cast_to(program_.parameters[*parameter].element, name.at, std::move(node));
  }

  Program& program_;
  const syntax::Statement& statement_;
  Definition* const definition_;
  const Assigned& assigned_;
  /// Inside the body of a library function, what its `x` stands for.
  std::optional<Node> bound_;
  std::vector<std::pair<std::string_view, std::size_t>> scope_;
};

}  // namespace

std::size_t known_axis(Program& program, const Text& name) {
  if (const auto found = program.axis_places.find(name.text); found != program.axis_places.end())
    return found->second;
  if (fixed_extent(name.text) == 0)
    program.source->fail(name.at, unknown_name("axis", name.text, program.axes));
  return axis_named(program, name);
}

Node checked_size_rule(Program& program, const syntax::Statement& statement) {
  const Sort sort = statement.form == syntax::Statement::Form::axis ? Sort::position : Sort::condition;
  return ExpressionChecker(program, statement, nullptr, {}).as(sort, statement.value);
}

Definition checked_definition(Program& program, const syntax::Statement& statement,
                              const Assigned& assigned) {
  Definition definition{statement.name.text, {}, statement.indices.size()};
  ExpressionChecker checker(program, statement, &definition, assigned);
  checker.bind(statement.indices);
  definition.value = checker.as(Sort::value, statement.value);
  return definition;
}

}  // namespace kernlaw::formulas
