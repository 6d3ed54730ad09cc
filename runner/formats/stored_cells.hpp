// What the readers of arrays share: a file's bytes, and the cells among them.
#pragma once

#include <filesystem>

#include "core/dtype.hpp"

namespace kernlaw {

/// Bytes whose number is known before any is read. Each function throws InputError with the cause.
class ByteSource {
 public:
  using Copy = std::function<void(char* to, Index at, Index count)>;
  ByteSource(Index size, Copy copy) : size_(size), copy_(std::move(copy)) {}
  /// The bytes must outlive it.
  static ByteSource of(std::string_view bytes);
  static ByteSource open(const std::filesystem::path& path);

  Index left() const { return size_ - at_; }
  /// The count is at most `left`.
  void skip(Index count) { at_ += count; }
  void take(void* to, Index count);
  std::string header_part(Index count);

 private:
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
};

/// Throws InputError past the limits on a rank or an extent.
void add_extent(Shape& shape, Index extent);
/// Throws InputError past the limit on cells.
Index stored_bytes(const StoredCells& stored);
/// The source has at least `stored_bytes` left.
Tensor read_cells(ByteSource& source, const StoredCells& stored);

/// The type of a tensor that a file stores as `stored`, if `wanted` is the one that its formula or --dtype
/// gives. Integers may be the bits of a float of their size. Without `stored` they are void, of so many
/// bytes.
Element dtype_in_file(std::string_view stored_as, std::optional<Element> stored, Index bytes,
                      std::optional<Element> wanted);
/// Gives a tensor of integers the type that is `wanted`, if its own stands for that.
Tensor as_wanted(Tensor tensor, std::optional<Element> wanted);

/// The start of a file's text, fit for a message.
std::string printable_start(std::string_view text, std::size_t most_bytes);

}  // namespace kernlaw
