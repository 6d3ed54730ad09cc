#include "runner/cli/argument_values.hpp"

#include <fmt/format.h>

#include <charconv>

#include "core/advice.hpp"
#include "core/layout.hpp"
#include "core/operations.hpp"
#include "core/tensor_names.hpp"
#include "core/text.hpp"
#include "runner/cli/argument_nodes.hpp"
#include "runner/cli/argument_numbers.hpp"
#include "runner/formats/stored_cells.hpp"

namespace kernlaw {
namespace {

/// The settings for reading a call's values, and the tensors that are still to be read.
struct Reading {
  const ArrayReader& read_array;
  std::optional<Element> dtype;
  bool is_of_formula = false;
  /// In the order of for_each_tensor. They are read last, since any of them may settle the type of the rest.
  std::vector<const Node*> tensors{};

  Tensor later(const Node& node) {
    tensors.push_back(&node);
    return {};
  }
};

/// Puts the name before the message of any InputError.
template <class Read>
auto naming(std::string_view name, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", name, error.what()));
  }
}

const std::string& atom_of(const Node& node) {
  if (node.form != Node::Form::atom) throw InputError("expected one number, not a list or an object");
  return node.text;
}

const std::vector<Node>& items_of(const Node& node, std::string_view example) {
  if (node.form != Node::Form::list) throw InputError(fmt::format("expected a list, such as {}", example));
  return node.items;
}

void gather_cells(const Node& node, std::size_t axis, Tensor& tensor) {
  if (node.form == Node::Form::object) throw InputError("a tensor holds numbers, not objects");
  const bool is_list = node.form == Node::Form::list;
  if (is_list != (axis < tensor.shape.size()) || (is_list && node.items.size() != tensor.shape[axis]))
    throw InputError(
        fmt::format("the list is ragged: its first items give it the shape {}", show(tensor.shape)));
  if (!is_list) tensor.cells.push_back(parse_word(node.text, tensor.element));
  for (const Node& item : node.items) gather_cells(item, axis + 1, tensor);
}

/// A list or a number is of type `dtype`, and a file of its own.
Tensor tensor_of(const Node& node, const std::string& role, Element dtype, const Reading& reading) {
  if (names_a_file(node.text)) return as_wanted(reading.read_array(node.text, role, reading.dtype), dtype);
  Tensor tensor{.element = dtype};
  for (const Node* first = &node; first->form == Node::Form::list; first = first->items.data()) {
    if (tensor.shape.size() == max_rank) throw InputError("it is past the limit of rank 8");
    tensor.shape.push_back(first->items.size());
    if (first->items.empty()) break;
  }
  gather_cells(node, 0, tensor);
  return tensor;
}

Word scalar_of(const Node& node, std::string_view name, const Reading& reading) {
  const Tensor tensor = tensor_of(node, std::string(name), Element::float32, reading);
  if (tensor.cells.size() != 1)
    throw InputError(fmt::format("expected one number, not a tensor of shape {}", show(tensor.shape)));
  return tensor.cells.front();
}

/// A kernel may have been given the decimal itself, as a double.
Scalar scalar_as_given(const Node& node, std::string_view name, const Reading& reading) {
  Scalar scalar{scalar_of(node, name, reading)};
  double number = 0;
  const char* end = node.text.data() + node.text.size();
  const bool is_decimal = std::from_chars(node.text.data(), end, number) == std::from_chars_result{end, {}};
  if (reading.is_of_formula && is_decimal) scalar.given = given_scalar(number).given;
  return scalar;
}

Index whole_number(const Node& node, unsigned bits) {
  const Natural number = parse_natural(atom_of(node));
  if ((number >> bits) != 0)
    throw InputError(fmt::format("{} is past the limit of 2^{} - 1", excerpt(node.text), bits));
  return number.get_ui();
}

Index flag_of(const Node& node) {
  const std::string& text = atom_of(node);
  if (text == "true" || text == "True" || text == "1") return 1;
  if (text == "false" || text == "False" || text == "0") return 0;
  throw InputError(excerpt(text) + " is neither true nor false");
}

Shape shape_of(const Node& node) {
  if (items_of(node, "[2,3]").size() > max_rank) throw InputError("it is past the limit of rank 8");
  Shape shape;
  for (const Node& item : node.items) shape.push_back(whole_number(item, 32));
  return shape;
}

Ids ids_of(const Node& node) {
  Ids ids;
  for (const Node& item : items_of(node, "[0,2]")) ids.push_back(whole_number(item, 64));
  return ids;
}

Entry entry_of(const Node& node, Reading& reading) {
  const std::vector<std::string> keys{"operands", "value", "grad"};
  if (node.form != Node::Form::object)
    throw InputError("an entry is an object with operands, value and grad");
  std::map<std::string, const Node*> members;
  for (const Node& item : node.items) {
    if (std::ranges::count(keys, item.key) == 0) throw InputError(unknown_name("key", item.key, keys));
    if (!members.emplace(item.key, &item).second) throw InputError("an entry gives '" + item.key + "' twice");
  }
  if (!members.contains("value")) throw InputError("an entry has no 'value'");
  Entry entry{.value = reading.later(*members["value"])};
  if (members.contains("operands")) entry.operands = ids_of(*members["operands"]);
  if (members.contains("grad") && members["grad"]->text != "null")
    entry.grad = reading.later(*members["grad"]);
  return entry;
}

Tape tape_of(const Node& node, Reading& reading) {
  Tape tape;
  for (const Node& item : items_of(node, R"([{"operands": [], "value": [1], "grad": [2]}])"))
    tape.push_back(entry_of(item, reading));
  return tape;
}

Value value_of(const Parameter& parameter, const Node& node, Reading& reading) {
  switch (parameter.kind) {
    case Kind::tensor:
    case Kind::updated:
      return reading.later(node);
    case Kind::tape:
      return tape_of(node, reading);
    case Kind::flag:
      return flag_of(node);
    case Kind::shape:
    case Kind::permutation:
      return shape_of(node);
    case Kind::ids:
      return ids_of(node);
    case Kind::scalar:
      return scalar_as_given(node, parameter.name, reading);
    case Kind::natural:
      return parse_natural(atom_of(node));
    case Kind::rational:
      return names_a_file(node.text) ? exact_value(scalar_of(node, parameter.name, reading))
                                     : parse_rational(atom_of(node));
    case Kind::axis:
    case Kind::position:
    case Kind::count:
      break;
  }
  return whole_number(node, 32);
}

/// Each parameter's text. No value is read until every name is known to be right.
std::vector<std::string_view> texts_by_parameter(const Operation& operation,
                                                 const std::vector<std::string>& assignments) {
  std::vector<std::string> names;
  for (const Parameter& parameter : operation.parameters) names.emplace_back(parameter.name);
  const auto misuse = [&](const std::string& what) {
    return InputError(fmt::format("{}\n{} takes {}", what, operation.name, join(names, ", ")));
  };
  std::map<std::string, std::string_view> given;
  for (const std::string_view assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string_view::npos)
      throw misuse(excerpt(assignment) + " is not of the form NAME=VALUE");
    const std::string name(assignment.substr(0, equals));
    if (!operation.find(name)) throw misuse(unknown_name("argument", name, names));
    if (!given.emplace(name, assignment.substr(equals + 1)).second)
      throw misuse("the argument '" + name + "' is given twice");
  }
  std::vector<std::string_view> texts;
  for (const std::string& name : names) {
    if (!given.contains(name)) throw misuse("the argument '" + name + "' is missing");
    texts.push_back(given[name]);
  }
  return texts;
}

