// Calls and tensors in JSON, driven by the table of operations.
#include <fmt/core.h>

#include <charconv>

#include "core/layout.hpp"
#include "core/operations.hpp"
#include "core/text.hpp"
#include "runner/json.hpp"

namespace kernlaw {
namespace {

Json to_json(const Shape& shape) { return std::vector<Index>(shape.begin(), shape.end()); }

struct ValueJson {
  Json operator()(Index index) const { return index; }
  Json operator()(Scalar scalar) const { return hex(scalar.word); }
  Json operator()(const Shape& shape) const { return to_json(shape); }
  Json operator()(const Ids& ids) const { return ids; }
  Json operator()(const Natural& number) const { return number.get_str(); }
  Json operator()(const Rational& number) const { return number.get_str(); }
  Json operator()(const Tensor& tensor) const { return kernlaw::to_json(tensor); }
  Json operator()(const Tape& tape) const {
    Json entries = Json::array();
    for (const Entry& entry : tape) {
      Json saved = Json::array();
      for (const Tensor& tensor : entry.saved) saved.push_back((*this)(tensor));
      entries.push_back({{"operands", entry.operands},
                         {"recorded_shape", to_json(entry.recorded_shape)},
                         {"value", (*this)(entry.value)},
                         {"saved", saved},
                         {"grad", entry.grad ? (*this)(*entry.grad) : Json()}});
    }
    return entries;
  }
};

/// A misspelt optional key would otherwise be ignored, and the case quietly become another.
void check_keys(const Json& object, const std::vector<std::string>& known) {
  if (!object.is_object()) throw InputError(fmt::format("an object with '{}' was expected", known.front()));
  for (const auto& item : object.items()) {
    if (std::ranges::count(known, item.key()) == 0) throw InputError(unknown_name("key", item.key(), known));
  }
}

Word word_from_json(const Json& json, std::string_view what) {
  const std::string text = json.is_string() ? json.get<std::string>() : "";
  Word word = 0;
  const char* end = text.data() + text.size();
  if (text.size() != 10 || text[0] != '0' || std::tolower(text[1]) != 'x' ||
      std::from_chars(text.data() + 2, end, word, 16).ptr != end) {
    throw InputError(
        fmt::format("{} holds {}, which is not a word like \"0x3f800000\"", what, json.dump().substr(0, 40)));
  }
  return word;
}

Ids ids_from_json(const Json& json, std::string_view what) {
  Ids ids;
  for (const Json& id : list_of(json, what)) ids.push_back(index_of(id, what));
  return ids;
}

Shape shape_from_json(const Json& json, std::string_view what) {
  if (list_of(json, what).size() > max_rank)
    throw InputError(fmt::format("{} is past the limit of rank 8", what));
  Shape shape;
  for (const Json& extent : json)
    shape.push_back(index_of(extent, fmt::format("an extent of {}", what), max_index));
  return shape;
}

Rational rational_from_json(const Json& json, std::string_view what) {
  const std::string text = json.is_number_integer() ? json.dump() : text_of(json, what);
  if (text.size() > max_number_bits)
    throw InputError(fmt::format("{} is past the limit of 4,096 bits", what));
  Rational number;
  if (text.find_first_not_of("-/0123456789") != std::string::npos || number.set_str(text, 10) != 0 ||
      number.get_den() <= 0) {
    throw InputError(fmt::format("{} must be a number like \"12\" or \"9/10\"", what));
  }
  number.canonicalize();
  return number;
}

Layout layout_from_json(const Json& json, std::size_t rank) {
  check_keys(json, {"offset", "axes", "same_as_previous"});
  Layout layout;
  layout.offset = static_cast<std::uint8_t>(index_of(member(json, "offset"), "a layout's offset", 255));
  const Json alias = json.value("same_as_previous", Json(false));
  if (!alias.is_boolean()) throw InputError("same_as_previous must be true or false");
  layout.same_as_previous = alias.get<bool>();
  const Json& axes = list_of(member(json, "axes"), "a layout's axes");
  if (axes.size() != rank) throw InputError("a layout must have as many axes as its tensor");
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const Json& step = member(axes[axis], "step");
    if (!step.is_number_integer() || std::abs(step.get<double>()) > 127)
      throw InputError("a layout's step must be from -127 to 127");
    layout.axes[axis] = {
        static_cast<std::uint8_t>(index_of(member(axes[axis], "depth"), "a layout's depth", 255)),
        step.get<std::int8_t>(),
        static_cast<std::uint8_t>(index_of(member(axes[axis], "gap"), "a layout's gap", 255))};
  }
  return layout;
}

Tape tape_from_json(const Json& json) {
  Tape tape;
  for (const Json& item : list_of(json, "the tape")) {
    Entry& entry = tape.emplace_back(Entry{ids_from_json(member(item, "operands"), "operands"),
                                           shape_from_json(member(item, "recorded_shape"), "recorded_shape"),
                                           tensor_from_json(member(item, "value"), "value")});
    for (const Json& saved : list_of(member(item, "saved"), "saved"))
      entry.saved.push_back(tensor_from_json(saved, "saved"));
    if (!member(item, "grad").is_null()) entry.grad = tensor_from_json(item["grad"], "grad");
  }
  return tape;
}

Value value_from_json(const Json& json, const Parameter& parameter) {
  const std::string_view name = parameter.name;
  switch (parameter.kind) {
    case Kind::tensor:
    case Kind::updated:
      return tensor_from_json(json, name);
    case Kind::tape:
      return tape_from_json(json);
    case Kind::shape:
    case Kind::permutation:
      return shape_from_json(json, name);
    case Kind::ids:
      return ids_from_json(json, name);
    case Kind::scalar:
      return Scalar{word_from_json(json, name)};
    case Kind::rational:
      return rational_from_json(json, name);
    case Kind::natural: {
      const Rational number = rational_from_json(json, name);
      if (number.get_den() != 1) throw InputError(fmt::format("{} must be a whole number", name));
      return number.get_num();
    }
    default:
      return index_of(json, name);
  }
}

}  // namespace

