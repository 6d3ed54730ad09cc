// The options of `kernlaw check`, described once for the command line and for kernlaw.toml.
#pragma once

#include "runner/search/settings.hpp"

namespace kernlaw {

struct Option {
  /// Several values may be given, and for `commas` in one argument too. A `flag` takes none on the command
  /// line, and its text is "true" or "false".
  enum class Values : std::uint8_t { one, several, commas, flag };

  std::string name;
  std::string value_name;
  std::string help;
  Values values = Values::one;
  /// Throws InputError.
  std::function<void(Settings&, const std::vector<std::string>&)> apply;
};

const std::vector<Option>& check_options();

/// Applies a settings file. Its paths are taken from its own folder. Throws InputError, naming the file.
void apply_settings_file(const std::filesystem::path& file, Settings& settings);
/// The file's `out`, whatever else is wrong with it. Nothing if it has none that can be read.
std::optional<std::filesystem::path> out_of_settings_file(const std::filesystem::path& file);

}  // namespace kernlaw