/// Files first, since without --dtype they give the type in which lists and numbers are rounded.
void read_tensors(Call& call, const Reading& reading) {
  const std::vector<std::string> names = tensor_names(call);
  std::optional<Element> dtype = reading.dtype;
  std::string settled_by = advise("dtype");
  for (const bool files : {true, false}) {
    std::size_t next = 0;
    for_each_tensor(call, [&](Tensor& tensor, bool) {
      const std::string& name = names[next];
      const Node& node = *reading.tensors[next++];
      if (names_a_file(node.text) != files) return;
      const std::optional<std::size_t> place = call.operation->find(name);
      if (const std::optional<Element> own =
              place ? signature_of(*call.operation).parameters[*place].element : std::nullopt) {
        tensor = naming(name, [&] { return tensor_of(node, name, *own, {reading.read_array, own}); });
        return;
      }
      tensor = naming(name, [&] { return tensor_of(node, name, dtype.value_or(default_dtype), reading); });
      if (!dtype) {
        dtype = tensor.element;
        settled_by = fmt::format("{} ({})", name, node.text);
      }
      if (tensor.element == dtype) return;
      throw InputError(
          fmt::format("{} ({}) is {}, but {} is {}; a call's tensors have one type, and none is converted",
                      name, node.text, name_of(tensor.element), settled_by, name_of(*dtype)));
    });
  }
  if (Tape* tape = tape_in(call)) {
    for (Entry& entry : *tape) entry.recorded_shape = entry.value.shape;
  }
}

}  // namespace

Value parse_value(const Operation& operation, const Parameter& parameter, std::string_view text,
                  const ArrayReader& read_array) {
  Reading reading{read_array, std::nullopt, is_formula(operation)};
  return naming(parameter.name, [&] { return value_of(parameter, parse_node(text), reading); });
}

Call parse_call(std::string_view operation, const std::vector<std::string>& assignments,
                std::optional<Element> dtype, const ArrayReader& read_array) {
  Call call{&operation_named(operation), {}};
  if (call.operation->inner)
    throw InputError(
        fmt::format("{} is an inner definition of the specification, not an operation", operation));
  const std::vector<std::string_view> texts = texts_by_parameter(*call.operation, assignments);
  std::vector<Node> nodes(texts.size());
  Reading reading{read_array, dtype, is_formula(*call.operation)};
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const Parameter& parameter = call.operation->parameters[i];
    call.arguments.push_back(naming(parameter.name, [&] {
      nodes[i] = parse_node(texts[i]);
      return value_of(parameter, nodes[i], reading);
    }));
  }
  read_tensors(call, reading);
  validate(call);
  return call;
}

Tensor parse_result(const std::string& name, std::string_view text, Element element,
                    std::optional<Element> dtype, const ArrayReader& read_array) {
  return naming("--result", [&] { return tensor_of(parse_node(text), name, element, {read_array, dtype}); });
}

}  // namespace kernlaw
