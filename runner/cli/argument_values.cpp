#include "runner/cli/argument_values.hpp"

#include <fmt/format.h>

#include "core/operations.hpp"
#include "core/text.hpp"
#include "runner/cli/argument_numbers.hpp"

namespace kernlaw {
namespace {

constexpr std::string_view blank = " \t\r\n";
constexpr std::size_t max_depth = 64;

/// JSON in which a number keeps its text, and may be nan, inf, a hex word or a fraction.
struct Node {
  enum class Form : std::uint8_t { atom, list, object };

  Form form = Form::atom;
  std::string text;
  std::vector<Node> items;
  /// Of an object's member.
  std::string key;
};

class NodeReader {
 public:
  explicit NodeReader(std::string_view text) : rest_(text) {}

  Node read() {
    Node root = node(0);
    skip_blank();
    if (!rest_.empty()) throw expected("the end");
    return root;
  }

 private:
  InputError expected(std::string_view what) const {
    return InputError{fmt::format("expected {} at {}", what, rest_.empty() ? "the end" : excerpt(rest_))};
  }
  void skip_blank() { rest_.remove_prefix(std::min(rest_.find_first_not_of(blank), rest_.size())); }
  bool accept(char token) {
    skip_blank();
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(1);
    return found;
  }

  std::string atom() {
    if (!accept('"')) {
      const std::string_view bare = rest_.substr(0, rest_.find_first_of(" \t\r\n,:[](){}\""));
      if (bare.empty()) throw expected("a value");
      rest_.remove_prefix(bare.size());
      return std::string(bare);
    }
    std::string text;
    for (; !rest_.starts_with('"'); rest_.remove_prefix(1)) {
      if (rest_.starts_with('\\')) {
        if (rest_.find_first_of("\"\\/", 1) != 1) throw expected("one of the escapes \\\", \\\\ and \\/");
        rest_.remove_prefix(1);
      }
      if (rest_.empty()) throw expected("a closing quote");
      text += rest_.front();
    }
    rest_.remove_prefix(1);
    return text;
  }

  Node node(std::size_t depth) {
    // Round brackets are how Python prints a shape.
    const char closer = accept('[') ? ']' : accept('(') ? ')' : accept('{') ? '}' : '\0';
    if (closer == '\0') return {Node::Form::atom, atom()};
    if (depth == max_depth) throw InputError("it is nested past the limit of 64 levels");
    Node parent{closer == '}' ? Node::Form::object : Node::Form::list};
    while (!accept(closer)) {
      std::string key = closer == '}' ? atom() : "";
      if (closer == '}' && !accept(':')) throw expected("':'");
      parent.items.emplace_back(node(depth + 1)).key = std::move(key);
      if (accept(closer)) break;
      if (!accept(',')) throw expected(fmt::format("',' or '{}'", closer));
    }
    return parent;
  }

  std::string_view rest_;
};

bool names_a_file(std::string_view text) {
  return text.ends_with(".npy") || text.ends_with(".NPY") || text.ends_with(".npz") ||
         text.starts_with('/') || text.starts_with("./");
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
  if (!is_list) tensor.cells.push_back(parse_word(node.text));
  for (const Node& item : node.items) gather_cells(item, axis + 1, tensor);
}

Tensor tensor_of(const Node& node, const ArrayReader& read_array) {
  if (names_a_file(node.text)) return read_array(node.text);
  Tensor tensor;
  for (const Node* first = &node; first->form == Node::Form::list; first = first->items.data()) {
    if (tensor.shape.size() == max_rank) throw InputError("it is past the limit of rank 8");
    tensor.shape.push_back(first->items.size());
    if (first->items.empty()) break;
  }
  gather_cells(node, 0, tensor);
  return tensor;
}

Word scalar_of(const Node& node, const ArrayReader& read_array) {
  const Tensor tensor = tensor_of(node, read_array);
  if (tensor.cells.size() != 1)
    throw InputError(fmt::format("expected one number, not a tensor of shape {}", show(tensor.shape)));
  return tensor.cells.front();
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

Entry entry_of(const Node& node, const ArrayReader& read_array) {
  const std::vector<std::string> keys{"operands", "value", "grad"};
  if (node.form != Node::Form::object)
    throw InputError("an entry is an object with operands, value and grad");
  std::map<std::string, const Node*> members;
  for (const Node& item : node.items) {
    if (std::ranges::count(keys, item.key) == 0) throw InputError(unknown_name("key", item.key, keys));
    if (!members.emplace(item.key, &item).second) throw InputError("an entry gives '" + item.key + "' twice");
  }
  if (!members.contains("value")) throw InputError("an entry has no 'value'");
  Entry entry{.value = tensor_of(*members["value"], read_array)};
  entry.recorded_shape = entry.value.shape;
  if (members.contains("operands")) entry.operands = ids_of(*members["operands"]);
  if (members.contains("grad") && members["grad"]->text != "null")
    entry.grad = tensor_of(*members["grad"], read_array);
  return entry;
}

Tape tape_of(const Node& node, const ArrayReader& read_array) {
  Tape tape;
  for (const Node& item : items_of(node, R"([{"operands": [], "value": [1], "grad": [2]}])"))
    tape.push_back(entry_of(item, read_array));
  return tape;
}

Value value_of(Kind kind, const Node& node, const ArrayReader& read_array) {
  switch (kind) {
    case Kind::tensor:
    case Kind::updated:
      return tensor_of(node, read_array);
    case Kind::tape:
      return tape_of(node, read_array);
    case Kind::flag:
      return flag_of(node);
    case Kind::shape:
    case Kind::permutation:
      return shape_of(node);
    case Kind::ids:
      return ids_of(node);
    case Kind::scalar:
      return Scalar{scalar_of(node, read_array)};
    case Kind::natural:
      return parse_natural(atom_of(node));
    case Kind::rational:
      return names_a_file(node.text) ? exact_value(scalar_of(node, read_array))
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

}  // namespace

Value parse_value(const Parameter& parameter, std::string_view text, const ArrayReader& read_array) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  try {
    const Node node =
        names_a_file(text) ? Node{Node::Form::atom, std::string(text)} : NodeReader(text).read();
    return value_of(parameter.kind, node, read_array);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", parameter.name, error.what()));
  }
}

Call parse_call(std::string_view operation, const std::vector<std::string>& assignments,
                const ArrayReader& read_array) {
  Call call{&operation_named(operation), {}};
  if (call.operation->inner)
    throw InputError(
        fmt::format("{} is an inner definition of the specification, not an operation", operation));
  const std::vector<std::string_view> texts = texts_by_parameter(*call.operation, assignments);
  for (std::size_t i = 0; i < texts.size(); ++i)
    call.arguments.push_back(parse_value(call.operation->parameters[i], texts[i], read_array));
  validate(call);
  return call;
}

}  // namespace kernlaw
