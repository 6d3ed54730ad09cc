// Ways to fill a whole tensor that only a float narrower than float32 needs.
#include <cmath>
#include <numeric>

#include "generators/draw/draw.hpp"
#include "generators/draw/edge_words.hpp"

namespace kernlaw::gen {

/// The cells count through the bit patterns, XORed with one mask, so every value still occurs.
void Draw::fill_with_every_value(std::vector<Word>& cells) {
  const Word sign = 1U << (dtype_of(scope.element).bits - 1);
  const Word nearby = (4U << dtype_of(scope.element).fraction_bits) - 1;
  Word flips = static_cast<Word>(bits()) & (sign | nearby);
  if (palette == Palette::every_value_inverted && ++tensors_filled_ % 2 == 0) flips ^= sign - 1;
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = word_from_bits(i ^ flips, scope.element);
}

/// Rounding to the type would hide one term among thousands, so signs are flipped until the total is small.
void Draw::balance(std::vector<Word>& cells) {
  std::array<float, 16> lanes{};
  std::size_t i = 0;
  for (; i + lanes.size() <= cells.size(); i += lanes.size()) {
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] += float_of(cells[i + lane]);
  }
  float total = std::accumulate(lanes.begin(), lanes.end(), 0.0F);
  for (std::size_t tries = 0; tries < cells.size(); ++tries) {
    Word& cell = cells[below(cells.size())];
    if (std::abs(total) <= 16 * std::abs(float_of(cell))) return;
    if (has_sign(cell) != (total < 0)) continue;
    total -= 2 * float_of(cell);
    cell ^= sign_bit;
  }
}

/// Zeros, the largest value and one word more, since with many such words a sum overflows in float32 too.
void Draw::fill_to_just_overflow(std::vector<Word>& cells) {
  if (cells.empty()) return;
  const DType& format = dtype_of(scope.element);
  const Word sign = one_in(2) ? sign_bit : 0;
  std::ranges::fill(cells, 0);
  if (!opening) {
    cells[below(cells.size())] = sign | format.largest;
    cells[below(cells.size())] =
        sign | (half_ulp_of_largest(format) + pick({0, 1, 1, -1}) * format.word_step());
    return;
  }
  // However two operands broadcast, their last cells meet in a sum and their first in a difference.
  const Word shared_sign = recent_[1] & sign_bit;
  const Word rest = half_ulp_of_largest(format) + format.word_step();
  const bool is_first = tensors_filled_++ % 2 == 0;
  cells.front() = shared_sign ^ (is_first ? rest : sign_bit | format.largest);
  cells.back() = shared_sign | (is_first ? format.largest : rest);
}

}  // namespace kernlaw::gen
