#include <fmt/format.h>

#include "core/text.hpp"
#include "formulas/checks/expressions.hpp"
#include "formulas/checks/parameters.hpp"
#include "formulas/structures.hpp"

namespace kernlaw::formulas {
namespace {

using syntax::Statement;

bool is_factor(const Node& product, const Node& node) {
  if (product.op != Op::times) return &product == &node;
  return is_factor(product.operands[0], node) || is_factor(product.operands[1], node);
}

/// Given arrays, the axes that are there before the rule are known, and at most one more can follow.
void add_axis_rule(Program& program, const Statement& statement) {
  const Source& source = *program.source;
  const std::string& name = statement.name.text;
  const std::size_t known = program.axes.size();
  AxisRule rule{0, checked_size_rule(program, statement), {}, name + " = " + syntax::print(statement.value)};
  rule.axis = axis_named(program, statement.name);
  for_each_node(rule.extent, [&](const Node& node) {
    if (node.op != Op::extent) return;
    if (node.which == rule.axis) source.fail(node.at, name + " cannot follow from itself");
    if (node.which < known) return;
    if (rule.axis >= known || rule.hidden || !is_factor(rule.extent, node)) {
      source.fail(node.at, unknown_name("axis", program.axes[node.which],
                                        {program.axes.begin(),
                                         program.axes.begin() + static_cast<std::ptrdiff_t>(known)}) +
                               "\nA new axis must be the one unknown factor of a known extent");
    }
    rule.hidden = node.which;
  });
  for (const AxisRule& earlier : program.rules) {
    if (earlier.axis == rule.axis || earlier.depends_on(rule.axis))
      source.fail(statement.name.at,
                  name + " is already in an earlier 'axis'; give each once, before its use");
  }
  program.rules.push_back(std::move(rule));
}

void check_target(const Program& program, const Statement& statement, const Assigned& assigned) {
  const std::string& name = statement.name.text;
  const auto fail = [&](const std::string& message) { program.source->fail(statement.name.at, message); };
  if (assigned.contains(name)) fail(name + " is already assigned; give the new value another name");
  if (name == "pi" || name == "inf" || (statement.indices.empty() && program.axis_places.contains(name)))
    fail(fmt::format("the name '{}' is taken", name));
  if (statement.indices.size() > max_rank) fail("its rank is past the limit of 8");
  const auto found = program.operand_places.find(name);
  if (found == program.operand_places.end()) return;
  const std::size_t parameters = program.parameters.size();
  const Operand* output = found->second < parameters ? &program.parameters[found->second]
                                                     : &program.results[found->second - parameters];
  if (!output->is_in_place() && found->second < parameters)
    fail(name + " is a parameter; only a tensor that is declared 'updated' can be assigned");
  Axes axes;
  for (const syntax::IndexName& index : statement.indices) axes.push_back(index.axis.text);
  if (output->element && is_pair(*output->element)) {
    if (axes.empty() || axes.back() != "2")
      fail(name + " holds pairs, so its statement has one more index at the end, as in i in 2");
    axes.pop_back();
  }
  if (axes != *output->get<Axes>())
    fail(fmt::format("{0} is declared as {0}[{1}]", name, join(*output->get<Axes>(), ", ")));
}

void add_output(Program& program, const syntax::Declaration& declared, const Assigned& assigned) {
  const auto found = assigned.find(declared.name.text);
  if (found == assigned.end())
    program.source->fail(declared.name.at, declared.name.text + " is never assigned");
  program.outputs.push_back(found->second);
  const std::optional<Element> dtype =
      declared.type ? std::optional(dtype_named(declared.type->text)) : std::nullopt;
  Node& value = program.definitions[found->second].value;
  const auto is_whole = [](const Node& node) { return node.op == Op::converted; };
  // No kernel adds in floating point when both its terms and its result are integers.
  if (dtype && is_integer(*dtype) && value.op == Op::sum &&
      (is_whole(value.operands[0]) ||
       (value.operands[0].op == Op::multiply && std::ranges::all_of(value.operands[0].operands, is_whole))))
    value.element = dtype;
}

void add_size_rules(Program& program) {
  const syntax::Formula& written = program.written;
  for (const Statement& statement : written.statements) {
    if (statement.form == Statement::Form::axis) add_axis_rule(program, statement);
  }
  for (const Statement& statement : written.statements) {
    if (statement.form == Statement::Form::require)
      program.requirements.push_back({checked_size_rule(program, statement), syntax::print(statement.value)});
  }
  for (const syntax::Declaration& result : written.results) {
    for (const syntax::Text& axis : *result.axes) known_axis(program, axis);
  }
  for (const syntax::Declaration& parameter : written.parameters) {
    program.indexed_axis.emplace_back();
    if (parameter.indexed_axis) program.indexed_axis.back() = known_axis(program, *parameter.indexed_axis);
  }
  add_requirements_of_structures(program);
}

}  // namespace

Program checked_heading(syntax::Formula written, std::shared_ptr<const Source> source, Origin origin) {
  Program program{std::move(source), std::move(written)};
  if (origin == Origin::written) program.text = syntax::print(program.written);
  // A case file carries this text, and must be able to read it back.
  if (program.text.size() > most_source_bytes)
    program.source->fail(program.written.name.at, "printed with its spaces, it is past the limit of 64 MiB");
  declare_operands(program);
  add_size_rules(program);
  return program;
}

Program type_checked(syntax::Formula written, std::shared_ptr<const Source> source, Origin origin) {
  Program program = checked_heading(std::move(written), std::move(source), origin);
  Assigned assigned(program.written.statements.size());
  program.definitions.reserve(program.written.statements.size());
  for (const Statement& statement : program.written.statements) {
    if (statement.form != Statement::Form::assignment) continue;
    check_target(program, statement, assigned);
    program.definitions.push_back(checked_definition(program, statement, assigned));
    assigned[statement.name.text] = program.definitions.size() - 1;
  }
  for (const syntax::Declaration& result : program.written.results) add_output(program, result, assigned);
  for (const syntax::Declaration& parameter : program.written.parameters) {
    if (parameter.is_updated) add_output(program, parameter, assigned);
  }
  return program;
}

}  // namespace kernlaw::formulas
