// kernlaw.toml.
#include <fmt/format.h>
#include <toml++/toml.h>

#include "core/text.hpp"
#include "runner/cli/options.hpp"
#include "runner/formats/files.hpp"

namespace kernlaw {
namespace {

constexpr std::size_t most_settings_bytes = 1 << 14;

std::string text_of(const toml::node& node) {
  if (node.is_string()) return node.as_string()->get();
  if (node.is_integer()) return std::to_string(node.as_integer()->get());
  if (node.is_floating_point()) return fmt::format("{}", node.as_floating_point()->get());
  throw InputError("a string or a number was expected");
}

/// NAME=VALUE for each key of a table.
std::vector<std::string> assignments_of(const toml::table& table) {
  std::vector<std::string> assignments;
  for (const auto& [key, value] : table) {
    const std::string text =
        value.is_boolean() ? fmt::format("{}", value.as_boolean()->get()) : text_of(value);
    assignments.push_back(std::string(key.str()) + "=" + text);
  }
  return assignments;
}

std::vector<std::string> texts_of(const toml::node& node, const Option& option) {
  if (option.values == Option::Values::flag) {
    if (!node.is_boolean()) throw InputError(option.name + " is true or false");
    return {node.as_boolean()->get() ? "true" : "false"};
  }
  std::vector<std::string> texts;
  const auto add = [&](const toml::node& item) {
    if (item.is_table() && option.value_name.find('=') != std::string::npos) {
      std::vector<std::string> assignments = assignments_of(*item.as_table());
      if (option.name == "shape") assignments = {join(assignments, ",")};
      texts.insert(texts.end(), assignments.begin(), assignments.end());
      return;
    }
    std::string text = text_of(item);
    for (std::size_t comma = 0;
         option.values == Option::Values::commas && (comma = text.find(',')) != std::string::npos;) {
      texts.push_back(text.substr(0, comma));
      text.erase(0, text.find_first_not_of(' ', comma + 1));
    }
    texts.push_back(text);
  };
  if (!node.is_array() || option.values == Option::Values::one) {
    add(node);
    return texts;
  }
  for (const toml::node& item : *node.as_array()) add(item);
  return texts;
}

bool is_path_setting(std::string_view key, std::string_view text) {
  if (key == "subject")
    return !text.starts_with("cmd:") && text.find_first_of("./") != std::string_view::npos;
  return key == "known" || key == "formulas" || key == "out" ||
         (key == "python" && text.find('/') != std::string_view::npos);
}

void apply(std::string key, const toml::node& node, const std::filesystem::path& folder, Settings& settings) {
  std::ranges::replace(key, '_', '-');
  std::vector<std::string> names;
  for (const Option& option : check_options()) {
    names.push_back(option.name);
    if (option.name != key) continue;
    std::vector<std::string> texts = texts_of(node, option);
    for (std::string& text : texts) {
      if (!text.empty() && is_path_setting(key, text)) text = folder / text;
    }
    return option.apply(settings, texts);
  }
  throw InputError(unknown_name("setting", key, names));
}

toml::table parse(const std::string& text) {
  // The parser recurses once for each part of a dotted key.
  if (text.size() > most_settings_bytes) throw InputError("the file is past the limit of 16 KiB");
  return toml::parse(text);
}

}  // namespace

std::optional<std::filesystem::path> out_of_settings_file(const std::filesystem::path& file) {
  // A pipe could not be read a second time.
  if (std::error_code unknown; !std::filesystem::is_regular_file(file, unknown)) return std::nullopt;
  try {
    const toml::table table = parse(read_file(file));
    if (!table.contains("out")) return std::nullopt;
    Settings settings;
    apply("out", *table.get("out"), file.parent_path(), settings);
    return settings.out;
  } catch (const std::runtime_error&) {
    return std::nullopt;  // apply_settings_file names the cause.
  }
}

void apply_settings_file(const std::filesystem::path& file, Settings& settings) {
  const std::string text = read_file(file);
  toml::source_index line = 1;
  try {
    const toml::table table = parse(text);
    if (table.contains("cases") && table.contains("time"))
      throw InputError("cases and time exclude each other");
    // Other keys may name its operations.
    if (const toml::node* files = table.get("formulas")) {
      line = files->source().begin.line;
      apply("formulas", *files, file.parent_path(), settings);
    }
    for (const auto& [key, node] : table) {
      line = key.source().begin.line;
      if (key == "formulas") continue;
      if (key != "format") {
        apply(std::string(key.str()), node, file.parent_path(), settings);
      } else if (text_of(node) != "1") {
        throw InputError(fmt::format("it has format {}, and this kernlaw reads format 1", text_of(node)));
      }
    }
  } catch (const toml::parse_error& error) {
    throw InputError(fmt::format("{}:{}: {}", file.string(), error.source().begin.line, error.description()));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}:{}: {}", file.string(), line, error.what()));
  }
}

}  // namespace kernlaw
