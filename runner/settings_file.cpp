// kernlaw.toml.
#include <fmt/core.h>
#include <toml++/toml.h>

#include "core/text.hpp"
#include "runner/files.hpp"
#include "runner/options.hpp"

namespace kernlaw {
namespace {

constexpr std::size_t most_settings_bytes = 1 << 14;

std::string text_of(const toml::node& node) {
  if (node.is_string()) return node.as_string()->get();
  if (node.is_integer()) return std::to_string(node.as_integer()->get());
  if (node.is_floating_point()) return fmt::format("{}", node.as_floating_point()->get());
  throw InputError("a string or a number was expected");
}

std::vector<std::string> texts_of(const toml::node& node, const Option& option) {
  std::vector<std::string> texts;
  const auto add = [&](const toml::node& item) {
    std::string text = text_of(item);
    for (std::size_t comma = 0;
         option.values == Option::Values::commas && (comma = text.find(',')) != std::string::npos;) {
      texts.push_back(text.substr(0, comma));
      text.erase(0, text.find_first_not_of(' ', comma + 1));
    }
    texts.push_back(text);
  };
  if (!node.is_array() || option.values == Option::Values::one) return add(node), texts;
  for (const toml::node& item : *node.as_array()) add(item);
  return texts;
}

bool names_a_file(std::string_view key, std::string_view text) {
  if (key == "subject")
    return !text.starts_with("cmd:") && text.find_first_of("./") != std::string_view::npos;
  return key == "known" || key == "out" || (key == "python" && text.find('/') != std::string_view::npos);
}

void apply(std::string key, const toml::node& node, const std::filesystem::path& folder, Settings& settings) {
  std::ranges::replace(key, '_', '-');
  std::vector<std::string> names;
  for (const Option& option : check_options()) {
    names.push_back(option.name);
    if (option.name != key) continue;
    std::vector<std::string> texts = texts_of(node, option);
    if (texts.size() == 1 && !texts[0].empty() && names_a_file(key, texts[0])) texts[0] = folder / texts[0];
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
    for (const auto& [key, node] : table) {
      line = key.source().begin.line;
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
