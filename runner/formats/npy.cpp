#include "runner/formats/npy.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstring>
#include <fstream>
#include <set>

#include "core/layout.hpp"
#include "core/operations.hpp"
#include "core/text.hpp"
#include "runner/formats/files.hpp"

namespace kernlaw {
namespace {

static_assert(std::endian::native == std::endian::little, "cells are copied as they lie in memory");

constexpr std::string_view magic = "\x93NUMPY";
constexpr Index most_header_bytes = Index{1} << 20;

/// Bytes whose number is known before any is read.
struct Source {
  Index left = 0;
  std::function<void(char* to, Index count)> copy;

  void take(void* to, Index count) {
    if (count > 0) copy(static_cast<char*>(to), count);
    left -= count;
  }
  std::string header_part(Index count) {
    if (count > left) throw InputError("it is truncated within its header");
    if (count > most_header_bytes) throw InputError("its header is past the limit of 1 MiB");
    std::string part(count, '\0');
    take(part.data(), count);
    return part;
  }
};

/// NumPy's name for a type such as "<f8", with the code itself.
std::string dtype_name(std::string_view descr) {
  static const std::map<char, std::string_view> numeric{
      {'f', "float"}, {'i', "int"}, {'u', "uint"}, {'c', "complex"}};
  static const std::map<char, std::string_view> others{
      {'b', "bool"}, {'O', "object"},     {'U', "str"},        {'S', "bytes"},
      {'V', "void"}, {'M', "datetime64"}, {'m', "timedelta64"}};
  std::string code(descr.substr(0, 20));
  std::ranges::replace_if(
      code, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  const std::size_t at = code.find_first_not_of("<>|=");
  if (at != std::string::npos) {
    unsigned bytes = 0;
    std::from_chars(code.data() + at + 1, code.data() + code.size(), bytes);
    if (numeric.contains(code[at]) && bytes > 0)
      return fmt::format("{}{} ('{}')", numeric.at(code[at]), Index{bytes} * 8, code);
    if (others.contains(code[at])) return fmt::format("{} ('{}')", others.at(code[at]), code);
  }
  return "'" + code + "'";
}

struct Header {
  Shape shape;
  bool big_endian = false;
  bool fortran_order = false;
};

/// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderReader {
 public:
  explicit HeaderReader(std::string_view text) : rest_(text) {}

  Header read() {
    Header header;
    std::set<std::string_view> seen;
    expect("{");
    items("}", [&] {
      const std::string_view key = quoted();
      expect(":");
      if (!seen.insert(key).second) throw InputError("its header gives a key twice");
      if (key == "descr") {
        header.big_endian = is_big_endian_float32();
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False");
      } else if (key == "shape") {
        expect("(");
        items(")", [&] { add_extent(header.shape); });
      } else {
        throw InputError("its header has a key other than descr, fortran_order and shape");
      }
    });
    if (seen.size() != 3) throw InputError("its header lacks one of descr, fortran_order and shape");
    skip_space();
    if (!rest_.empty()) throw InputError("its header goes on after the dictionary");
    return header;
  }

 private:
  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  bool accept(std::string_view token) {
    skip_space();
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }
  void expect(std::string_view token) {
    if (!accept(token)) throw InputError(fmt::format("its header is malformed: expected '{}'", token));
  }
  void items(std::string_view closer, const std::function<void()>& item) {
    while (!accept(closer)) {
      item();
      if (!accept(",")) return expect(closer);
    }
  }
  std::string_view quoted() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect({&quote, 1});
    return text;
  }

  bool is_big_endian_float32() {
    if (accept("[") || accept("("))
      throw InputError("its dtype is structured, and only float32 is supported");
    const std::string_view descr = quoted();
    if (descr == "<f4" || descr == "=f4" || descr == "|f4" || descr == "f4") return false;
    if (descr == ">f4") return true;
    throw InputError(fmt::format("its dtype is {}, and only float32 is supported", dtype_name(descr)));
  }

