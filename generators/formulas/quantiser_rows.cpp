#include "generators/formulas/quantiser_rows.hpp"

#include <cmath>

namespace kernlaw::gen {
namespace {

float power_of_two(Draw& draw, int least, int most) {
  return std::ldexp(1.0F, least + static_cast<int>(draw.below(most - least + 1)));
}

/// A value that a group's largest cell may be scaled to: that of a usual type, or a number of the formula's.
float code_limit(Draw& draw, const RowStyle& style) {
  const float own = style.landmarks[draw.below(style.landmarks.size())];
  if (own >= 2 && own <= 65536 && own == std::floor(own)) return own;
  return draw.pick({448.0F, 448.0F, 127.0F, 127.0F, 6.0F, 7.0F, 240.0F, 57344.0F, 1.0F});
}

/// The value itself, or one of the type's next to it.
float at_or_beside(Draw& draw, float value, Element dtype) {
  const Word word = cut_to(word_of(value), dtype);
  const Word step = dtype_of(dtype).word_step();
  return magnitude(word) <= step ? value : float_of(draw.pick({word, word, word - step, word + step}));
}

/// Half way between two whole numbers, or between two floats of one to three fraction bits.
float tie_under(Draw& draw, float limit, int fraction_bits) {
  if (fraction_bits == 0) return std::floor(draw_fraction(draw) * limit) + 0.5F;
  const auto odd = static_cast<float>(2 * draw.below(2U << fraction_bits) + 1);
  const float tie = std::ldexp(
      odd, std::ilogb(limit) - fraction_bits - 1 - static_cast<int>(draw.below(draw.one_in(4) ? 16 : 3)));
  return tie < limit ? tie : tie / 2;
}

void fill_group(Draw& draw, const RowStyle& style, float limit, std::span<float> group) {
  enum class Way : std::uint8_t { zero, tiny, negative, ties, power_of_two };
  const Way way = draw.pick(
      {Way::zero, Way::tiny, Way::tiny, Way::negative, Way::ties, Way::ties, Way::ties, Way::power_of_two});
  if (way == Way::zero) return void(std::ranges::fill(group, 0.0F));
  const int least = std::max(dtype_of(style.element).least_exponent() + 2, -48);
  const float scale = way == Way::tiny ? power_of_two(draw, std::min(least, -10), -10) / limit * 4
                      : draw.one_in(2) ? 1
                                       : power_of_two(draw, -10, 2);
  const float top =
      scale * (way == Way::power_of_two ? std::exp2(static_cast<float>(std::ilogb(limit))) : limit);
  const int fraction_bits = limit == 127 || limit == 7 ? 0 : limit == 6 ? 1 : draw.pick({0, 2, 3, 3});
  for (float& cell : group) {
    cell = way == Way::ties ? at_or_beside(draw, scale * tie_under(draw, limit, fraction_bits), style.element)
                            : top * draw_fraction(draw) * (way == Way::negative ? 0.25F : 0.9F);
    if (draw.one_in(2)) cell = -cell;
  }
  // A smaller group of the kernel's should have that largest cell too.
  const Index spacing = draw.pick<Index>({16, 32, group.size()});
  for (Index first = 0; first < group.size(); first += spacing) {
    group[first + telling_place(draw, std::min(spacing, group.size() - first))] =
        (way == Way::ties ? top : at_or_beside(draw, top, style.element)) *
        (way == Way::negative || draw.one_in(2) ? -1.0F : 1.0F);
  }
}

}  // namespace

void fill_quantiser_rows(Draw& draw, const RowStyle& style, Index length, std::span<float> cells) {
  const float limit = code_limit(draw, style);
  // One scale may serve a whole tensor, and then only a tensor that is all of one kind shows it.
  if (draw.one_in(4)) return fill_group(draw, style, limit, cells);
  const Index width = std::min(length, draw.pick<Index>({16, 32, 128, 128, length}));
  for (Index row = 0; row < cells.size(); row += length) {
    for (Index first = 0; first < length; first += width)
      fill_group(draw, style, limit, cells.subspan(row + first, std::min(width, length - first)));
  }
}

}  // namespace kernlaw::gen
