#include "generators/draw/ranges.hpp"

namespace kernlaw::gen {
namespace {

double product_of(std::span<const Index> extents) {
  double product = 1;
  for (const Index extent : extents) product *= static_cast<double>(extent);
  return product;
}

/// An extent of the range, up to twice its least or as far past that as the size of the case allows.
Index across(Draw& draw, const ExtentRange& range) {
  const Index least = range.least_with_cells();
  const Index steps = std::min(range.most - least, std::max(least, draw.cell_budget())) / range.factor;
  return least + range.factor * (draw.one_in(4) ? draw.inside(0, steps) : draw.between(0, steps));
}

/// Halves the longest extents, all but the kept one, until the product is at most `most`.
void shorten_others(std::span<Index> extents, std::span<const ExtentRange> ranges, std::size_t kept,
                    double most) {
  while (product_of(extents) > most) {
    std::optional<std::size_t> longest;
    Index most_spare = 0;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      const Index spare = (extents[axis] - ranges[axis].least_with_cells()) / ranges[axis].factor;
      if (axis == kept || spare <= most_spare) continue;
      longest = axis;
      most_spare = spare;
    }
    if (!longest) return;
    extents[*longest] -= (most_spare + 1) / 2 * ranges[*longest].factor;
  }
}

void spread_extents(Draw& draw, std::span<Index> extents, std::span<const ExtentRange> ranges) {
  // One axis at a time goes far, since the work of a call may be the product of them all.
  std::size_t far = extents.size();
  Index candidates = 0;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const ExtentRange& range = ranges[axis];
    if (range.least >= range.most || (extents[axis] >= range.least && extents[axis] <= range.most)) continue;
    if (draw.one_in(++candidates)) far = axis;
    const Index steps = (range.most - range.least_with_cells()) / range.factor;
    extents[axis] = range.least_with_cells() + range.factor * draw.between(0, std::min<Index>(steps, 3));
  }
  double forced = 1;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    extents[axis] = axis == far ? across(draw, ranges[axis]) : ranges[axis].rounded(extents[axis]);
    forced *= static_cast<double>(axis == far ? extents[axis] : ranges[axis].least_with_cells());
  }
  // Every case has at least the `forced` cells, so the more those are, the less the free axes may add.
  constexpr std::array<double, 4> growth{6, 24, 64, 64};
  const double grown = std::min(forced * growth[static_cast<std::size_t>(draw.size)], 0x1p20);
  const double floor = forced * static_cast<double>(draw.pick<Index>({1, 2, 3, 4}));
  shorten_others(extents, ranges, far, std::max({8 * static_cast<double>(draw.cell_budget()), grown, floor}));
}

}  // namespace

void fit_extents(Draw& draw, std::span<Index> extents, std::span<const ExtentRange> ranges) {
  bool all_hold = true;
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    all_hold = all_hold && ranges[axis].holds(extents[axis]);
  if (all_hold) return;
  const bool can_spread = draw.target == nullptr && std::ranges::none_of(ranges, &ExtentRange::empty);
  if (can_spread && !draw.scope.limits.axes.empty()) return spread_extents(draw, extents, ranges);
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    extents[axis] = ranges[axis].rounded(extents[axis]);
}

Shape Draw::limited(Shape shape, std::string_view argument) {
  const Limits& limits = scope.limits;
  if (!limits.axes.empty() && !takes_rank(limits, argument, shape.size())) {
    std::size_t rank = shape.size();
    while (rank <= max_rank && !takes_rank(limits, argument, rank)) ++rank;
    while (rank <= max_rank && shape.size() < rank) shape.insert(0, 1);
  }
  PerAxis<ExtentRange> ranges;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    ranges.push_back(place_range(limits, argument, axis, shape.size()));
  fit_extents(*this, shape, ranges);
  return shape;
}

Shape limited_axes(Draw& draw, const Signature& signature, const Axes& axes, Shape extents) {
  PerAxis<ExtentRange> ranges;
  for (const std::string& axis : axes) ranges.push_back(named_range(draw.scope.limits, signature, axis));
  fit_extents(draw, extents, ranges);
  return extents;
}

Shape shape_of_rank(Draw& draw, std::string_view argument, std::size_t least_rank) {
  Shape shape = draw.shape(argument, least_rank);
  if (shape.size() >= least_rank) return shape;
  while (shape.size() < least_rank) shape.insert(0, 1);
  return draw.limited(shape, argument);
}

Shape lengthened(Draw& draw, Shape shape, std::string_view argument, std::size_t axis, Index least) {
  if (shape[axis] >= least) return shape;
  PerAxis<ExtentRange> ranges;
  for (std::size_t other = 0; other < shape.size(); ++other)
    ranges.push_back(place_range(draw.scope.limits, argument, other, shape.size()));
  Shape longer = shape;
  longer[axis] = ranges[axis].rounded(least + shape[axis] / 2);
  shorten_others(longer, ranges, axis, std::max(4 * static_cast<double>(longer[axis]), product_of(shape)));
  // A case that stays short is outside the limits, and is drawn again.
  return cell_count(longer) <= std::min(draw.scope.max_cells, Index{1} << 24) ? longer : shape;
}

Index limited_index(const Draw& draw, std::string_view name, Index drawn) {
  return fixed_value<Index>(draw.scope.limits, name).value_or(std::min(drawn, draw.scope.limits.max_index));
}

}  // namespace kernlaw::gen
