#include "generators/sizes/extents.hpp"

#include <numeric>

namespace kernlaw::gen {

Extents::Extents(const Geometry& geometry, Draw& draw) : sides_(geometry.sides()), draw_(draw) {
  for (std::size_t rank = 1; rank <= max_rank; ++rank) {
    const bool is_taken = geometry.has_named_axes() ? rank == geometry.axis_names().size()
                                                    : (draw.scope.limits.ranks >> rank & 1U) != 0;
    if (is_taken) ranks_.push_back(rank);
  }
}

Index Extents::ragged(Index bound) {
  Index extent = bound + draw_.between(1, 22);
  while (std::gcd(extent, Index{6}) != 1) ++extent;
  return extent;
}

Index Extents::cells_on_rung(unsigned power, std::size_t rank) {
  const Index octave = Index{1} << power;
  if (power >= 20)
    return octave + octave / 64 + draw_.below(power >= default_power ? octave / 32 : octave / 3);
  const Index eighth = octave / max_rank;
  return octave + (rank + power) % max_rank * eighth + draw_.below(eighth);
}

Shape Extents::spread(Index cells, std::size_t rank) {
  Shape extents;
  for (std::size_t left = rank; left > 1; --left) {
    const Index share = Index{1} << ((std::bit_width(cells) - 1) / left);
    extents.push_back(std::max<Index>(2, draw_.between(share / 2 + 1, share + share / 2)));
    cells = (cells + extents.back() - 1) / extents.back();
  }
  extents.push_back(std::max<Index>(cells, 2));
  draw_.shuffle(extents);
  return extents;
}

Index Extents::square_side(unsigned power, Index batch) {
  Index side = 1;
  while (side * side * batch <= Index{1} << power) ++side;
  return side + draw_.below(side / 8);
}

Shape Extents::of_tensor(unsigned power, std::size_t rank, bool is_square) {
  if (!is_square || rank < 2) return spread((Index{9} << power) / 8, rank);
  Shape extents = Shape::filled(rank, 2);
  std::fill(extents.end() - 2, extents.end(), square_side(power, Index{1} << (rank - 2)));
  return extents;
}

Shape Extents::of_product(unsigned power, bool is_square) {
  const Index batch = power < 18 ? 2 : 1;
  const Index side = square_side(power, batch);
  Shape extents = Shape::filled(ranks_[0], batch);
  for (const std::size_t axis : sides_) extents[axis] = side + (is_square ? 0 : draw_.below(side / 8));
  return extents;
}

Shape Extents::with_small(Shape extents, Index most) {
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] != 0) continue;
    const bool is_batch = is_product() && !is_side(axis);
    extents[axis] = is_batch ? draw_.between(1, 2) : draw_.between(most / 2 + 1, most);
  }
  return extents;
}

std::vector<std::size_t> Extents::low_ranks(std::size_t highest) const {
  std::vector<std::size_t> low = ranks_;
  std::erase_if(low, [&](std::size_t rank) { return rank < 2 || rank > highest; });
  return low.empty() ? std::vector{ranks_[0]} : low;
}

}  // namespace kernlaw::gen
