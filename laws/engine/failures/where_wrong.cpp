#include <fmt/format.h>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "laws/engine/failures/counterexample.hpp"

namespace kernlaw {
namespace {

/// Positions along an axis or in a tensor, sorted and distinct.
using Places = std::vector<Index>;

/// For each axis, how many of the wrong cells lie at each place along it.
using WrongCounts = std::vector<std::vector<Index>>;

WrongCounts count_along_axes(const Shape& shape, const Places& wrong) {
  WrongCounts counts;
  for (const Index extent : shape) counts.emplace_back(extent);
  const Index columns = shape.back();
  for (auto next = wrong.begin(); next != wrong.end();) {
    const Index row_start = *next / columns * columns;
    Index in_row = 0;
    for (; next != wrong.end() && *next < row_start + columns; ++next, ++in_row)
      ++counts.back()[*next - row_start];
    const Shape at = coordinates(row_start, shape);
    for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) counts[axis][at[axis]] += in_row;
  }
  return counts;
}

Places places_in(const std::vector<Index>& counts) {
  Places places;
  for (Index place = 0; place < counts.size(); ++place) {
    if (counts[place] > 0) places.push_back(place);
  }
  return places;
}

/// "the last 3", "the first", "every 2nd from 1", "2 to 5". Empty if the places follow no such pattern.
std::string pattern_of(const Places& places, Index extent) {
  const Index first = *places.begin();
  const Index last = *places.rbegin();
  const std::string count = places.size() == 1 ? "" : fmt::format(" {}", places.size());
  if (last - first + 1 == places.size()) {
    if (last + 1 == extent || first == 0) return (first == 0 ? "the first" : "the last") + count;
    return first == last ? fmt::format("number {}", first) : fmt::format("numbers {} to {}", first, last);
  }
  const Index step = *std::next(places.begin()) - first;
  const bool is_regular =
      std::ranges::all_of(places, [&](Index place) { return (place - first) % step == 0; });
  return is_regular && places.size() > 2 && (extent - first + step - 1) / step == places.size()
             ? fmt::format("one in every {}, from number {},", step, first)
             : "";
}

std::string where_in_small(const Shape& shape, const Places& wrong, const WrongCounts& counts) {
  const Index cells = cell_count(shape);
  std::vector<Places> rows;
  for (const std::vector<Index>& along : counts) rows.push_back(places_in(along));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string pattern = pattern_of(rows[axis], shape[axis]);
    if (pattern.empty() || shape[axis] == cells || cells / shape[axis] * rows[axis].size() != wrong.size())
      continue;
    return axis + 1 == shape.size()
               ? pattern + " of each row"
               : fmt::format("{} of the {} slices along axis {}", pattern, shape[axis], axis);
  }
  if (const std::string pattern = pattern_of(wrong, cells); !pattern.empty())
    return fmt::format("{} of the {} cells", pattern, cells);
  Shape low;
  Shape high;
  for (const Places& along : rows) {
    low.push_back(*along.begin());
    high.push_back(*along.rbegin());
  }
  return fmt::format("{} of the {} cells, between {} and {}", wrong.size(), cells, show(low), show(high));
}

/// A part of an axis or of a tensor that holds all the wrong cells. `words` is empty if it is the whole.
struct Region {
  std::string words;
  Index size = 0;
};

struct Noun {
  std::string one;
  std::string many;
};

Noun noun_for(std::size_t axis, std::size_t rank) {
  if (rank == 1) return {"cell", "cells"};
  if (axis + 1 == rank) return {"column", "columns"};
  if (axis + 2 == rank) return {"row", "rows"};
  if (rank == 3) return {"batch", "batches"};
  return {fmt::format("axis {} at", axis), fmt::format("axis {} at", axis)};
}

Region run_region(Index first, Index last, Index extent, const Noun& noun) {
  const Index size = last - first + 1;
  if (size == extent) return {"", size};
  if (size == 1) return {fmt::format("{} {}", noun.one, first), size};
  if (last + 1 == extent) return {fmt::format("{} {} on", noun.many, first), size};
  return {fmt::format("{} {} to {}", noun.many, first, last), size};
}

