#include "runner/formats/stored_cells.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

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

/// Faulting a large tensor in by small pages takes longer than filling it.
void reserve_in_huge_pages(std::vector<Word>& cells, Index count) {
  constexpr Index huge_page = 1 << 21;
  cells.reserve(count);
  void* first = cells.data();
  std::size_t bytes = count * sizeof(Word);
  if (std::align(huge_page, huge_page, first, bytes) != nullptr)
    madvise(first, bytes / huge_page * huge_page, MADV_HUGEPAGE);
}

/// A block at a time, so that the file's bytes are never all in memory beside the cells.
template <class Bits>
std::vector<Word> take_cells(ByteSource& source, const StoredCells& stored) {
  constexpr Index block_cells = 1 << 15;
  const Index count = cell_count(stored.shape);
  const bool is_word = sizeof(Bits) == sizeof(Word) && is_float(stored.element);
  std::vector<Word> cells;
  reserve_in_huge_pages(cells, count);
  std::vector<Bits> block(is_word ? 0 : std::min(count, block_cells));
  for (Index first = 0; first < count; first += block_cells) {
    const Index length = std::min(count - first, block_cells);
    cells.resize(first + length);
    const std::span bits(is_word ? reinterpret_cast<Bits*>(&cells[first]) : block.data(), length);
    source.take(bits.data(), bits.size_bytes());
    if (stored.big_endian) {
      for (Bits& cell : bits) cell = static_cast<Bits>(__builtin_bswap64(cell) >> (64 - 8 * sizeof(Bits)));
    }
    if (!is_word) words_from_cells(bits.data(), length, stored.element, &cells[first]);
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
  return count * dtype_of(stored.element).bytes;
}

Tensor read_cells(ByteSource& source, const StoredCells& stored) {
  Tensor tensor{stored.shape, {}, {}, stored.element};
  const Index bytes = dtype_of(stored.element).bytes;
  if (bytes == 1) tensor.cells = take_cells<std::uint8_t>(source, stored);
  if (bytes == 2) tensor.cells = take_cells<std::uint16_t>(source, stored);
  if (bytes == 4) tensor.cells = take_cells<Word>(source, stored);
  if (bytes == 8) tensor.cells = take_cells<std::uint64_t>(source, stored);
  if (stored.fortran_order && !tensor.cells.empty()) {
    // In column-major order, each stride is the product of the extents before its axis.
    ConstView view = view_of(tensor);
    std::exclusive_scan(view.shape.begin(), view.shape.end(), view.strides.begin(), Index{1},
                        std::multiplies());
    tensor.cells = read(view).cells;
  }
  return tensor;
}

Element dtype_in_file(std::string_view stored_as, std::optional<Element> stored, Index bytes,
                      std::optional<Element> wanted) {
  const bool wants_integers = wanted && is_integer(*wanted) && !is_pair(*wanted);
  if (stored && (is_float(*stored) || is_pair(*stored) || wants_integers)) return *stored;
  std::vector<Element> candidates = all_dtypes();
  std::erase_if(candidates, [&](Element each) {
    return dtype_of(each).bytes != bytes || (is_integer(each) && !is_pair(each)) ||
           (numpy_has(dtype_of(each)) && (!stored || bytes > 2));
  });
  if (wanted && std::ranges::count(candidates, *wanted) > 0) return *wanted;
  if (wanted && !stored && candidates.size() == 1) return candidates[0];
  std::erase_if(candidates, std::not_fn(is_run_dtype));
  if (candidates.empty() || wants_integers)
    throw InputError(
        fmt::format("its dtype is {}, and should be {}", stored_as, wanted ? name_of(*wanted) : "a float"));
  throw InputError(fmt::format("its dtype is {}, which does not tell whose bits these are; give --dtype {}",
                               stored_as, join(names_of(candidates), " or --dtype ")));
}

Tensor as_wanted(Tensor tensor, std::optional<Element> wanted) {
  const auto is_plain_integer = [](Element dtype) { return dtype_of(dtype).kind == DType::Class::integer; };
  // NumPy has no type for pairs.
  if (wanted && is_pair(*wanted) && tensor.element == Element::uint8) tensor.element = *wanted;
  // NumPy and PyTorch make int64 unless told otherwise, so either of the wide types stands for the other.
  if (wanted && is_plain_integer(*wanted) && is_plain_integer(tensor.element) &&
      std::min(dtype_of(*wanted).bits, dtype_of(tensor.element).bits) >= 32)
    tensor.element = *wanted;
  return tensor;
}

std::string printable_start(std::string_view text, std::size_t most_bytes) {
  std::string start(text.substr(0, most_bytes));
  std::ranges::replace_if(
      start, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return text.size() > most_bytes ? start + "..." : start;
}

}  // namespace kernlaw
