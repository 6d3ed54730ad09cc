// Which cells of a definition are worked out together, and which are kept. A large definition, such as the
// scores of attention, is never whole in memory: the part that is read is worked out again.
#include "oracle/enclosure/fast/fast_tier.hpp"

namespace kernlaw::oracle::enclosure {
namespace {

constexpr Index product_side = 192;
/// In cells of 16 bytes: of one definition, and of all that are kept whole.
constexpr Index most_kept_cells = 1 << 20;
constexpr Index most_cells_in_all = 1 << 22;

bool lies_in(const Box& inner, const Box& outer, std::size_t rank) {
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (inner[axis].first < outer[axis].first || inner[axis].end() > outer[axis].end()) return false;
  }
  return true;
}

Index offset_in(const Box& outer, const Steps& steps, const Box& inner, std::size_t rank) {
  Index offset = 0;
  for (std::size_t axis = 0; axis < rank; ++axis)
    offset += (inner[axis].first - outer[axis].first) * steps[axis];
  return offset;
}

}  // namespace

FastTier::FastTier(const Call& call, const formulas::Sizes& sizes, const Errors& errors, SumBound bound)
    : call_(call),
      program_(formulas::program_of(*call.operation)),
      sizes_(sizes),
      errors_(errors),
      bound_(bound),
      stores_(program_.definitions.size()) {
  std::vector<std::pair<Index, std::size_t>> by_size;
  for (std::size_t i = 0; i < stores_.size(); ++i)
    by_size.emplace_back(cell_count(sizes.shape_of(program_.definitions[i])), i);
  std::ranges::sort(by_size);
  Index total = 0;
  for (const auto& [cells, definition] : by_size) {
    // What is quick to work out again is not worth the memory's first touch.
    bool is_dear = cells <= 4 * tile_cells;
    formulas::for_each_node(program_.definitions[definition].value,
                            [&](const formulas::Node& node) { is_dear = is_dear || node.is_reduction(); });
    stores_[definition].is_whole = is_dear && cells <= most_kept_cells && total + cells <= most_cells_in_all;
    if (stores_[definition].is_whole) total += cells;
  }
}

Box FastTier::whole_box(std::size_t definition) const {
  Box box;
  const std::vector<std::size_t>& axes = program_.definitions[definition].index_axes;
  for (std::size_t index = 0; index < axes.size(); ++index) box[index].count = sizes_.extents[axes[index]];
  return box;
}

FastTier::Outline FastTier::outline_of(std::size_t definition) const {
  const Box whole = whole_box(definition);
  const Indices own = first_indices(program_.definitions[definition].rank);
  Outline outline;
  formulas::for_each_node(program_.definitions[definition].value, [&](const formulas::Node& node) {
    if (node.is_matrix_product() && outline.left == 0 && (node.uses & ~own) == 0) {
      outline.left = node.side(0);
      outline.right = node.side(1);
    } else if (node.is_running_sum() && (node.uses & ~own) == 0) {
      outline.running |= node.running_end().uses;
    } else if (node.is_reduction()) {
      outline.longest_reduction = std::max(outline.longest_reduction, cells_in(whole, node.reduced));
    }
  });
  if (outline.left != 0) outline.running = 0;
  return outline;
}

Steps FastTier::tile_of(std::size_t definition, const Box& box) const {
  // The terms of a reduction come at least so many at a time.
  constexpr Index least_run = 256;
  const Outline outline = outline_of(definition);
  const Indices sides = outline.left | outline.right | outline.running;
  Steps tile{};
  fit_tile(box, outline.running, formulas::running_cells, tile);
  fit_tile(box, outline.left, product_side, tile);
  fit_tile(box, outline.right, product_side, tile);
  Index cells = tile_cells / std::min(outline.longest_reduction, least_run);
  formulas::for_each_index(sides, [&](std::size_t index) { cells /= tile[index]; });
  fit_tile(box, first_indices(program_.definitions[definition].rank) & ~sides, cells, tile);
  return tile;
}

