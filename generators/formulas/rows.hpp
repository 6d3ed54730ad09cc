// The kinds of row that a formula's tensors are made of. A row runs along any one axis.
#pragma once

#include "generators/draw/draw.hpp"

namespace kernlaw::gen {

enum class RowKind : std::uint8_t {
  normal,
  integers,  // small ones, so that sums in any order are exact
  ones,
  peak,       // zero but for one cell, so that a sum has one live term
  unit_peak,  // the same, with a cell of about 1
  // The rest are the unusual ones, with `ones` and `peak`.
  spike,  // normal but for one cell
  scaled,
  far_scaled,
  shifted,
  constant,
  nearly_constant,  // as little variance beside the mean as 16 bits can hold
  sorted,
  mixed_magnitudes,
  sweep,  // evenly over the range in which functions do anything
  landmarks,
  limits,
};

struct RowStyle {
  RowKind kind = RowKind::normal;
  Element element = Element::float32;
  /// Of the integers.
  Index most = 2;
  float unit = 1;
  std::span<const float> landmarks{};
};

RowKind unusual_row_kind(Draw& draw);

/// The cells are finite, but not yet of the style's type.
void fill_row(Draw& draw, const RowStyle& style, std::span<float> row);

/// Puts the word in a leading part of the row, a trailing part, or here and there. Seldom in all of it.
void mask_row(Draw& draw, Word mask, std::span<float> row);

/// The first place, the last, one on either side of a tile's edge, or any.
Index telling_place(Draw& draw, Index extent);

/// From 0 up to 1.
inline float draw_fraction(Draw& draw) { return static_cast<float>(draw.bits() >> 40) * 0x1p-24F; }

}  // namespace kernlaw::gen