  void add_extent(Shape& shape) {
    Index extent = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
    if (error == std::errc::invalid_argument)
      throw InputError("its shape is not of whole numbers, 0 or more");
    if (error != std::errc{} || extent > max_index)
      throw InputError("an extent is past the limit of 2^32 - 1");
    if (shape.size() == max_rank) throw InputError("its shape is past the limit of rank 8");
    shape.push_back(extent);
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // As Python 2 wrote long integers.
  }

  std::string_view rest_;
};

Header read_header(Source& source) {
  if (source.left == 0) throw InputError("it is empty");
  const std::string start = source.header_part(std::min<Index>(source.left, magic.size()));
  if (start.starts_with("PK"))
    throw InputError("it is a zip archive, such as .npz; save one array with numpy.save");
  if (!magic.starts_with(start)) throw InputError("it does not begin with \\x93NUMPY");
  const std::string version = source.header_part(2);
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    throw InputError(fmt::format("it has version {}.{}, and this kernlaw reads 1.0, 2.0 and 3.0",
                                 version[0] & 0xff, version[1] & 0xff));
  }
  const std::string length_bytes = source.header_part(version[0] == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return HeaderReader(source.header_part(length)).read();
}

Tensor read_cells(Source& source, const Header& header) {
  const Index count = cell_count(header.shape);
  if (!header.fortran_order || count == 0) {
    Tensor tensor{header.shape, std::vector<Word>(count)};
    source.take(tensor.cells.data(), source.left);
    return tensor;
  }
  std::vector<float> columns(count);
  source.take(columns.data(), source.left);
  Strides strides;
  std::int64_t stride = 1;
  for (const Index extent : header.shape) {
    strides.push_back(stride);
    stride *= static_cast<std::int64_t>(extent);
  }
  return read(ConstView{columns.data(), header.shape, strides});
}

Tensor read_array(Source source) {
  const Index size = source.left;
  const Header header = read_header(source);
  const Index count = cell_count(header.shape);
  if (count > max_cells)
    throw InputError(fmt::format("its shape {} is past the limit of 2^28 cells", show(header.shape)));
  if (size > max_file_bytes) throw InputError("it is past the limit of 1 GiB");
  if (const Index needed = count * sizeof(Word); source.left != needed) {
    throw InputError(fmt::format("it {}: its shape {} takes {} bytes, and {} follow the header",
                                 source.left < needed ? "is truncated" : "has trailing bytes",
                                 show(header.shape), needed, source.left));
  }
  Tensor tensor = read_cells(source, header);
  if (header.big_endian) {
    for (Word& word : tensor.cells) word = __builtin_bswap32(word);
  }
  return tensor;
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  return read_array(
      {bytes.size(), [&](char* to, Index count) { bytes.remove_prefix(bytes.copy(to, count)); }});
}

Tensor read_npy(const std::filesystem::path& path) {
  std::error_code has_no_size;
  const Index size = std::filesystem::file_size(path, has_no_size);
  std::ifstream file;
  if (!has_no_size) file.open(path, std::ios::binary);
  // A pipe has to be read to its end first, and read_file names the cause if there is nothing to read.
  const std::string bytes = file.is_open() ? "" : read_file(path);
  try {
    if (!file.is_open()) return parse_npy(bytes);
    return read_array({size, [&](char* to, Index count) {
                         if (!file.read(to, static_cast<std::streamsize>(count)))
                           throw InputError("it could not be read to its end");
                       }});
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} is not a usable .npy file: {}", path.string(), error.what()));
  }
}

std::string npy_bytes(const Tensor& tensor) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t before_header = magic.size() + 4;
  std::vector<std::string> extents;
  for (const Index extent : tensor.shape) extents.push_back(std::to_string(extent));
  std::string header = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}{}), }}",
                                   join(extents, ", "), extents.size() == 1 ? "," : "");
  header.append(alignment - 1 - (before_header + header.size()) % alignment, ' ').push_back('\n');
  std::string bytes(magic);
  bytes.append({1, 0, static_cast<char>(header.size() & 0xffU), static_cast<char>(header.size() >> 8U)});
  bytes.append(header);
  if (!tensor.cells.empty())
    bytes.append(reinterpret_cast<const char*>(tensor.cells.data()), tensor.cells.size() * sizeof(Word));
  return bytes;
}

}  // namespace kernlaw