Json to_json(const Tensor& tensor) {
  Json json{{"dtype", "float32"}, {"shape", to_json(tensor.shape)}, {"words", Json::array()}};
  for (const Word word : tensor.cells) json["words"].push_back(hex(word));
  if (tensor.layout == Layout{}) return json;
  Json axes = Json::array();
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const AxisLayout& along = tensor.layout.axes[axis];
    axes.push_back({{"depth", along.depth}, {"step", along.step}, {"gap", along.gap}});
  }
  json["layout"] = {{"offset", tensor.layout.offset}, {"axes", axes}};
  if (tensor.layout.same_as_previous) json["layout"]["same_as_previous"] = true;
  return json;
}

Json to_json(const Call& call) {
  Json arguments = Json::object();
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    Json& json = arguments[std::string(call.operation->parameters[i].name)] =
        std::visit(ValueJson{}, call.arguments[i]);
    // A law may pass an aliased tensor on to a call in which it has no twin.
    if (json.contains("layout") && !is_alias(call, i)) json["layout"].erase("same_as_previous");
  }
  return {{"operation", call.operation->name}, {"arguments", arguments}};
}

Tensor tensor_from_json(const Json& json, std::string_view what) {
  check_keys(json, {"shape", "dtype", "words", "layout"});
  const std::string dtype = text_of(member(json, "dtype"), "dtype");
  if (dtype != "float32")
    throw InputError(fmt::format("{} has dtype {}, and only float32 is supported", what, dtype));
  Tensor tensor{shape_from_json(member(json, "shape"), what)};
  if (cell_count(tensor.shape) > max_cells)
    throw InputError(fmt::format("{} is past the limit of 2^28 cells", what));
  for (const Json& word : list_of(member(json, "words"), "words"))
    tensor.cells.push_back(word_from_json(word, what));
  if (tensor.cells.size() != cell_count(tensor.shape)) {
    throw InputError(fmt::format("{} has {} words, but its shape {} has {} cells", what, tensor.cells.size(),
                                 show(tensor.shape), cell_count(tensor.shape)));
  }
  if (json.contains("layout")) tensor.layout = layout_from_json(json["layout"], tensor.shape.size());
  return tensor;
}

Call call_from_json(const Json& json) {
  Call call{&operation_named(text_of(member(json, "operation"), "the operation")), {}};
  std::vector<std::string> names;
  for (const Parameter& parameter : call.operation->parameters) names.emplace_back(parameter.name);
  const Json& arguments = member(json, "arguments");
  check_keys(arguments, names);
  for (const Parameter& parameter : call.operation->parameters) {
    call.arguments.push_back(value_from_json(member(arguments, parameter.name), parameter));
  }
  validate(call);
  return call;
}

}  // namespace kernlaw
