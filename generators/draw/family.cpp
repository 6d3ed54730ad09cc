#include "generators/draw/family.hpp"

#include <fmt/format.h>

#include "core/layout.hpp"

namespace kernlaw::gen {

Index Digits::shape_count(std::size_t most_rank, Index most_extent) {
  return most_rank == 0 ? 1 : 1 + (most_extent + 1) * shape_count(most_rank - 1, most_extent);
}

std::string Digits::shapes_in_words(std::size_t most_rank, Index most_extent) {
  return "rank up to " + std::to_string(most_rank) + " and extents up to " + std::to_string(most_extent);
}

Shape Digits::shape(std::size_t most_rank, Index most_extent) {
  Shape shape;
  for (Index number = next(shape_count(most_rank, most_extent)); number > 0; number /= most_extent + 1) {
    shape.push_back(--number % (most_extent + 1));
  }
  return shape;
}

Enumeration enumeration_of(const Family& family, RunKind run, Element dtype) {
  Enumeration enumeration = family.enumerate(run);
  if (dtype == default_dtype) return enumeration;
  enumeration.at = [dtype, in_float32 = enumeration.at](Index number) {
    std::optional<Call> call = in_float32(number);
    if (!call) return call;
    for_each_tensor(*call, [dtype](Tensor& tensor, bool) { cut_to(tensor.cells, dtype); });
    set_element(*call, dtype);
    return call;
  };
  return enumeration;
}

Enumeration all_pairs(const Family& family, Element dtype) {
  const Index values = Index{1} << dtype_of(dtype).bits;
  Tensor every{{values}, {}, {}, dtype};
  for (Index bits = 0; bits < values; ++bits) every.cells.push_back(word_from_bits(bits, dtype));
  const auto at = [every, of_pair = family.of_pair](Index number) {
    Tensor turned = every;
    std::ranges::rotate_copy(every.cells, every.cells.begin() + static_cast<std::ptrdiff_t>(number),
                             turned.cells.begin());
    return of_pair(every, std::move(turned));
  };
  return {values, at, fmt::format("all 2^{} pairs of {} values", 2 * dtype_of(dtype).bits, name_of(dtype))};
}

Enumeration followed_by(const Enumeration& first, const Enumeration& second) {
  const auto at = [=](Index number) {
    return number < first.count ? first.at(number) : second.at(number - first.count);
  };
  return {first.count + second.count, at, first.bound + ", and " + second.bound};
}

Shape common_shape(Shape a, Shape b) {
  while (a.size() < b.size()) a.insert(0, 1);
  while (b.size() < a.size()) b.insert(0, 1);
  for (std::size_t axis = 0; axis < a.size(); ++axis) a[axis] = a[axis] == 1 ? b[axis] : a[axis];
  return a;
}

Tensor counting(const Shape& shape, Index first, Element dtype) {
  Tensor tensor{shape, std::vector<Word>(cell_count(shape)), {}, dtype};
  const DType& format = dtype_of(dtype);
  // From here on, every value of the type is a whole number.
  const Index dense = Index{1} << format.precision();
  if (first + tensor.cells.size() <= dense) {
    // In 32 bits, this loop is vectorised.
    auto number = static_cast<std::int32_t>(first);
    for (Word& cell : tensor.cells) cell = word_of(static_cast<float>(number++));
    return tensor;
  }
  const Word first_sparse = word_of(static_cast<float>(dense));
  const Index sparse = (format.largest - first_sparse) / format.word_step();
  for (Word& cell : tensor.cells) {
    const Index number = first < dense ? first : first % (dense + sparse);
    cell = number < dense ? word_of(static_cast<float>(number))
                          : first_sparse + static_cast<Word>(number - dense) * format.word_step();
    ++first;
  }
  return tensor;
}

std::optional<Index> counted_position(Word cell, Element dtype) {
  const DType& format = dtype_of(dtype);
  if (cell > format.largest) return std::nullopt;
  const Index dense = Index{1} << format.precision();
  const Word first_sparse = word_of(static_cast<float>(dense));
  if (cell >= first_sparse) return dense + (cell - first_sparse) / format.word_step();
  const auto position = static_cast<Index>(float_of(cell));
  return word_of(static_cast<float>(position)) == cell ? std::optional(position) : std::nullopt;
}

}  // namespace kernlaw::gen
