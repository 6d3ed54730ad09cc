#include "runner/formats/stored_cells.hpp"

#include <fmt/format.h>

#include <fstream>
#include <memory>
#include <numeric>

#include "core/layout.hpp"
#include "core/operations.hpp"
#include "core/room.hpp"
#include "core/text.hpp"
#include "runner/formats/files.hpp"

namespace kernlaw {
namespace {

static_assert(std::endian::native == std::endian::little, "cells are copied as they lie in memory");

template <class Bits>
std::vector<Bits> take_bits(ByteSource& source, const StoredCells& stored) {
  std::vector<Bits> cells(cell_count(stored.shape));
  source.take(cells.data(), cells.size() * sizeof(Bits));
  if (stored.big_endian) {
    for (Bits& cell : cells) cell = static_cast<Bits>(__builtin_bswap64(cell) >> (64 - 8 * sizeof(Bits)));
  }
  return cells;
}

}  // namespace

ByteSource ByteSource::of(std::string_view bytes) {
  return {bytes.size(), [bytes](char* to, Index at, Index count) { bytes.copy(to, count, at); }};
}

ByteSource ByteSource::open(const std::filesystem::path& path) {
  std::error_code has_no_size;
  const Index size = std::filesystem::file_size(path, has_no_size);
  const auto file = std::make_shared<std::ifstream>();
  if (!has_no_size) file->open(path, std::ios::binary);
  if (file->is_open()) {
    return {size, [file](char* to, Index at, Index count) {
              if (!file->seekg(static_cast<std::streamoff>(at)).read(to, static_cast<std::streamsize>(count)))
                throw InputError("it could not be read to its end");
            }};
  }
  // A pipe has to be read to its end first, and read_file names the cause if there is nothing to read.
  const auto bytes = std::make_shared<std::string>(read_file(path));
  return {bytes->size(), [bytes](char* to, Index at, Index count) { bytes->copy(to, count, at); }};
}

void ByteSource::take(void* to, Index count) {
  if (count > 0) copy_(static_cast<char*>(to), at_, count);
  skip(count);
}

std::string ByteSource::header_part(Index count) {
  if (count > left()) throw InputError("it is truncated within its header");
  std::string part(count, '\0');
  take(part.data(), count);
  return part;
}

void add_extent(Shape& shape, Index extent) {
  if (extent > max_index) throw InputError("an extent is past the limit of 2^32 - 1");
  if (shape.size() == max_rank) throw InputError("its shape is past the limit of rank 8");
  shape.push_back(extent);
}

Index stored_bytes(const StoredCells& stored) {
  const Index count = cell_count(stored.shape);
  require_room(count, "its shape " + show(stored.shape));
  return count * (stored.is_int32 ? sizeof(std::int32_t) : dtype_of(stored.element).bytes);
}

Tensor read_cells(ByteSource& source, const StoredCells& stored) {
  Tensor tensor{stored.shape, {}, {}, stored.element};
  const auto widen = [&](const auto& cells) {
    tensor.cells.resize(cells.size());
    words_from_cells(cells.data(), cells.size(), stored.element, tensor.cells.data());
  };
  const auto add_integers = [&](const auto& cells) {
    for (const std::int64_t cell : cells) tensor.cells.push_back(word_of_integer(cell));
  };
  const Index bytes = dtype_of(stored.element).bytes;
  if (bytes == 1) widen(take_bits<std::uint8_t>(source, stored));
  if (bytes == 2) widen(take_bits<std::uint16_t>(source, stored));
  if (bytes == 4) tensor.cells = take_bits<Word>(source, stored);
  if (bytes == 8 && stored.is_int32) add_integers(take_bits<std::int32_t>(source, stored));
  if (bytes == 8 && !stored.is_int32) add_integers(take_bits<std::int64_t>(source, stored));
  if (stored.fortran_order && !tensor.cells.empty()) {
    // In column-major order, each stride is the product of the extents before its axis.
    ConstView view = view_of(tensor);
    std::exclusive_scan(view.shape.begin(), view.shape.end(), view.strides.begin(), Index{1},
                        std::multiplies());
    tensor.cells = read(view).cells;
  }
  return tensor;
}

Element dtype_of_bits(std::string_view stored_as, int bits, std::optional<Element> dtype) {
  std::vector<Element> candidates = float_dtypes();
  std::erase_if(candidates, [bits](Element each) { return dtype_of(each).bits != bits; });
  if (dtype && std::ranges::count(candidates, *dtype) > 0) return *dtype;
  if (candidates.empty()) throw InputError(fmt::format("its dtype is {}, which is not supported", stored_as));
  throw InputError(fmt::format("its dtype is {}, which does not tell whose bits these are; give --dtype {}",
                               stored_as, join(names_of(candidates), " or --dtype ")));
}

std::string printable_start(std::string_view text, std::size_t most_bytes) {
  std::string start(text.substr(0, most_bytes));
  std::ranges::replace_if(
      start, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return text.size() > most_bytes ? start + "..." : start;
}

}  // namespace kernlaw
