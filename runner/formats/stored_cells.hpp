// What the readers of arrays share: a file's bytes, and the cells among them.
#pragma once

#include <filesystem>

#include "core/dtype.hpp"

namespace kernlaw {

/// Bytes whose number is known before any is read. Each function throws InputError with the cause.
class ByteSource {
 public:
  /// The bytes must outlive it.
  static ByteSource of(std::string_view bytes);
  static ByteSource open(const std::filesystem::path& path);

  Index left() const { return size_ - at_; }
  /// The count is at most `left`.
  void skip(Index count) { at_ += count; }
  void take(void* to, Index count);
  std::string header_part(Index count);

 private:
  using Copy = std::function<void(char* to, Index at, Index count)>;
  ByteSource(Index size, Copy copy) : size_(size), copy_(std::move(copy)) {}

  Index size_;
  Index at_ = 0;
  Copy copy_;
};

/// How a tensor lies in a file.
struct StoredCells {
  Shape shape;
  Element element = Element::float32;
  bool big_endian = false;
  bool fortran_order = false;
  /// Positions that are stored as int32.
  bool is_int32 = false;
};

/// Throws InputError past the limits on a rank or an extent.
void add_extent(Shape& shape, Index extent);
/// Throws InputError past the limit on cells.
Index stored_bytes(const StoredCells& stored);
/// The source has at least `stored_bytes` left.
Tensor read_cells(ByteSource& source, const StoredCells& stored);

/// The type of cells of so many bits that a file calls `stored_as`, such as "uint16": only --dtype can tell
/// it.
Element dtype_of_bits(std::string_view stored_as, int bits, std::optional<Element> dtype);

/// The start of a file's text, fit for a message.
std::string printable_start(std::string_view text, std::size_t most_bytes);

}  // namespace kernlaw
