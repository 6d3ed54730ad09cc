#include "generators/formulas/rows.hpp"

#include <cmath>

namespace kernlaw::gen {
namespace {

/// Near enough to normal, and with every bit of its fraction in use.
[[gnu::always_inline]] inline float draw_normal(Draw& draw) {
  constexpr std::uint64_t part = (1 << 21) - 1;
  const std::uint64_t bits = draw.bits();
  const auto sum = static_cast<std::int32_t>((bits & part) + (bits >> 21 & part) + (bits >> 42 & part));
  return (static_cast<float>(sum) - 0x1.8p21F + 0.5F) * 9.5367e-7F;
}

float draw_sign(Draw& draw) { return draw.one_in(2) ? -1.0F : 1.0F; }

float two_to_between(Draw& draw, int least, int most) {
  return std::ldexp(1.0F, least + static_cast<int>(draw.below(most - least + 1)));
}

void fill_normal(Draw& draw, std::span<float> row, float scale = 1, float shift = 0) {
  // A copy, whose state can stay in registers.
  Draw local(draw.bits(), Size::large, 0, draw.scope);
  for (float& cell : row) cell = draw_normal(local) * scale + shift;
}

void fill_integers(Draw& draw, const RowStyle& style, std::span<float> row) {
  // In a long row no cell is 0, so that a lost term always shows.
  const Index least = row.size() > 64 ? 1 : 0;
  // With random signs a running sum stays small. One that climbs and comes back exposes a narrow accumulator.
  const bool is_arch = row.size() > 64 && draw.one_in(3);
  for (Index i = 0; i < row.size(); ++i) {
    const std::uint64_t bits = draw.bits();
    const auto size = static_cast<std::int32_t>(least + ((bits >> 32) * (style.most + 1 - least) >> 32));
    const bool is_negative = is_arch ? 2 * i >= row.size() : (bits & 1U) != 0;
    row[i] = static_cast<float>(is_negative ? -size : size) * style.unit;
  }
}

float peak_height(Draw& draw) {
  if (draw.one_in(2)) return draw_normal(draw) * two_to_between(draw, 0, 6);
  return draw.pick({1.0F, 1.0F, 8.0F, 20.0F, 100.0F, -1.0F, -100.0F});
}

float near_landmark(Draw& draw, const RowStyle& style) {
  const DType& format = dtype_of(style.element);
  const float mark =
      std::min(style.landmarks[draw.below(style.landmarks.size())], float_of(format.largest) / 2) *
      draw_sign(draw);
  if (draw.one_in(2) || mark == 0) return mark;
  if (draw.one_in(2)) return mark * (1 + draw_normal(draw) * two_to_between(draw, -12, -5));
  const Word step = format.word_step() * static_cast<Word>(draw.between(1, 3));
  return float_of(draw.one_in(2) && magnitude(word_of(mark)) > step ? word_of(mark) - step
                                                                    : word_of(mark) + step);
}

float near_limit(Draw& draw, const DType& format, bool is_large) {
  const float limit =
      is_large ? float_of(format.largest)
               : float_of(draw.pick<Word>({0, format.least, format.least_normal, format.least_normal}));
  return draw_sign(draw) * (draw.one_in(2) ? limit : limit * draw_fraction(draw));
}

}  // namespace

RowKind unusual_row_kind(Draw& draw) {
  using enum RowKind;
  return draw.pick({ones, peak, spike, spike, scaled, scaled, scaled, far_scaled, shifted, shifted, constant,
                    nearly_constant, sorted, mixed_magnitudes, sweep, landmarks, landmarks, limits,
                    integers});
}

Index telling_place(Draw& draw, Index extent) {
  switch (draw.below(6)) {
    case 0:
      return 0;
    case 1:
    case 2:
      return extent - 1;
    case 3:
    case 4: {
      const Index tile = Index{1} << draw.below(std::bit_width(extent));
      const Index tiles = extent / tile;
      return std::min(extent - 1,
                      tile * draw.pick<Index>({1, tiles, draw.between(1, tiles)}) - draw.below(2));
    }
    default:
      return draw.below(extent);
  }
}

void fill_row(Draw& draw, const RowStyle& style, std::span<float> row) {
  const DType& format = dtype_of(style.element);
  const auto fill_with = [&](auto cell) { std::ranges::generate(row, cell); };
  switch (style.kind) {
    case RowKind::normal:
      return fill_normal(draw, row);
    case RowKind::integers:
      return fill_integers(draw, style, row);
    case RowKind::ones:
      return fill_with([] { return 1.0F; });
    case RowKind::peak:
    case RowKind::spike:
      std::ranges::fill(row, 0.0F);
      if (style.kind == RowKind::spike) fill_normal(draw, row);
      row[telling_place(draw, row.size())] = peak_height(draw);
      return;
    case RowKind::unit_peak:
      std::ranges::fill(row, 0.0F);
      row[telling_place(draw, row.size())] = draw_sign(draw) * (1 + draw_fraction(draw));
      return;
    case RowKind::scaled:
      return fill_normal(draw, row, two_to_between(draw, -12, 8));
    case RowKind::far_scaled:
      return fill_normal(
          draw, row, two_to_between(draw, format.min_exponent() * 2 / 3 - 8, format.max_exponent() * 2 / 3));
    case RowKind::shifted:
      return fill_normal(
          draw, row, 1,
          draw_sign(draw) * (1 + draw_fraction(draw)) *
              two_to_between(draw, 0, draw.one_in(6) ? std::min(24, format.max_exponent() - 1) : 11));
    case RowKind::constant: {
      const float value = draw.one_in(5) ? 0 : draw_normal(draw) * two_to_between(draw, -8, 8);
      return fill_with([&] { return value; });
    }
    case RowKind::nearly_constant: {
      const Word word = cut_to(word_of(draw_normal(draw) * two_to_between(draw, 0, 10)), style.element);
      std::ranges::fill(row, float_of(word));
      const Word step = std::max<Word>(format.word_step(), 1 << 13);
      for (Index left = draw.between(1, 3); left > 0; --left)
        row[draw.below(row.size())] = float_of(word + step);
      return;
    }
    case RowKind::sorted: {
      // Steps of any length, so that a running maximum keeps moving.
      const float stride = draw_sign(draw) * two_to_between(draw, 2, 8) / static_cast<float>(row.size());
      float value = -stride * static_cast<float>(row.size()) / 4;
      return fill_with([&] { return value += stride * draw_fraction(draw); });
    }
    case RowKind::mixed_magnitudes: {
      const int spread = std::min(draw.pick({4, 8, 24}), std::max(format.max_exponent() - 3, 1));
      return fill_with([&] { return draw_normal(draw) * two_to_between(draw, -spread, spread); });
    }
    case RowKind::sweep: {
      const float reach = draw.pick({6.0F, 20.0F, 120.0F});
      return fill_with([&] { return reach * (2 * draw_fraction(draw) - 1); });
    }
    case RowKind::landmarks:
    case RowKind::limits: {
      const Index rarity = draw.pick<Index>({1, 1, 3, row.size()});
      const bool is_large = draw.one_in(2);
      return fill_with([&] {
        if (!draw.one_in(rarity)) return draw_normal(draw);
        return style.kind == RowKind::limits ? near_limit(draw, format, is_large)
                                             : near_landmark(draw, style);
      });
    }
  }
}

void mask_row(Draw& draw, Word mask, std::span<float> row) {
  const Index kept = telling_place(draw, row.size());
  const Index way = draw.below(4);
  const Index rarity = draw.pick<Index>({1, 2, 8});
  for (Index i = 0; i < row.size(); ++i) {
    if (way == 0 ? i < kept : way == 1 ? i > kept : way == 2 && i != kept && draw.one_in(rarity))
      row[i] = float_of(mask);
  }
  if (draw.one_in(16)) row[kept] = float_of(mask);
}

}  // namespace kernlaw::gen