/// A reduction will go on to read the rest of its axes, and a matrix product needs panels to be quick.
Box FastTier::grown(std::size_t definition, Box needed, Indices under_reduction) const {
  const Box whole = whole_box(definition);
  const Indices own = first_indices(program_.definitions[definition].rank);
  const auto try_growing = [&](Indices axes, Index width) {
    Box larger = needed;
    formulas::for_each_index(axes, [&](std::size_t axis) {
      const Index first = needed[axis].first / width * width;
      larger[axis] = {first,
                      std::min(whole[axis].count, (needed[axis].end() + width - 1) / width * width) - first};
    });
    if (cells_in(larger, own) > most_kept_cells) return false;
    needed = larger;
    return true;
  };
  try_growing(under_reduction, max_index);
  const Outline outline = outline_of(definition);
  try_growing(outline.running, formulas::running_cells);
  const Indices last_of_each_side = std::bit_floor(outline.left) | std::bit_floor(outline.right);
  for (Index width = product_side; width % 2 == 0 && !try_growing(last_of_each_side, width);) width /= 2;
  return needed;
}

const FastTier::Store& FastTier::stored(std::size_t definition, const Box& needed, Indices under_reduction) {
  const std::size_t rank = program_.definitions[definition].rank;
  const Indices own = first_indices(rank);
  Store& store = stores_[definition];
  if (store.is_whole && store.values.cells == 0) {
    store.box = whole_box(definition);
    store.values = Block(own, cells_in(store.box, own));
    store.is_known.resize(store.values.cells);
  }
  const auto for_each_stored_run = [&](const Box& part, const auto& visit) {
    const Steps steps = steps_over(store.box, own);
    const Index first = offset_in(store.box, steps, part, rank);
    for_each_run(part, own, steps, {}, [&](const Run& run) { visit(run, first + run.offset[0]); });
  };
  const auto is_known = [&](const Box& part) {
    if (!store.is_whole) return store.is_filled && lies_in(part, store.box, rank);
    std::uint8_t all = 1;
    for_each_stored_run(part, [&](const Run& run, Index first) {
      for (Index i = 0; i < run.length; ++i) all &= store.is_known[first + i * run.step[0]];
    });
    return all != 0;
  };
  if (is_known(needed)) return store;

  Place place{program_.definitions[definition], whole_box(definition)};
  std::copy_n(grown(definition, needed, under_reduction).begin(), rank, place.box.begin());
  if (!store.is_whole) {
    store.box = place.box;
    store.is_filled = false;
    if (store.values.cells < cells_in(store.box, own)) store.values = Block(own, cells_in(store.box, own));
  }
  for_each_tile(place.box, own, tile_of(definition, place.box), [&] {
    if (store.is_whole && is_known(place.box)) return;
    const Block tile = spread(evaluate(place.definition.value, place), own, place.box);
    for_each_stored_run(place.box, [&](const Run& run, Index first) {
      const Index step = run.step[0];
      const auto put = [&](const double* from, double* to) {
        if (step == 1) {
          std::copy_n(from + run.cell, run.length, to + first);
        } else {
          for (Index i = 0; i < run.length; ++i) to[first + i * step] = from[run.cell + i];
        }
      };
      put(tile.ends.low, store.values.ends.low);
      put(tile.ends.high, store.values.ends.high);
      for (Index i = 0; store.is_whole && i < run.length; ++i) store.is_known[first + i * step] = 1;
    });
  });
  store.is_filled = true;
  return store;
}

void FastTier::for_each_tile_of(std::size_t definition,
                                const std::function<void(const Box&, Block&)>& visit) {
  Place place{program_.definitions[definition], whole_box(definition)};
  const Indices own = first_indices(place.definition.rank);
  for_each_tile(place.box, own, tile_of(definition, place.box), [&] {
    Block tile = spread(evaluate(place.definition.value, place), own, place.box);
    visit(place.box, tile);
  });
}

}  // namespace kernlaw::oracle::enclosure
