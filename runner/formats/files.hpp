#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace kernlaw {

inline constexpr std::size_t max_file_bytes = std::size_t{1} << 30;

/// Throws InputError if the file cannot be read or is past the limit of 1 GiB.
std::string read_file(const std::filesystem::path& path);
/// The first bytes of a regular file, which show who wrote it. Empty for anything else.
std::string start_of(const std::filesystem::path& path, std::size_t most_bytes);

/// Writes the whole file or leaves what was there. Makes its folder. Throws InputError with the cause.
void write_file(const std::filesystem::path& path, std::string_view content);

struct FileContent {
  std::filesystem::path path;
  std::string content;
};
/// The same for several files. None is replaced until all have been written.
void write_files(const std::vector<FileContent>& files);

/// The text as one word of a shell command.
std::string shell_word(std::string_view text);

}  // namespace kernlaw
