#include "runner/formats/json.hpp"

#include <fmt/format.h>

#include <set>

namespace kernlaw {
namespace {

constexpr std::size_t max_depth = 64;

/// Finds deep nesting, which would overflow the stack, and repeated keys, which the parser would silently
/// drop.
class StructureCheck : public Json::json_sax_t {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    keys_.pop_back();
    return true;
  }
  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) throw InputError(fmt::format("the key '{}' is given twice", name));
    return true;
  }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    throw InputError(fmt::format("it is not JSON: {}", message.substr(message.find("] ") + 2, 300)));
  }

 private:
  bool enter() {
    if (keys_.size() == max_depth) throw InputError("it is nested past the limit of 64 levels");
    keys_.emplace_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;
};

std::string flat(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void dump(const Json& json, const std::string& indent, std::string& text) {
  if (json.is_primitive() || json.empty()) {
    text += flat(json);
    return;
  }
  const bool is_plain =
      std::ranges::all_of(json, &Json::is_primitive) && (json.is_array() || flat(json).size() < 80);
  const std::string line = "\n" + indent + "  ";
  text += json.is_array() ? '[' : '{';
  std::size_t count = 0;
  for (auto item = json.begin(); item != json.end(); ++item, ++count) {
    const bool breaks = !is_plain || (json.size() > 8 && count % 8 == 0);
    text += (count > 0 ? "," : "") + (breaks ? line : count > 0 ? " " : "");
    if (json.is_object()) text += flat(item.key()) + ": ";
    dump(*item, indent + "  ", text);
  }
  if (!is_plain) text += "\n" + indent;
  text += json.is_array() ? ']' : '}';
}

}  // namespace

Json parse_json(std::string_view text) {
  StructureCheck check;
  Json::sax_parse(text, &check);
  return Json::parse(text);
}

std::string dump_json(const Json& json) {
  std::string text;
  dump(json, "", text);
  return text + "\n";
}

const Json& member(const Json& object, std::string_view key) {
  if (!object.is_object() || !object.contains(key)) throw InputError(fmt::format("'{}' is missing", key));
  return object.at(key);
}

std::string text_of(const Json& json, std::string_view what) {
  if (!json.is_string()) throw InputError(fmt::format("{} must be a string", what));
  return json.get<std::string>();
}

Index index_of(const Json& json, std::string_view what, Index most) {
  if (!json.is_number_unsigned()) throw InputError(fmt::format("{} must be a whole number, 0 or more", what));
  if (json.get<Index>() > most) throw InputError(fmt::format("{} is past the limit of {}", what, most));
  return json.get<Index>();
}

const Json& list_of(const Json& json, std::string_view what) {
  if (!json.is_array()) throw InputError(fmt::format("{} must be a list", what));
  return json;
}

std::vector<std::string> texts_of(const Json& json, std::string_view what) {
  std::vector<std::string> texts;
  for (const Json& item : list_of(json, what)) texts.push_back(text_of(item, what));
  return texts;
}

void check_format(const Json& document, Index latest) {
  const Index format = index_of(member(document, "format"), "the format");
  if (format == 0 || format > latest) {
    throw InputError(fmt::format("it has format {}, and this kernlaw reads {}", format,
                                 latest == 1 ? "format 1" : fmt::format("formats 1 to {}", latest)));
  }
}

}  // namespace kernlaw
