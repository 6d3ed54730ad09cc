// Calls and tensors in JSON, driven by each parameter's kind.
#include <fmt/format.h>

#include "core/layout.hpp"
#include "core/operations.hpp"
#include "core/room.hpp"
#include "core/text.hpp"
#include "runner/formats/cells_json.hpp"

namespace kernlaw {
namespace {

Json to_json(const Shape& shape) { return std::vector<Index>(shape.begin(), shape.end()); }

struct ValueJson {
  Json operator()(Index index) const { return index; }
  Json operator()(Scalar scalar) const { return scalar.given ? Json(*scalar.given) : Json(hex(scalar.word)); }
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

bool flag_from_json(const Json& object, const std::string& key) {
  const Json flag = object.value(key, Json(false));
  if (!flag.is_boolean()) throw InputError(key + " must be true or false");
  return flag.get<bool>();
}

/// In the order of Overlap.
constexpr std::array<std::string_view, 4> overlap_names{"none", "transposed", "ahead", "behind"};

Json layout_json(const Layout& layout, std::size_t rank) {
  Json axes = Json::array();
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const AxisLayout& along = layout.axes[axis];
    axes.push_back({{"depth", along.depth}, {"step", along.step}, {"gap", along.gap}});
    if (along.pitch_log2 != 0) axes.back()["pitch_log2"] = along.pitch_log2;
  }
  Json json{{"offset", layout.offset}, {"axes", axes}};
  if (layout.same_as_previous) json["same_as_previous"] = true;
  if (layout.overlap != Overlap::none)
    json["view_of_previous"] = overlap_names[static_cast<std::size_t>(layout.overlap)];
  if (layout.shifted_axis != 0) json["shifted_axis"] = layout.shifted_axis;
  return json;
}

Json arrangement_json(const Arrangement& arrangement) {
  Json json = Json::object();
  for (const Layout& layout : arrangement.results) {
    std::size_t rank = max_rank;
    while (rank > 0 && layout.axes[rank - 1] == AxisLayout{}) --rank;
    json["results"].push_back(layout_json(layout, rank));
  }
  if (arrangement.wide_guards) json["wide_guards"] = true;
  if (arrangement.moved) json["moved"] = true;
  if (const std::optional<Fence>& fence = arrangement.fence)
    json["fence"] = {{"tensor", fence->tensor}, {"after", fence->after}, {"alignment", fence->alignment}};
  if (const std::optional<Reuse>& reuse = arrangement.reuse)
    json["reuse"] = {{"result", reuse->result}, {"argument", reuse->argument}};
  for (const Repeat& repeat : arrangement.repeats)
    json["repeats"].push_back({{"axis", repeat.axis}, {"extent", repeat.extent}});
  return json;
}

Layout layout_from_json(const Json& json, std::size_t rank) {
  check_keys(json, {"offset", "axes", "same_as_previous", "view_of_previous", "shifted_axis"});
  Layout layout;
  layout.offset = static_cast<std::uint8_t>(index_of(member(json, "offset"), "a layout's offset", UINT8_MAX));
  layout.same_as_previous = flag_from_json(json, "same_as_previous");
  if (json.contains("view_of_previous")) {
    const std::string name = text_of(json["view_of_previous"], "view_of_previous");
    const auto* found = std::ranges::find(overlap_names, name);
    if (found == overlap_names.end())
      throw InputError(unknown_name("view", name, {overlap_names.begin(), overlap_names.end()}));
    layout.overlap = static_cast<Overlap>(found - overlap_names.begin());
  }
  if (json.contains("shifted_axis"))
    layout.shifted_axis =
        static_cast<std::uint8_t>(index_of(json["shifted_axis"], "shifted_axis", max_rank - 1));
  const Json& axes = list_of(member(json, "axes"), "a layout's axes");
  if (axes.size() != rank) throw InputError("a layout must have as many axes as its tensor");
  for (std::size_t axis = 0; axis < rank; ++axis) {
    check_keys(axes[axis], {"step", "depth", "gap", "pitch_log2"});
    const Json& step = member(axes[axis], "step");
    if (!step.is_number_integer() || std::abs(step.get<double>()) > INT8_MAX)
      throw InputError("a layout's step must be from -127 to 127");
    layout.axes[axis] = {
        static_cast<std::uint8_t>(index_of(member(axes[axis], "depth"), "a layout's depth", UINT8_MAX)),
        step.get<std::int8_t>(),
        static_cast<std::uint8_t>(index_of(member(axes[axis], "gap"), "a layout's gap", UINT8_MAX)),
        static_cast<std::uint8_t>(
            index_of(axes[axis].value("pitch_log2", Json(0U)), "a layout's pitch_log2", 33))};
  }
  return layout;
}

Arrangement arrangement_from_json(const Json& json) {
  check_keys(json, {"results", "wide_guards", "moved", "fence", "reuse", "repeats"});
  Arrangement arrangement{.wide_guards = flag_from_json(json, "wide_guards"),
                          .moved = flag_from_json(json, "moved")};
  const Json results = json.value("results", Json::array());
  for (const Json& layout : list_of(results, "results")) {
    check_keys(layout, {"offset", "axes"});
    const std::size_t rank = list_of(member(layout, "axes"), "a layout's axes").size();
    if (rank > max_rank) throw InputError("a result's layout is past the limit of rank 8");
    arrangement.results.push_back(layout_from_json(layout, rank));
  }
  const auto place_in = [](const Json& object, const char* key) {
    return static_cast<std::uint8_t>(index_of(member(object, key), key, UINT8_MAX));
  };
  if (json.contains("reuse")) {
    check_keys(json["reuse"], {"result", "argument"});
    arrangement.reuse = Reuse{place_in(json["reuse"], "result"), place_in(json["reuse"], "argument")};
  }
  const Json repeats = json.value("repeats", Json::array());
  for (const Json& repeat : list_of(repeats, "repeats")) {
    check_keys(repeat, {"axis", "extent"});
    arrangement.repeats.push_back({place_in(repeat, "axis"), index_of(member(repeat, "extent"), "extent")});
  }
  if (!json.contains("fence")) return arrangement;
  const Json& fence = json["fence"];
  check_keys(fence, {"tensor", "after", "alignment"});
  arrangement.fence = Fence{
      static_cast<std::uint8_t>(index_of(member(fence, "tensor"), "a fence's tensor", UINT8_MAX)),
      flag_from_json(fence, "after"),
      static_cast<std::uint16_t>(index_of(member(fence, "alignment"), "a fence's alignment", aligned_bytes))};
  return arrangement;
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

Value value_from_json(const Json& json, const Parameter& parameter, bool is_of_formula) {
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
      if (is_of_formula && json.is_number()) return given_scalar(json.get<double>());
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
  Json json{{"dtype", name_of(tensor.element)}, {"shape", to_json(tensor.shape)}};
  add_cells(json, tensor);
  if (tensor.layout != Layout{}) json["layout"] = layout_json(tensor.layout, tensor.shape.size());
  return json;
}

Json to_json(const Call& call) {
  Json arguments = Json::object();
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    Json json = std::visit(ValueJson{}, call.arguments[i]);
    // A law may pass an aliased tensor on to a call in which it has no twin.
    if (json.contains("layout") && !is_alias(call, i)) json["layout"].erase("same_as_previous");
    if (json.contains("layout") && !overlaps_previous(call, i)) {
      json["layout"].erase("view_of_previous");
      json["layout"].erase("shifted_axis");
    }
    arguments[std::string(call.operation->parameters[i].name)] = std::move(json);
  }
  Json json{{"operation", call.operation->name}, {"arguments", std::move(arguments)}};
  if (call.arrangement != Arrangement{}) json["arrangement"] = arrangement_json(call.arrangement);
  return json;
}

Tensor tensor_from_json(const Json& json, std::string_view what) {
  check_keys(json, {"shape", "dtype", "words", "packed", "layout"});
  const std::string dtype = text_of(member(json, "dtype"), "dtype");
  const Element element = dtype_named(dtype);
  Tensor tensor{shape_from_json(member(json, "shape"), what), {}, {}, element};
  require_room(cell_count(tensor.shape), what);
  read_cells(json, what, tensor);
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
    call.arguments.push_back(
        value_from_json(member(arguments, parameter.name), parameter, is_formula(*call.operation)));
  }
  if (json.contains("arrangement")) call.arrangement = arrangement_from_json(json["arrangement"]);
  validate(call);
  return call;
}

}  // namespace kernlaw
