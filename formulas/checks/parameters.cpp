#include "formulas/checks/parameters.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "core/dtype.hpp"
#include "core/fixed_axes.hpp"
#include "core/text.hpp"

namespace kernlaw::formulas {
namespace {

using syntax::Declaration;
using syntax::Text;

constexpr std::size_t most_operands = 4096;

std::pair<double, double> range_of(const Source& source, const Declaration& declared) {
  const auto& [first, second] = *declared.range;
  const double least = number_in(first);
  const double most = number_in(second);
  if (!(least <= most) || least == HUGE_VAL || most == -HUGE_VAL) source.fail(first.at, "the range is empty");
  return {least, most};
}

ValueDomain domain_of(const Source& source, const Declaration& declared) {
  ValueDomain domain;
  if (declared.range) {
    const auto [least, most] = range_of(source, declared);
    domain.least = std::max(domain.least, static_cast<float>(least));
    domain.most = std::min(domain.most, static_cast<float>(most));
  }
  if (declared.besides) domain.besides = word_of(static_cast<float>(number_in(*declared.besides)));
  return domain;
}

IntegerRange integers_of(const Source& source, const Declaration& declared) {
  const auto [least, most] = range_of(source, declared);
  if (least < 0 || least != std::floor(least) || most != std::floor(most) || most > max_index)
    source.fail(declared.range->first.at, "an integer's range is of whole numbers from 0 to 2^32 - 1");
  return {static_cast<Index>(least), static_cast<Index>(most)};
}

Operand number_operand(const Source& source, const Declaration& declared) {
  const Text& name = declared.name;
  if (!declared.type) {
    source.fail(
        name.at,
        fmt::format("{0} needs axes, as in {0}[rows, n], or a type, as in {0}: scalar in [0, 1]", name.text));
  }
  const Text& type = *declared.type;
  if (type.text != "scalar" && type.text != "integer" && type.text != "flag")
    source.fail(type.at, unknown_name("type", type.text, {"scalar", "integer", "flag"}));
  if (declared.is_updated) source.fail(name.at, "only a tensor can be updated");
  if (declared.besides) source.fail(declared.besides->at, "only a tensor can have an 'or'");
  if (type.text == "flag") {
    if (declared.range) source.fail(declared.range->first.at, "a flag has no range");
    return {name.text, Kind::flag};
  }
  if (!declared.range)
    source.fail(type.at,
                fmt::format("give the range to draw it from, as in {}: {} in [1, 8]", name.text, type.text));
  if (type.text == "integer") return {name.text, Kind::count, integers_of(source, declared)};
  return {name.text, Kind::scalar, {}, {}, domain_of(source, declared)};
}

Structure structure_of(const Declaration& declared) {
  if (!declared.indexed_axis) return Structure::none;
  if (declared.type->text != "index")
    return declared.type->text == "offsets" ? Structure::offsets : Structure::lengths;
  return std::ranges::count(declared.options, Text{"distinct"}) > 0 ? Structure::distinct_indices
                                                                    : Structure::indices;
}

Element type_of_structure(const Source& source, const Declaration& declared) {
  const Structure structure = structure_of(declared);
  if (declared.is_updated || (declared.range && structure != Structure::lengths))
    source.fail(declared.name.at, "a tensor of positions is not updated, and has no range but its axis");
  if (declared.besides && declared.type->text != "index")
    source.fail(declared.besides->at, declared.type->text + " have no 'or'");
  if (structure == Structure::offsets && declared.axes->size() != 1)
    source.fail(declared.name.at, "offsets have one axis, which is one longer than the number of sequences");
  if (structure == Structure::lengths && declared.range && number_in(declared.range->first) < 0)
    source.fail(declared.range->first.at, "no length is negative");
  Element dtype = Element::int64;
  for (const Text& option : declared.options) {
    if (option.text == "distinct" && structure == Structure::distinct_indices) continue;
    if (option.text != "distinct") dtype = type_named(source, option);
    if (option.text == "distinct" || dtype_of(dtype).kind != DType::Class::integer)
      source.fail(option.at, "expected an integer type, such as int32; only an index can be distinct too");
  }
  return dtype;
}

void check_integers(const Source& source, const Declaration& declared, Element dtype) {
  if (is_pair(dtype) && (declared.is_updated || declared.range || declared.besides))
    source.fail(declared.name.at, "a tensor of pairs is not updated, and has no range or 'or'");
  if (declared.range) {
    const auto [least, most] = range_of(source, declared);
    if (least != std::floor(least) || most != std::floor(most) ||
        std::max(-least, std::isinf(most) ? least : most) > max_integer_cell)
      source.fail(declared.range->first.at,
                  "the range of a tensor of integers is of whole numbers, up to 2^24");
  }
  if (declared.besides && !is_value_of(dtype, *domain_of(source, declared).besides))
    source.fail(declared.besides->at, fmt::format("expected a value of {}, up to 2^24", name_of(dtype)));
}

Operand tensor_operand(const Source& source, const Declaration& declared) {
  if (declared.axes->size() > max_rank) source.fail(declared.name.at, "its rank is past the limit of 8");
  Axes axes;
  for (const Text& axis : *declared.axes) axes.push_back(axis.text);
  Operand operand{declared.name.text, declared.is_updated ? Kind::updated : Kind::tensor, axes};
  operand.domain = domain_of(source, declared);
  if (!declared.type) return operand;
  const Element dtype =
      declared.indexed_axis ? type_of_structure(source, declared) : type_named(source, *declared.type);
  operand.element = dtype;
  if (is_integer(dtype)) check_integers(source, declared, dtype);
  const auto [least, most] = limits_of(dtype);
  if (operand.domain->least > most || operand.domain->most < least)
    source.fail(declared.name.at, fmt::format("its range has no value of {}", name_of(dtype)));
  return operand;
}

void name_operands(Program& program) {
  auto& places = program.operand_places;
  for (const auto* list : {&program.written.parameters, &program.written.results}) {
    for (const Declaration& declared : *list) {
      if (places.size() == most_operands)
        program.source->fail(declared.name.at,
                             "there are more parameters and results than the limit of 4,096");
      const std::string& name = declared.name.text;
      if (name == "pi" || name == "inf" || !places.emplace(name, places.size()).second)
        program.source->fail(declared.name.at, fmt::format("the name '{}' is taken", declared.name.text));
    }
  }
}

void check_new_axis(const Program& program, const Text& name) {
  const auto is_its_twin = [&](const Declaration& declared) {
    return !declared.axes && declared.name == name;
  };
  if (name.text == "pi" || name.text == "inf" || std::ranges::any_of(program.written.parameters, is_its_twin))
    program.source->fail(name.at,
                         fmt::format("'{}' is the name of a number, so no axis can have it", name.text));
  if (std::ranges::count(program.fixed_extents, 0) == most_indices)
    program.source->fail(name.at, "there are more axes than the limit of 32");
}

/// The axes with names come first.
void add_parameter_axes(Program& program) {
  const std::vector<Text> none;
  for (const Declaration& declared : program.written.parameters) {
    for (const Text& axis : declared.axes ? *declared.axes : none) {
      if (fixed_extent(axis.text) == 0) axis_named(program, axis);
    }
  }
  program.parameter_axes = program.axes.size();
  for (const Declaration& declared : program.written.parameters) {
    std::vector<std::size_t>& axes = program.axes_of.emplace_back();
    for (const Text& axis : declared.axes ? *declared.axes : none) axes.push_back(axis_named(program, axis));
  }
}

}  // namespace

Element type_named(const Source& source, const Text& type) {
  std::vector<std::string> types = names_of(all_dtypes());
  if (std::ranges::count(types, type.text) > 0) return dtype_named(type.text);
  if (const std::string ambiguity = ambiguity_of(type.text); !ambiguity.empty())
    source.fail(type.at, ambiguity);
  types.insert(types.end(), {"index", "offsets", "lengths"});
  source.fail(type.at, unknown_name("type", type.text, types));
}

double number_in(const Text& text) {
  double number = 0;
  std::from_chars(text.text.data(), text.text.data() + text.text.size(), number);
  return number;
}

std::size_t axis_named(Program& program, const Text& name) {
  if (const auto found = program.axis_places.find(name.text); found != program.axis_places.end())
    return found->second;
  const Index fixed = fixed_extent(name.text);
  if (fixed == 0) check_new_axis(program, name);
  const std::size_t place = program.axes.size();
  program.axes.push_back(name.text);
  program.fixed_extents.push_back(fixed);
  program.axis_places.emplace(name.text, place);
  return place;
}

void declare_operands(Program& program) {
  const Source& source = *program.source;
  name_operands(program);
  for (const Declaration& declared : program.written.parameters) {
    program.parameters.push_back(declared.axes ? tensor_operand(source, declared)
                                               : number_operand(source, declared));
    program.structures.push_back(structure_of(declared));
  }
  add_parameter_axes(program);
  if (std::ranges::none_of(program.parameters, &Operand::is_tensor))
    source.fail(program.written.name.at, "an operation needs a tensor among its parameters");
  for (const Declaration& declared : program.written.results) {
    if (!declared.axes || declared.is_updated || declared.indexed_axis || declared.range || declared.besides)
      source.fail(declared.name.at, "a result is a tensor, with at most a type: out[rows, n]: float32");
    program.results.push_back(tensor_operand(source, declared));
    program.results.back().domain.reset();
  }
  if (program.results.empty() && std::ranges::none_of(program.parameters, &Operand::is_in_place))
    source.fail(program.written.name.at, "an operation needs a result, after '->', or an updated parameter");
}

}  // namespace kernlaw::formulas
