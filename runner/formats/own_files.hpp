// Files that users may edit. One is replaced only while it is as kernlaw wrote it, or with --overwrite.
#pragma once

#include "runner/formats/files.hpp"

namespace kernlaw {

/// A text has this near its start, before anything of the user's, and `sealed` puts its checksum there.
inline constexpr std::string_view blank_seal = "checksum 0000000000000000";
std::string sealed(std::string text);
/// Throws InputError if the file exists, is not empty, and does not match its seal.
void check_unedited(const std::filesystem::path& file, std::string_view command);

/// For files that cannot hold a seal: their checksums go in the folder's .kernlaw-COMMAND. It writes all of
/// them, or throws InputError and writes none.
void save_listed_files(const std::filesystem::path& folder, std::vector<FileContent> files,
                       std::string_view command, bool overwrite);

}  // namespace kernlaw
