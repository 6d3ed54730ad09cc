#include "generators/draw/family.hpp"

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

Tensor counting(const Shape& shape, Index first) {
  Tensor tensor{shape, std::vector<Word>(cell_count(shape))};
  for (Word& cell : tensor.cells) cell = word_of(static_cast<float>(first++));
  return tensor;
}

}  // namespace kernlaw::gen
