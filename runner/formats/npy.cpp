#include "runner/formats/npy.hpp"

#include <fmt/ranges.h>

#include <charconv>
#include <cstring>
#include <set>

#include "core/dtype.hpp"
#include "core/text.hpp"
#include "runner/formats/files.hpp"

namespace kernlaw {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr Index most_header_bytes = Index{1} << 20;

/// NumPy's name for a type such as "<f8", with the code itself.
std::string dtype_name(std::string_view descr) {
  static const std::map<char, std::string_view> numeric{
      {'f', "float"}, {'i', "int"}, {'u', "uint"}, {'c', "complex"}};
  static const std::map<char, std::string_view> others{
      {'b', "bool"}, {'O', "object"},     {'U', "str"},        {'S', "bytes"},
      {'V', "void"}, {'M', "datetime64"}, {'m', "timedelta64"}};
  const std::string code = printable_start(descr, 20);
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

InputError unsupported_dtype(std::string_view name) {
  return InputError{
      fmt::format("its dtype is {}, and only {} are supported", name, join(names_of(all_dtypes()), ", "))};
}

Element dtype_of_descr(std::string_view descr, std::optional<Element> given) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code == "V1" || code == "V2") return dtype_in_file(dtype_name(descr), {}, code[1] - '0', given);
  const std::optional<Element> found = find_dtype(
      [&](const DType& row) { return !code.empty() && row.npy_code == (code == "u2" ? "i2" : code); });
  if (!found || (code == "u2" && given && is_integer(*given))) throw unsupported_dtype(dtype_name(descr));
  return dtype_in_file(dtype_name(descr), found, dtype_of(*found).bytes, given);
}

/// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderReader {
 public:
  explicit HeaderReader(std::string_view text) : rest_(text) {}

  StoredCells read(std::optional<Element> dtype) {
    StoredCells header;
    std::set<std::string_view> seen;
    expect("{");
    items("}", [&] {
      const std::string_view key = quoted();
      expect(":");
      if (!seen.insert(key).second) throw InputError("its header gives a key twice");
      if (key == "descr") {
        if (accept("[") || accept("(")) throw unsupported_dtype("structured");
        const std::string_view descr = quoted();
        header.element = dtype_of_descr(descr, dtype);
        header.big_endian = descr.starts_with('>');
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False");
      } else if (key == "shape") {
        expect("(");
        items(")", [&] { add_extent(header.shape, extent()); });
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

  Index extent() {
    Index extent = UINT64_MAX;  // A number that does not fit leaves it so.
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
    if (error == std::errc::invalid_argument)
      throw InputError("its shape is not of whole numbers, 0 or more");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // As Python 2 wrote long integers.
    return extent;
  }

  std::string_view rest_;
};

StoredCells read_header(ByteSource& source, std::optional<Element> dtype) {
  if (source.left() == 0) throw InputError("it is empty");
  const std::string start = source.header_part(std::min<Index>(source.left(), magic.size()));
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
  if (length > most_header_bytes) throw InputError("its header is past the limit of 1 MiB");
  return HeaderReader(source.header_part(length)).read(dtype);
}

}  // namespace

Tensor read_npy(ByteSource source, std::optional<Element> dtype) {
  const Index size = source.left();
  const StoredCells stored = read_header(source, dtype);
  const Index needed = stored_bytes(stored);
  if (size > max_file_bytes) throw InputError("it is past the limit of 1 GiB");
  if (source.left() != needed) {
    throw InputError(fmt::format("it {}: its shape {} takes {} bytes, and {} follow the header",
                                 source.left() < needed ? "is truncated" : "has trailing bytes",
                                 show(stored.shape), needed, source.left()));
  }
  return read_cells(source, stored);
}

std::string npy_bytes(const Tensor& tensor) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t before_header = magic.size() + 4;
  const DType& format = dtype_of(tensor.element);
  const std::string code =
      numpy_has(format) ? std::string(format.npy_code) : fmt::format("u{}", format.bytes);
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", code,
                                   fmt::join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
  header.append(alignment - 1 - (before_header + header.size()) % alignment, ' ').push_back('\n');
  std::string bytes(magic);
  bytes.append({1, 0, static_cast<char>(header.size() & 0xffU), static_cast<char>(header.size() >> 8U)});
  bytes.append(header);
  // The header's length keeps the cells aligned.
  const std::size_t first_cell = bytes.size();
  bytes.resize(first_cell + tensor.cells.size() * format.bytes);
  cells_from_words(tensor.cells.data(), tensor.cells.size(), tensor.element, bytes.data() + first_cell);
  return bytes;
}

}  // namespace kernlaw
