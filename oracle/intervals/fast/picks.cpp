// `pick`: a gather by row-major position from several definitions that are laid end to end.
#include "oracle/intervals/exact_tier.hpp"
#include "oracle/intervals/fast/fast_tier.hpp"

namespace kernlaw::oracle::intervals {

/// Copies the source's intervals to those cells of `out`, whose positions count from the source's first cell.
void FastTier::pick_from(std::size_t source, std::span<PickedCell> cells, Ends out) {
  const Shape shape = sizes_.shape_of(program_.definitions[source]);
  const auto for_each_coordinate = [&](Index position, const auto& visit) {
    for (std::size_t axis = shape.size(); axis-- > 1; position /= shape[axis])
      visit(axis, position % shape[axis]);
    if (!shape.empty()) visit(0, position);
  };
  const Cache* cache = &caches_[source];
  if (!cache->is_whole || !cache->is_filled) {
    Shape least = shape;
    Shape most = Shape::filled(shape.size(), 0);
    for (const PickedCell& picked : cells) {
      for_each_coordinate(picked.position, [&](std::size_t axis, Index at) {
        least[axis] = std::min(least[axis], at);
        most[axis] = std::max(most[axis], at);
      });
    }
    Box needed;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      needed[axis] = {least[axis], most[axis] - least[axis] + 1};
    cache = &cached(source, needed, needed);
  }
  const IndexStrides strides = strides_over(cache->box, first_indices(shape.size()));
  for (const PickedCell& picked : cells) {
    Index offset = cache->is_whole ? picked.position : 0;
    if (!cache->is_whole) {
      for_each_coordinate(picked.position, [&](std::size_t axis, Index at) {
        offset += (at - cache->box[axis].first) * strides[axis];
      });
    }
    out.low[picked.cell] = cache->values.ends.low[offset];
    out.high[picked.cell] = cache->values.ends.high[offset];
  }
}

IntervalArray FastTier::pick(const formulas::Node& node, Scope& scope) {
  std::vector<Index>& starts = pick_starts_[&node];
  if (starts.empty()) starts = formulas::pick_starts(program_, node, sizes_);
  const IntervalArray positions = evaluate(node.operands[0], scope);
  const auto total = static_cast<double>(starts.back());
  if (const std::optional<double> stray = first_stray(positions, total, scope))
    fail_pick(program_, node, starts.back(), static_cast<std::int64_t>(*stray));

  IntervalArray result(positions.uses, positions.cells);
  std::vector<PickedCell> cells;
  cells.reserve(positions.cells);
  std::size_t source = 0;
  for (Index cell = 0; cell < positions.cells; ++cell) {
    const double at = positions.ends.low[cell];
    result.ends.low[cell] = result.ends.high[cell] = NAN;
    if (!(at >= 0 && at < total)) continue;
    const auto position = static_cast<Index>(at);
    if (position < starts[source] || position >= starts[source + 1])
      source = formulas::source_at(starts, position);
    cells.push_back({source, cell, position - starts[source]});
  }
  if (!std::ranges::is_sorted(cells, {}, &PickedCell::source))
    std::ranges::sort(cells, {}, &PickedCell::source);
  for (auto first = cells.begin(); first != cells.end();) {
    const auto last = std::ranges::upper_bound(first, cells.end(), first->source, {}, &PickedCell::source);
    pick_from(node.operands[1 + first->source].which, {first, last}, result.ends);
    first = last;
  }
  return result;
}

}  // namespace kernlaw::oracle::intervals
