#include "runner/saved_arrays.hpp"

#include <fmt/core.h>

#include <array>
#include <fstream>
#include <map>
#include <sstream>

#include "kernlaw/call.hpp"

namespace kernlaw {
namespace {

constexpr std::string_view heading = "# kernlaw eval may replace these arrays, which it wrote.\n";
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

InputError not_ours(const std::filesystem::path& file) {
  return InputError{fmt::format(
      "{} exists, and eval did not write it; remove it or give --out another folder", file.string())};
}

std::map<std::string, std::uint64_t> read_checksums(const std::filesystem::path& file) {
  std::map<std::string, std::uint64_t> sums;
  if (!std::filesystem::exists(file)) return sums;
  if (start_of(file, heading.size()) != heading) throw not_ours(file);
  std::istringstream lines(read_file(file).substr(heading.size()));
  std::uint64_t sum = 0;
  for (std::string name; lines >> std::hex >> sum >> name;) sums[name] = sum;
  return sums;
}

}  // namespace

void save_arrays(const std::filesystem::path& folder, std::vector<FileContent> arrays) {
  FileContent list{folder / ".kernlaw-eval", std::string(heading)};
  std::map<std::string, std::uint64_t> sums = read_checksums(list.path);
  for (const FileContent& array : arrays) {
    const std::uint64_t sum = checksum(array.content);
    std::uint64_t& listed = sums.try_emplace(array.path.filename().string(), sum).first->second;
    if (std::filesystem::exists(array.path)) {
      const std::optional<std::uint64_t> found = checksum_of_file(array.path);
      if (found != listed && found != sum) throw not_ours(array.path);
    }
    listed = sum;
  }
  for (const auto& [name, sum] : sums) list.content += fmt::format("{:016x} {}\n", sum, name);
  arrays.push_back(std::move(list));
  write_files(arrays);
}

}  // namespace kernlaw
