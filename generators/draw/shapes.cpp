#include "core/limits.hpp"
#include "generators/draw/draw.hpp"

namespace kernlaw::gen {

Index Draw::cell_budget() const {
  constexpr std::array<Index, 4> budgets{64, 4096, Index{1} << 17, (Index{1} << 24) + (Index{1} << 20)};
  return std::min(budgets[static_cast<std::size_t>(size)], scope.max_cells);
}

std::size_t Draw::rank(std::size_t least) {
  if (size != Size::small) least = std::max<std::size_t>(least, 1);
  for (int attempt = 0; attempt < 64; ++attempt) {
    std::size_t rank = size >= Size::large ? pick<std::size_t>({1, 2, 2, 2, 3, 3, 4})
                                           : pick<std::size_t>({0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6});
    // The highest rank is favoured, since it fills the arrays that kernels keep for their axes.
    if (one_in(100) || attempt > 16) rank = std::min<std::size_t>(below(max_rank + 4), max_rank);
    if (rank >= least && (scope.limits.ranks >> rank & 1U) != 0) return rank;
  }
  return least;
}

Index Draw::extent(Index most) {
  if (most <= 4 || one_in(3)) return between(1, std::min<Index>(most, 5));
  if (one_in(3)) return between(2, std::min<Index>(most, 140));
  // A power of two or three times one, and its neighbours.
  Index width = Index{1} << between(2, std::bit_width(most) - 1);
  if (one_in(4) && width + width / 2 <= most) width += width / 2;
  return std::min(most, width + pick<Index>({0, 1, 1, 2, 2, 3}) - 1);
}

Shape Draw::extents(std::size_t rank, Index budget) {
  Shape shape = Shape::filled(rank, 1);
  if (rank == 0) return shape;
  budget = std::max<Index>(budget, 1);
  if (size >= Size::large && is_skinny() && budget >= 8) {
    // Skinny: one axis takes nearly everything, and the axes take turns at it.
    const Index half = budget / 2;
    const std::size_t long_axis = turn / 3 % rank;
    shape[long_axis] = pick<Index>({half + 1, half + 1 + below(70), half + below(half), budget - 1, budget});
    if (rank > 1 && !one_in(4))
      shape[(long_axis + 1 + below(rank - 1)) % rank] = shape[long_axis] < half + 99 ? between(2, 3) : 2;
    return shape;
  }
  if (size == Size::small && one_in(3)) {
    for (Index& extent : shape) {
      extent = between(1, std::min<Index>(budget, 3));
      budget /= extent;
    }
  } else if (size != Size::large && one_in(8)) {
    // Equal extents hide a mix-up of axes from the shape, so that only the cells show it.
    Index most = 1;
    while (rank > 1 && cell_count(Shape::filled(rank, most + 1)) <= budget) ++most;
    return Shape::filled(rank, extent(rank > 1 ? most : budget));
  } else {
    for (std::size_t axis = 0; axis < rank; ++axis) {
      // Leave room for the other axes, so that several pass a tile's width at once.
      const Index share = Index{2} << (std::bit_width(budget) / (rank - axis));
      const Index most = one_in(4) ? budget : std::min(budget, share);
      const bool fills = size >= Size::large && axis + 1 == rank;
      shape[axis] = fills ? budget / 2 + 1 + below(budget / 4) : extent(most);
      if (size >= Size::large && !fills) shape[axis] = std::max(shape[axis], extent(most));
      budget = std::max<Index>(1, budget / shape[axis] + (size >= Size::large ? 1 : 0));
    }
  }
  shuffle(shape);
  return shape;
}

Shape Draw::shape(std::string_view argument, std::size_t least_rank) {
  if (target != nullptr && size >= Size::large) {
    target_as_limited = limited(target->shape(), argument);
    return target_as_limited;
  }
  for (int attempt = 0;; ++attempt) {
    Shape shape = extents(rank(least_rank), cell_budget());
    if (size < Size::large && !shape.empty() && one_in(12)) shape[below(shape.size())] = 0;
    shape = limited(shape, argument);
    // Rounding every axis up can multiply the size many times, and then a lower rank has to do.
    if (cell_count(shape) <= std::max<Index>(4 * cell_budget(), Index{2048} << (attempt / 4))) return shape;
    if (!scope.limits.axes.empty() && cell_count(shape) / 64 <= cell_count(smallest_shape(scope.limits)))
      return shape;
    if (attempt > 60) return {};
  }
}

Shape Draw::maybe_huge(Shape shape) {
  if (cell_count(shape) != 0 || !one_in(3)) return shape;
  for (Index& extent : shape) {
    if (extent != 0 && !one_in(4)) extent = pick<Index>({65536, 0x7fffffff, 0x80000000, max_index});
  }
  return shape;
}

Shape Draw::broadcastable(const Shape& shape) {
  if (scope.limits.same_shape || one_in(4)) return shape;
  Shape smaller = shape;
  if (!shape.empty() && one_in(2)) {
    smaller[below(shape.size())] = 1;
  } else {
    for (Index& extent : smaller) extent = one_in(2) ? 1 : extent;
  }
  for (Index dropped = one_in(2) ? 0 : below(shape.size() + 1); dropped > 0; --dropped) smaller.erase(0);
  return smaller;
}

Shape Draw::near_miss(Shape shape) {
  const std::size_t axis = below(shape.size());
  switch (shape.empty() ? 0 : below(6)) {
    case 0:
      if (shape.size() < max_rank) shape.insert(below(shape.size() + 1), between(1, 2));
      return shape;
    case 1:
      shape.erase(axis);
      return shape;
    case 2:
      std::swap(shape[axis], shape[below(shape.size())]);
      return shape;
    case 3:
      shape[axis] = pick<Index>({0, 1, std::min(2 * shape[axis], max_index)});
      return shape;
    default:
      shape[axis] =
          shape[axis] == max_index || (shape[axis] > 0 && one_in(2)) ? shape[axis] - 1 : shape[axis] + 1;
      return shape;
  }
}

Index Draw::axis_past(std::size_t rank) {
  // Axes that a cast to a narrow or a signed type would bring back into range.
  return one_in(4) ? pick<Index>({256, 65536, 0x7fffffff, 0x80000000, max_index - 1, max_index})
                   : rank + pick<Index>({0, 0, 1, 5});
}

Index Draw::around(Index extent) {
  switch (below(8)) {
    case 0:
      return below(3);
    case 1:
    case 2:
      return std::min(max_index, std::max<Index>(extent + below(4), 1) - 1);
    case 3:
      return pick<Index>({0x7fffffff, 0x80000000, 0x80000001, max_index - 1, max_index,
                          max_index - below(extent + 1), 65536, std::min(max_index, 2 * extent + 7)});
    default:
      return below(extent + 1);
  }
}

Index Draw::inside(Index low, Index high) {
  const Index near = below(std::min<Index>(high - low, 1) + 1);
  if (one_in(2)) return between(low, high);
  return one_in(2) ? low + near : high - near;
}

Natural Draw::natural() {
  switch (below(scope.unbounded ? 8 : 7)) {
    case 7:
      return (Natural(one_in(2) ? 1 : bits()) << pick<Index>({64, 64, 65, 128, 200})) + below(3);
    case 6:
      return pick<Index>({Index{1} << 32, (Index{1} << 32) + below(9), Index{1} << 63, UINT64_MAX - below(3),
                          bits() >> below(32)});
    case 5:
      return around(1000);
    case 4:
      return below(300);
    default:
      return below(12);
  }
}

}  // namespace kernlaw::gen
