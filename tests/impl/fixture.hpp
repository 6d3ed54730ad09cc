// Random guarded tensors, and a fixture for each SIMD target and thread count.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "core/layout.hpp"
#include "core/word.hpp"
#include "kernlaw/impl.hpp"

namespace kernlaw::impl {

/// Cells in a buffer that ends with them, so that a sanitizer sees any read past the last.
struct Placed {
  std::vector<float> buffer;
  View view;

  std::vector<Word> cells() const { return read(view).cells; }
  bool guards_intact() const {
    const auto guards = std::ranges::count(buffer, guard_word, word_of);
    return static_cast<Index>(guards) == buffer.size() - cell_count(view.shape);
  }
};

class EveryTarget : public testing::TestWithParam<std::tuple<std::string, int>> {
 protected:
  void SetUp() override {
    use_simd_target(std::get<0>(GetParam()));
    set_threads(std::get<1>(GetParam()));
  }
  void TearDown() override {
    use_simd_target("");
    set_threads(0);
  }

  Index below(Index limit) { return random_() % limit; }

  /// Small shapes, and every so often one that is split over threads.
  Shape shape_for(int round) {
    const std::array<Shape, 4> large{{{150'001}, {301, 517}, {3, 23'001, 2}, {37, 5, 19, 41}}};
    if (round % 50 == 0) return large[static_cast<std::size_t>(round / 50) % large.size()];
    Shape shape;
    const Index rank = 1 + below(4);
    while (shape.size() < rank) shape.push_back(below(rank <= 2 ? 40 : 7));
    return shape;
  }

  /// Random words in a random layout.
  Placed place(const Shape& shape, bool written) {
    Tensor tensor{shape, std::vector<Word>(cell_count(shape))};
    for (Word& word : tensor.cells) word = static_cast<Word>(random_()) | 2U;  // never the guard
    constexpr std::array<std::int8_t, 8> steps{1, 1, 1, 1, -1, 2, -3, 0};
    if (below(3) != 0) {
      for (AxisLayout& axis : tensor.layout.axes) {
        axis = {static_cast<std::uint8_t>(below(3)), steps[below(steps.size() - (written ? 1 : 0))],
                static_cast<std::uint8_t>(below(4) / 3)};
      }
    }
    const Placement where = placement(tensor);
    Placed placed{std::vector<float>(where.span, float_of(guard_word)), {}};
    placed.view = {placed.buffer.data() + where.origin, shape, where.strides};
    write(placed.view, tensor.cells);
    return placed;
  }

 private:
  std::mt19937_64 random_{static_cast<Index>(std::get<1>(GetParam()))};
};

}  // namespace kernlaw::impl
