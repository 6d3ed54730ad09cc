#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "core/dtype.hpp"
#include "core/layout.hpp"
#include "core/limits.hpp"
#include "core/operations.hpp"
#include "core/text.hpp"
#include "subjects/protocol/protocol.hpp"

namespace kernlaw::protocol {
namespace {

using Json = nlohmann::ordered_json;

constexpr int most_depth = 64;

std::string dumped(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

[[noreturn]] void reject(const Json& json, std::string_view what, std::string_view should_be) {
  throw InputError(fmt::format("{} must be {}, not {:.80}", what, should_be, dumped(json)));
}

void check_keys(const Json& object, std::string_view what, const std::vector<std::string>& known) {
  if (!object.is_object()) reject(object, what, "an object");
  for (const auto& item : object.items()) {
    if (std::ranges::count(known, item.key()) == 0) throw InputError(unknown_name("key", item.key(), known));
  }
}

// Each of these gives what a member holds, which for a missing one is the default or else an error.

const Json& member(const Json& object, const char* key) {
  if (!object.contains(key)) throw InputError(fmt::format("the key '{}' is missing", key));
  return object[key];
}

const Json& list(const Json& object, const char* key) {
  if (!member(object, key).is_array()) reject(object[key], key, "a list");
  return object[key];
}

bool truth(const Json& object, const char* key, bool otherwise) {
  if (!object.contains(key)) return otherwise;
  if (!object[key].is_boolean()) reject(object[key], key, "true or false");
  return object[key].get<bool>();
}

std::string text(const Json& json, std::string_view what) {
  if (!json.is_string()) reject(json, what, "a string");
  return json.get<std::string>();
}

std::int64_t whole(const Json& json, std::string_view what, std::int64_t least, std::int64_t most) {
  if (!json.is_number_integer() || json.get<double>() < static_cast<double>(least) ||
      json.get<double>() > static_cast<double>(most))
    reject(json, what, fmt::format("a whole number from {} to {}", least, most));
  return json.get<std::int64_t>();
}

unsigned layouts_from(const Json& names) {
  std::vector<std::string> known(layout_names.begin(), layout_names.end());
  known.emplace_back("contiguous");
  unsigned layouts = 0;
  for (const Json& item : names) {
    const std::string name = text(item, "a layout");
    const auto found = std::ranges::find(known, name);
    if (found == known.end()) throw InputError(unknown_name("layout", name, known));
    layouts |= 1U << (found - known.begin());
  }
  return layouts & (is_only_padded(layouts) ? any_layout | padded_layout : any_layout);
}

Multiple multiple_from(const Json& json, const Operation& operation) {
  check_keys(json, "an item of multiple_of", {"factor", "argument", "axis"});
  Multiple multiple;
  multiple.factor = whole(member(json, "factor"), "factor", 1, max_cells);
  constexpr int rank = max_rank;
  if (json.contains("axis")) multiple.axis = static_cast<int>(whole(json["axis"], "axis", -rank, rank - 1));
  if (!json.contains("argument")) return multiple;
  multiple.argument = text(json["argument"], "argument");
  std::vector<std::string> tensors;
  for (const auto& [name, kind] : operation.parameters) {
    if (kind == Kind::tensor || kind == Kind::updated || kind == Kind::tape) tensors.emplace_back(name);
  }
  if (std::ranges::count(tensors, multiple.argument) == 0)
    throw InputError(unknown_name("tensor argument", multiple.argument, tensors));
  return multiple;
}

unsigned out_layouts_from(const Json& names) {
  const unsigned layouts = layouts_from(names);
  if ((layouts & broadcast_layout) != 0)
    reject(names, "out_layouts", "among contiguous, offset, permuted, padded, stepped, reversed and aliased");
  return layouts;
}

AxisLimit axis_limit_from(const std::string& axis, const Json& json) {
  const std::string what = fmt::format("axis {:.80}", axis);
  check_keys(json, what, {"min", "max", "multiple_of"});
  AxisLimit limit{axis};
  if (json.contains("min")) limit.min = whole(json["min"], "the min of " + what, 0, max_cells);
  if (json.contains("max"))
    limit.max = whole(json["max"], "the max of " + what, static_cast<std::int64_t>(limit.min), max_index);
  if (json.contains("multiple_of"))
    limit.multiple_of = whole(json["multiple_of"], "the multiple_of of " + what, 1, max_cells);
  return limit;
}

void read_axes(const Json& axes, const Operation& operation, Limits& limits) {
  if (!axes.is_object()) reject(axes, "axes", "an object");
  if (axes.empty()) return;
  try {
    for (const auto& item : axes.items()) limits.axes.push_back(axis_limit_from(item.key(), item.value()));
    check_axes(limits, signature_of(operation));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}\n  {}", error.what(), show(signature_of(operation))));
  }
}

Limits limits_from(const Json& json, const Operation& operation) {
  check_keys(json, "an operation",
             {"name", "layouts", "validates", "ranks", "min_extent", "max_extent", "multiple_of", "alignment",
              "same_shape", "axes", "out_layouts", "max_index", "unusable", "ways"});
  Limits limits;
  limits.validates = truth(json, "validates", true);
  limits.same_shape = truth(json, "same_shape", false);
  if (json.contains("layouts")) limits.layouts = layouts_from(list(json, "layouts"));
  if (json.contains("ranks")) {
    limits.ranks = 0;
    for (const Json& rank : list(json, "ranks")) limits.ranks |= 1U << whole(rank, "a rank", 0, max_rank);
    if (limits.ranks == 0) throw InputError("ranks lists no rank");
  }
  if (json.contains("min_extent")) limits.min_extent = whole(json["min_extent"], "min_extent", 0, max_cells);
  if (json.contains("max_extent")) {
    limits.max_extent =
        whole(json["max_extent"], "max_extent", static_cast<std::int64_t>(limits.min_extent), max_index);
  }
  if (json.contains("alignment")) {
    const Index alignment = whole(json["alignment"], "alignment", 1, buffer_alignment);
    if (!std::has_single_bit(alignment)) reject(json["alignment"], "alignment", "a power of two");
    limits.alignment = alignment;
  }
  if (json.contains("out_layouts")) limits.out_layouts = out_layouts_from(list(json, "out_layouts"));
  if (json.contains("max_index")) limits.max_index = whole(json["max_index"], "max_index", 1, max_index);
  Index common = 1;
  for (const Json& item : json.contains("multiple_of") ? list(json, "multiple_of") : Json::array()) {
    common = std::lcm(common, limits.multiples.emplace_back(multiple_from(item, operation)).factor);
    if (common > max_cells) throw InputError("the factors' common multiple is past the limit of 2^28");
  }
  if (json.contains("axes")) read_axes(json["axes"], operation, limits);
  return limits;
}

std::vector<Element> dtypes_from(const Json& names) {
  std::vector<Element> elements;
  for (const Json& name : names) {
    const Element dtype = float_dtype_named(text(name, "a dtype"));
    if (std::ranges::count(elements, dtype) == 0) elements.push_back(dtype);
  }
  if (elements.empty()) throw InputError("dtypes lists no type");
  return elements;
}

Json offer_json(const Operation& operation, const Limits& limits) {
  Json json{
      {"name", operation.name},       {"layouts", Json::array()},        {"validates", limits.validates},
      {"ranks", Json::array()},       {"min_extent", limits.min_extent}, {"max_extent", limits.max_extent},
      {"multiple_of", Json::array()}, {"alignment", limits.alignment},   {"same_shape", limits.same_shape},
      {"axes", Json::object()},       {"out_layouts", Json::array()},    {"max_index", limits.max_index}};
  for (std::size_t bit = 0; bit < std::numeric_limits<decltype(limits.ranks)>::digits; ++bit) {
    if (bit < layout_names.size() && (limits.layouts >> bit & 1U) != 0)
      json["layouts"].push_back(layout_names[bit]);
    if (bit < layout_names.size() && (limits.out_layouts >> bit & 1U) != 0)
      json["out_layouts"].push_back(layout_names[bit]);
    if ((limits.ranks >> bit & 1U) != 0) json["ranks"].push_back(bit);
  }
  for (const Multiple& multiple : limits.multiples) {
    Json& item = json["multiple_of"].emplace_back(Json{{"factor", multiple.factor}});
    if (!multiple.argument.empty()) item["argument"] = multiple.argument;
    if (multiple.axis) item["axis"] = *multiple.axis;
  }
  for (const AxisLimit& limit : limits.axes)
    json["axes"][limit.axis] = {{"min", limit.min}, {"max", limit.max}, {"multiple_of", limit.multiple_of}};
  return json;
}

Json parsed(std::string_view json) {
  const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
    if (depth > most_depth) throw InputError("the greeting is nested past the limit of 64");
    return true;
  };
  try {
    return Json::parse(json, limit_depth);
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("the greeting is not JSON: {}", error.what()));
  }
}

}  // namespace

