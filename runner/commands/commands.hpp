// The commands. Each returns the exit status, or throws InputError.
#pragma once

#include "runner/settings.hpp"

namespace kernlaw::commands {

int check(const Settings& settings);

struct ReplayOptions {
  std::vector<std::string> files;
  /// If empty, the one that each case names.
  std::string subject;
  Freedoms allowed = freedom::none;
  SubjectOptions subject_options;
};
int replay(const ReplayOptions& options);

enum class Listing : std::uint8_t { text, json, markdown };
int list_laws(Listing listing);
int laws_against(const std::vector<std::string>& files, bool as_json);

/// Writes a small subject in "c" or "python", and never replaces a file.
int init(const std::string& language, const std::filesystem::path& folder);

/// Serves a subject of this process on the standard streams.
int host(const std::string& name);

}  // namespace kernlaw::commands
