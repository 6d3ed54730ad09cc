#include "core/signature.hpp"

#include <fmt/format.h>

#include <cctype>
#include <set>

#include "core/fixed_axes.hpp"
#include "core/text.hpp"

namespace kernlaw {
namespace {

/// In the order of Kind.
constexpr std::array<std::string_view, 13> kind_names{
    "tensor", "tensor",      "tape", "axis",   "position", "integer", "flag",
    "shape",  "permutation", "ids",  "scalar", "natural",  "rational"};
static_assert(kind_names.size() == static_cast<std::size_t>(Kind::rational) + 1);

/// Names go into file names, and into the programs that `export` writes.
bool is_identifier(const std::string& name) {
  const auto is_allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !name.empty() && (name[0] < '0' || name[0] > '9') && std::ranges::all_of(name, is_allowed);
}

bool constraint_suits(const Operand& operand, const std::vector<Operand>& parameters, bool is_formula) {
  const Kind kind = operand.kind;
  // A formula's axes may be numbers, and a reference's have the user's words, such as x.0.
  if (const Axes* axes = operand.get<Axes>())
    return operand.is_tensor() && axes->size() <= max_rank &&
           (is_formula || std::ranges::all_of(*axes, is_identifier));
  if (const IntegerRange* range = operand.get<IntegerRange>())
    return kind == Kind::count && range->least <= range->most && range->most <= max_index;
  if (const EndOfRun* run = operand.get<EndOfRun>()) {
    const auto start = std::ranges::find(parameters, run->start, &Operand::name);
    return kind == Kind::position && start != parameters.end() && start->kind == Kind::position;
  }
  if (operand.get<ShapeRule>()) return operand.is_tensor() || kind == Kind::shape;
  return !operand.get<Undone>() || kind == Kind::permutation;
}

std::string operand_text(const Operand& operand) {
  std::string text = (operand.is_in_place() ? "updated " : "") + operand.name;
  if (const Axes* axes = operand.get<Axes>()) text += "[" + join(*axes, ", ") + "]";
  if (operand.element) text += fmt::format(": {}", name_of(*operand.element));
  if (!operand.is_tensor()) text += fmt::format(": {}", kind_names[static_cast<std::size_t>(operand.kind)]);
  if (const auto* range = operand.get<IntegerRange>())
    text += fmt::format(" in [{}, {}]", range->least, range->most);
  return text;
}

}  // namespace

Signature::Signature(std::string name, std::vector<Operand> parameters, std::vector<Operand> results,
                     std::shared_ptr<const formulas::Program> formula)
    : name(std::move(name)),
      parameters(std::move(parameters)),
      outputs(std::move(results)),
      formula(std::move(formula)) {
  const auto require = [this](bool holds, std::string_view what, std::string_view otherwise) {
    if (!holds) throw InputError(fmt::format("in the signature of {}, '{}' {}", this->name, what, otherwise));
  };
  require(is_identifier(this->name), this->name, "is no identifier");
  std::set<std::string> taken;
  const auto check = [&](const Operand& operand) {
    require(is_identifier(operand.name), operand.name, "is no identifier");
    require(taken.insert(operand.name).second, operand.name, "is declared twice");
    require(constraint_suits(operand, this->parameters, this->formula != nullptr), operand.name,
            "cannot have its constraint");
    return operand.get<Axes>() ? *operand.get<Axes>() : Axes{};
  };
  for (const Operand& parameter : this->parameters) {
    for (const std::string& axis : check(parameter)) {
      if (fixed_extent(axis) == 0 && std::ranges::count(axes, axis) == 0) axes.push_back(axis);
    }
  }
  for (const Operand& result : outputs) {
    require(result.kind == Kind::tensor, result.name, "is a result, so it must be a tensor");
    for (const std::string& axis : check(result))
      require(this->formula || std::ranges::count(axes, axis) > 0, axis, "is an axis of no parameter");
  }
  std::ranges::copy_if(this->parameters, std::back_inserter(outputs), &Operand::is_in_place);
  // A tape's entries take all of Invocation::results.
  for (const Operand& output : outputs)
    require(output.kind != Kind::tape || outputs.size() == 1, output.name, "must be the only output");
}

const Signature& signature_of(const Operation& operation) {
  if (operation.signature == nullptr)
    throw InputError(fmt::format("the operation '{}' is not one of kernlaw's", operation.name));
  return *operation.signature;
}

std::string label_of(const Operation& operation, std::string_view name) {
  if (operation.signature == nullptr) return std::string(name);
  for (const auto* operands : {&operation.signature->parameters, &operation.signature->outputs}) {
    const auto found = std::ranges::find(*operands, name, &Operand::name);
    if (found != operands->end()) return found->shown_name();
  }
  return std::string(name);
}

std::string show(const Signature& signature) {
  std::vector<std::string> parameters;
  std::ranges::transform(signature.parameters, std::back_inserter(parameters), operand_text);
  std::vector<std::string> results;
  for (const Operand& output : signature.outputs) {
    if (!output.is_in_place()) results.push_back(operand_text(output));
  }
  return fmt::format("{}({}){}{}", signature.name, join(parameters, ", "), results.empty() ? "" : " -> ",
                     join(results, ", "));
}

std::optional<AxisExtents> axis_extents(const Call& call) {
  const std::vector<Operand>& parameters = signature_of(*call.operation).parameters;
  AxisExtents extents;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Axes* axes = parameters[i].get<Axes>();
    if (axes == nullptr) continue;
    const Shape& shape = std::get<Tensor>(call.arguments[i]).shape;
    if (shape.size() != axes->size()) return std::nullopt;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Index fixed = fixed_extent((*axes)[axis]);
      const Index due = fixed != 0 ? fixed : extents.try_emplace((*axes)[axis], shape[axis]).first->second;
      if (due != shape[axis]) return std::nullopt;
    }
  }
  return extents;
}

void set_extents(AxisExtents& extents, const Axes& axes, const Shape& shape) {
  for (std::size_t axis = 0; axis < axes.size(); ++axis) extents[axes[axis]] = shape[axis];
}

Shape shape_over(const Axes& axes, const AxisExtents& extents) {
  Shape shape;
  for (const std::string& axis : axes)
    shape.push_back(fixed_extent(axis) != 0 ? fixed_extent(axis) : extents.at(axis));
  return shape;
}

}  // namespace kernlaw