Greeting greeting_of(const SubjectInfo& info) {
  Greeting greeting{{}, info};
  for (const Operation* operation : all_operations()) {
    if (info.offers.contains(operation)) greeting.operations.push_back(operation);
  }
  return greeting;
}

std::string greeting_json(const Greeting& greeting) {
  Json json{{"operations", Json::array()},
            {"details", greeting.info.details},
            {"dtypes", names_of(greeting.info.elements)}};
  for (const Operation* operation : greeting.operations)
    json["operations"].push_back(offer_json(*operation, greeting.info.offers.at(operation)));
  return dumped(json);
}

std::string error_json(std::string_view why) { return dumped(Json{{"error", why}}); }

Greeting decode_greeting(std::string_view bytes) {
  const Json json = parsed(bytes);
  // A subject that was written to release 0.2 may send `unasked`, which is ignored.
  check_keys(json, "the greeting", {"operations", "details", "dtypes", "error", "unasked"});
  if (json.contains("error")) throw InputError(text(json["error"], "error"));
  Greeting greeting;
  for (const Json& offer : list(json, "operations")) {
    if (!offer.is_object()) reject(offer, "an operation", "an object");
    const Operation& operation = operation_named(text(member(offer, "name"), "name"));
    try {
      if (!greeting.info.offers.emplace(&operation, limits_from(offer, operation)).second)
        throw InputError("it is offered twice");
      for (const Json& way : offer.contains("ways") ? list(offer, "ways") : Json::array())
        greeting.info.ways[&operation].push_back(text(way, "each of ways"));
      if (offer.contains("unusable"))
        greeting.info.unusable[&operation] = text(offer["unusable"], "unusable");
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", operation.name, error.what()));
    }
    greeting.operations.push_back(&operation);
  }
  if (greeting.operations.empty()) throw InputError("it offers no operation");
  if (json.contains("dtypes")) greeting.info.elements = dtypes_from(list(json, "dtypes"));
  if (!json.contains("details")) return greeting;
  if (!json["details"].is_object()) reject(json["details"], "details", "an object");
  for (const auto& item : json["details"].items())
    greeting.info.details[item.key()] = text(item.value(), "each of the details");
  return greeting;
}

}  // namespace kernlaw::protocol
