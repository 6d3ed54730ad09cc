#include "generators/sizes/extents.hpp"

#include <numeric>

namespace kernlaw::gen {

Index ragged(Draw& draw, Index bound) {
  Index extent = bound + draw.between(1, 22);
  while (std::gcd(extent, Index{6}) != 1) ++extent;
  return extent;
}

Index cells_in_octave(Draw& draw, unsigned power, std::size_t part) {
  const Index octave = Index{1} << power;
  if (power >= 20)
    return octave + octave / 64 + draw.below(power >= default_power ? octave / 32 : octave / 3);
  const Index eighth = octave / 8;
  return octave + (part + power) % 8 * eighth + draw.below(eighth);
}

Shape spread(Draw& draw, Index cells, std::size_t rank) {
  Shape extents;
  for (std::size_t left = rank; left > 1; --left) {
    const Index share = Index{1} << ((std::bit_width(cells) - 1) / left);
    extents.push_back(std::max<Index>(2, draw.between(share / 2 + 1, share + share / 2)));
    cells = (cells + extents.back() - 1) / extents.back();
  }
  extents.push_back(std::max<Index>(cells, 2));
  draw.shuffle(extents);
  return extents;
}

Index square_side(Draw& draw, Index cells) {
  Index side = 1;
  while (side * side <= cells) ++side;
  return side + draw.below(side / 8);
}

}  // namespace kernlaw::gen