/// A region such as "columns 0 to 3 of every 16", if it holds all the places and they fill most of it.
std::optional<Region> tiled_region(const Places& places, Index tile, Index extent, const Noun& noun) {
  const Index tiles = places.back() / tile - places.front() / tile + 1;
  if (tiles < 2 || places.size() < 3) return std::nullopt;
  Index low = tile;
  Index high = 0;
  for (const Index place : places) {
    low = std::min(low, place % tile);
    high = std::max(high, place % tile);
    if (high - low + 1 == tile) return std::nullopt;
  }
  const Index width = high - low + 1;
  const Index end = places.back() / tile * tile + high + 1;
  const Index size = tiles * width - (end - std::min(end, extent));
  // Cells that are right by chance thin a part out, and may also clip a tile's end.
  if (size > 2 * places.size() || (size > places.size() && 4 * width > 3 * tile)) return std::nullopt;
  std::string words = fmt::format("{} of every {}", run_region(low, high, tile + 1, noun).words, tile);
  if (places.front() >= tile) words += fmt::format(" from {}", places.front());
  if (end - width + tile < extent) words += fmt::format(" up to {}", places.back());
  return Region{words, size};
}

Region region_along(const Places& places, Index extent, const Noun& noun) {
  constexpr Index widest_tile = 4096;
  Region best = run_region(places.front(), places.back(), extent, noun);
  for (Index power = 2; power <= widest_tile && best.size > places.size(); power *= 2) {
    for (const Index tile : {power, power + power / 2}) {
      const std::optional<Region> tiled = tiled_region(places, tile, extent, noun);
      if (tiled && tiled->size < best.size) best = *tiled;
    }
  }
  return best;
}

Region box_region(const Shape& shape, const WrongCounts& counts) {
  std::vector<std::string> parts;
  Index size = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Region along = region_along(places_in(counts[axis]), shape[axis], noun_for(axis, shape.size()));
    if (!along.words.empty()) parts.push_back(along.words);
    size *= along.size;
  }
  return {join(parts, ", "), size};
}

/// The last rows together with the last columns, where a tiled kernel has its ragged edges.
std::optional<Region> edges_region(const Shape& shape, const Places& wrong, const WrongCounts& counts) {
  const auto start_of_tail = [](const std::vector<Index>& along) {
    Index start = along.size();
    while (start > 0 && 2 * along[start - 1] > along.back()) --start;
    return start;
  };
  const Index rows = shape[shape.size() - 2];
  const Index columns = shape.back();
  const Index row = start_of_tail(counts[shape.size() - 2]);
  const Index column = start_of_tail(counts.back());
  const auto is_on_edge = [&](Index at) { return at % columns >= column || at / columns % rows >= row; };
  if (row % rows == 0 || column % columns == 0 || !std::ranges::all_of(wrong, is_on_edge))
    return std::nullopt;
  return Region{fmt::format("{}, and also {}", run_region(row, rows - 1, rows, noun_for(0, 2)).words,
                            run_region(column, columns - 1, columns, noun_for(1, 2)).words),
                cell_count(shape) / (rows * columns) * (rows * columns - row * column)};
}

std::string where_in_large(const Shape& shape, const Places& wrong, const WrongCounts& counts) {
  const Index cells = cell_count(shape);
  Region best = box_region(shape, counts);
  if (shape.size() > 1) {
    // Rows and columns are easier to picture, so another description must be at least a quarter smaller.
    const auto is_tighter = [&](const Region& other) { return 4 * other.size <= 3 * best.size; };
    const std::optional<Region> edges = edges_region(shape, wrong, counts);
    if (edges && is_tighter(*edges)) best = *edges;
    const Region flat = region_along(wrong, cells, noun_for(0, 1));
    if (is_tighter(flat)) best = {flat.words + " in row-major order", flat.size};
  }
  const Index percent = 100 * wrong.size() / best.size;
  if (best.words.empty()) return fmt::format("{} of the {} cells, all over the tensor", wrong.size(), cells);
  if (percent == 100) return best.words + ": all of those";
  if (percent == 0) return fmt::format("{}: {} of those {}", best.words, wrong.size(), best.size);
  return fmt::format("{}: {}% of those", best.words, percent);
}

}  // namespace

bool is_too_large_to_list(const Shape& shape) { return cell_count(shape) > 256; }

std::string where_wrong(const Shape& shape, const Places& wrong) {
  if (wrong.size() <= 1) return {};
  if (wrong.size() == cell_count(shape)) return fmt::format("all {} cells", wrong.size());
  const WrongCounts counts = count_along_axes(shape, wrong);
  return is_too_large_to_list(shape) ? where_in_large(shape, wrong, counts)
                                     : where_in_small(shape, wrong, counts);
}

}  // namespace kernlaw
