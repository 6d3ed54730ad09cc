#include "runner/formats/own_files.hpp"

#include <fmt/format.h>

#include <array>
#include <fstream>
#include <map>
#include <sstream>

#include "kernlaw/call.hpp"

namespace kernlaw {
namespace {

constexpr std::uint64_t empty_checksum = 0xcbf29ce484222325;

/// FNV-1a, since std::hash may differ between builds.
std::uint64_t checksum(std::string_view bytes, std::uint64_t sum = empty_checksum) {
  for (const char byte : bytes) sum = (sum ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return sum;
}

/// Read in pieces, since the largest result is past the limit of read_file.
std::optional<std::uint64_t> checksum_of_file(const std::filesystem::path& file) {
  if (!std::filesystem::is_regular_file(file)) return std::nullopt;
  std::ifstream stream(file, std::ios::binary);
  std::array<char, 1 << 16> piece{};
  std::uint64_t sum = empty_checksum;
  while (stream.read(piece.data(), piece.size()).gcount() > 0)
    sum = checksum({piece.data(), static_cast<std::size_t>(stream.gcount())}, sum);
  return stream.eof() ? std::optional(sum) : std::nullopt;
}

InputError not_ours(const std::filesystem::path& file, std::string_view command) {
  return InputError{
      fmt::format("{} exists, and {} did not write it or it has changed since; give --out another path, or "
                  "add --overwrite",
                  file.string(), command)};
}

std::map<std::string, std::uint64_t> read_checksums(const std::filesystem::path& file,
                                                    std::string_view heading) {
  std::map<std::string, std::uint64_t> sums;
  std::istringstream lines(read_file(file).substr(heading.size()));
  std::uint64_t sum = 0;
  for (std::string name; lines >> std::hex >> sum >> name;) sums[name] = sum;
  return sums;
}

constexpr std::size_t checksum_digits = 16;
constexpr std::string_view seal_label = blank_seal.substr(0, blank_seal.size() - checksum_digits);

}  // namespace

std::string sealed(std::string text) {
  const std::size_t seal = text.find(seal_label);
  text.replace(seal, blank_seal.size(), blank_seal);
  const std::string digits = fmt::format("{:016x}", checksum(text));
  return text.replace(seal + seal_label.size(), checksum_digits, digits);
}

void check_unedited(const std::filesystem::path& file, std::string_view command) {
  std::error_code unknown;
  if (!std::filesystem::exists(file, unknown) || std::filesystem::file_size(file, unknown) == 0) return;
  if (start_of(file, 100).find(seal_label) == std::string::npos) throw not_ours(file, command);
  const std::string text = read_file(file);
  if (sealed(text) != text) throw not_ours(file, command);
}

void save_listed_files(const std::filesystem::path& folder, std::vector<FileContent> files,
                       std::string_view command, bool overwrite) {
  FileContent list{folder / fmt::format(".kernlaw-{}", command),
                   fmt::format("# kernlaw {} may replace these arrays, which it wrote.\n", command)};
  std::map<std::string, std::uint64_t> sums;
  if (start_of(list.path, list.content.size()) == list.content) {
    sums = read_checksums(list.path, list.content);
  } else if (std::error_code unknown; !overwrite && std::filesystem::exists(list.path, unknown)) {
    throw not_ours(list.path, command);
  }
  for (const FileContent& file : files) {
    const std::uint64_t sum = checksum(file.content);
    std::uint64_t& listed = sums.try_emplace(file.path.filename().string(), sum).first->second;
    if (std::error_code unknown; !overwrite && std::filesystem::exists(file.path, unknown)) {
      const std::optional<std::uint64_t> found = checksum_of_file(file.path);
      if (found != listed && found != sum) throw not_ours(file.path, command);
    }
    listed = sum;
  }
  for (const auto& [name, sum] : sums) list.content += fmt::format("{:016x} {}\n", sum, name);
  files.push_back(std::move(list));
  write_files(files);
}

}  // namespace kernlaw
