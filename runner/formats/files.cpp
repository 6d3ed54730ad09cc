#include "runner/formats/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/algorithm/string.hpp>
#include <csignal>
#include <cstring>
#include <deque>
#include <fstream>

#include "core/descriptor.hpp"
#include "kernlaw/call.hpp"

namespace kernlaw {
namespace {

InputError file_error(std::string_view verb, const std::filesystem::path& path, std::string_view cause) {
  return InputError{fmt::format("cannot {} {}: {}", verb, path.string(), cause)};
}

/// A whole file beside the one that it is to replace. It is removed unless it is committed.
class Draft {
 public:
  Draft(const std::filesystem::path& path, std::string_view content)
      : path_(path), draft_(fmt::format("{}.{}.part", path.string(), getpid())) {
    // Past a limit on file size, a write should fail and not end the program.
    std::signal(SIGXFSZ, SIG_IGN);
    std::error_code error;
    if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
    if (error) throw file_error("write", path, error.message());
    const Descriptor file(open(draft_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
    if (!file) throw file_error("write", path, std::strerror(errno));
    while (!content.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(::write(file.get(), content.data(), content.size()));
      if (count < 0) break;
      content.remove_prefix(count);
    }
    if (content.empty() && fsync(file.get()) == 0) return;
    const std::string cause = std::strerror(errno);
    unlink(draft_.c_str());
    throw file_error("write", path, cause);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(draft_.c_str()); }

  void commit() const {
    if (std::rename(draft_.c_str(), path_.c_str()) != 0)
      throw file_error("write", path_, std::strerror(errno));
  }

 private:
  std::filesystem::path path_;
  std::string draft_;
};

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) throw file_error("read", path, std::strerror(errno));
  const auto check_size = [&](std::size_t bytes) {
    if (bytes > max_file_bytes) throw file_error("read", path, "it is past the limit of 1 GiB");
  };
  check_size(status.st_size);
  std::string content;
  content.reserve(status.st_size);
  std::array<char, 1 << 16> chunk{};
  while (const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), chunk.data(), chunk.size()))) {
    if (count < 0) throw file_error("read", path, std::strerror(errno));
    check_size(content.size() + count);
    content.append(chunk.data(), count);
  }
  return content;
}

std::string start_of(const std::filesystem::path& path, std::size_t most_bytes) {
  if (std::error_code unknown; !std::filesystem::is_regular_file(path, unknown)) return {};
  std::string start(most_bytes, '\0');
  start.resize(std::ifstream(path).read(start.data(), std::ssize(start)).gcount());
  return start;
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  Draft(path, content).commit();
}

void write_files(const std::vector<FileContent>& files) {
  std::deque<Draft> drafts;
  for (const FileContent& file : files) drafts.emplace_back(file.path, file.content);
  for (const Draft& draft : drafts) draft.commit();
}

std::string shell_word(std::string_view text) {
  if (!text.empty() && boost::all(text, boost::is_alnum() || boost::is_any_of("_-+=.,:/@%")))
    return std::string(text);
  return "'" + boost::replace_all_copy(std::string(text), "'", "'\\''") + "'";
}

}  // namespace kernlaw
