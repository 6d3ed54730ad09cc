// Which cells of a definition are computed together, and which are cached. A large definition, such as the
// scores of attention, is never whole in memory: the part that is read is computed again.
#include <utility>

#include "core/layout.hpp"
#include "oracle/intervals/deep_stack.hpp"
#include "oracle/intervals/fast/fast_tier.hpp"

namespace kernlaw::oracle::intervals {
namespace {

constexpr Index narrow_product_side = 16;
/// Limits on the cached intervals, of two doubles each: of one definition, of all those that are cached
/// whole, and of all those that cache only the box of cells that was read last.
constexpr Index most_kept_cells = 1 << 20;
constexpr Index most_whole_cells = 1 << 22;
constexpr Index most_box_cells = 1 << 23;

bool lies_in(const Box& inner, const Box& outer, std::size_t rank) {
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (inner[axis].first < outer[axis].first || inner[axis].end() > outer[axis].end()) return false;
  }
  return true;
}

Index offset_in(const Box& outer, const IndexStrides& strides, const Box& inner, std::size_t rank) {
  Index offset = 0;
  for (std::size_t axis = 0; axis < rank; ++axis)
    offset += (inner[axis].first - outer[axis].first) * strides[axis];
  return offset;
}

/// Extends the range to multiples of `width`, but not past the end of the axis.
Range aligned(Range range, Index width, Range whole) {
  const Index first = range.first / width * width;
  return {first, std::min(whole.count, (range.end() + width - 1) / width * width) - first};
}

/// For each definition, whether it is read twice or more, and not always at bare indices. Caching only its
/// last box would recompute it for each read, and the work would double at each link of a chain.
std::vector<bool> read_in_several_places(const formulas::Program& program) {
  std::vector<int> reads(program.definitions.size());
  std::vector<bool> is_shifted(reads.size());
  program.for_each_live_node([&](const formulas::Definition&, const formulas::Node& node) {
    if (node.op != formulas::Op::defined) return;
    ++reads[node.which];
    for (const formulas::Node& position : node.operands)
      is_shifted[node.which] = is_shifted[node.which] || position.op != formulas::Op::index;
  });
  for (std::size_t i = 0; i < reads.size(); ++i) is_shifted[i] = is_shifted[i] && reads[i] > 1;
  return is_shifted;
}

/// For single cells it is quicker to compute only the tiles that they need, if all that is kept fits at once.
bool is_scheduled(const KeepingPlan* plan, FastTier::Use use) {
  return plan != nullptr &&
         (use == FastTier::Use::whole_results || plan->kept_cells > 0x1p24 || plan->steps.size() > 512);
}

Index product_side_for(const formulas::Program& program, const KeepingPlan* plan, FastTier::Use use) {
  if (use != FastTier::Use::whole_results && !is_scheduled(plan, use))
    return narrow_product_side * (plan != nullptr ? 3 : 1);
  // A smaller tile skips more of what a mask hides, and a recording holds more steps' tiles at once.
  bool prefers_small = plan != nullptr;
  if (!prefers_small)
    program.for_each_live_node(
        [&](const auto&, const formulas::Node& node) { prefers_small = prefers_small || node.mask; });
  return prefers_small ? product_side / 2 : product_side;
}

}  // namespace

FastTier::FastTier(const Call& call, const formulas::Sizes& sizes, const ErrorModel& errors, SumBound bound,
                   Use use, const KeepingPlan* plan)
    : call_(call),
      program_(formulas::program_of(*call.operation)),
      sizes_(sizes),
      errors_(errors),
      bound_(bound),
      tile_side_(product_side_for(program_, plan, use)),
      panel_side_(tile_side_),
      caches_(program_.definitions.size()),
      tile_axes_(caches_.size()),
      plan_(plan),
      progress_(is_scheduled(plan, use) ? caches_.size() : 0) {
  if (plan == nullptr) choose_whole_definitions(use);
  for (std::size_t i = 0; plan != nullptr && i < caches_.size(); ++i)
    caches_[i].is_whole = plan->steps[i].is_kept;
}

void FastTier::choose_whole_definitions(Use use) {
  std::vector<std::pair<Index, std::size_t>> by_size;
  for (std::size_t i = 0; i < caches_.size(); ++i)
    by_size.emplace_back(cell_count(sizes_.shape_of(program_.definitions[i])), i);
  std::ranges::sort(by_size);
  const std::vector<bool> is_scattered = read_in_several_places(program_);
  Index total = 0;
  for (const auto& [cells, definition] : by_size) {
    // A large definition that is quick to recompute is not kept whole: the page faults would cost more.
    const bool is_costly = cells <= 4 * tile_cells || is_scattered[definition] ||
                           (use == Use::whole_results &&
                            has_node(program_.definitions[definition].value, &formulas::Node::is_reduction));
    caches_[definition].is_whole = is_costly && cells <= most_kept_cells && total + cells <= most_whole_cells;
    if (caches_[definition].is_whole) total += cells;
  }
  for (std::size_t i = 0; i < caches_.size(); ++i) {
    const formulas::Node& value = program_.definitions[i].value;
    repeats_a_product_.push_back(
        !caches_[i].is_whole &&
        (has_node(value, &formulas::Node::is_matrix_product) || reads_a_repeated_product(value)));
  }
}

bool FastTier::reads_a_repeated_product(const formulas::Node& node) const {
  return has_node(node, [&](const formulas::Node& read) {
    return read.op == formulas::Op::defined && read.which < repeats_a_product_.size() &&
           repeats_a_product_[read.which];
  });
}

Box FastTier::whole_box(std::size_t definition) const {
  Box box;
  const std::vector<std::size_t>& axes = program_.definitions[definition].index_axes;
  for (std::size_t index = 0; index < axes.size(); ++index) box[index].count = sizes_.extents[axes[index]];
  return box;
}

FastTier::TileAxes FastTier::tile_axes_of(std::size_t definition) const {
  if (tile_axes_[definition]) return *tile_axes_[definition];
  const Box whole = whole_box(definition);
  const Indices own = first_indices(program_.definitions[definition].rank);
  TileAxes axes;
  formulas::for_each_node(program_.definitions[definition].value, [&](const formulas::Node& node) {
    if (scatters(node)) return;
    if (node.is_matrix_product() && axes.left == 0 && (node.uses & ~own) == 0) {
      axes.left = node.side(0);
      axes.right = node.side(1);
      for (const std::size_t side : {0, 1}) {
        Index& lines = axes.most_lines[side] = tile_side_;
        // The lines of such a factor must fit in one box, or each chunk of terms would compute them again.
        const Index depth =
            reads_a_repeated_product(node.operands[0].operands[side]) ? cells_in(whole, node.reduced) : 1;
        while (lines % 2 == 0 && lines * depth > most_kept_cells) lines /= 2;
      }
    } else if (node.op == formulas::Op::running_sum && (node.uses & ~own) == 0) {
      axes.running |= node.running_end().uses;
    } else if (node.is_reduction()) {
      axes.longest_reduction = std::max(axes.longest_reduction, cells_in(whole, node.reduced));
      formulas::for_each_node(node, [&](const formulas::Node& read) {
        const bool is_read = read.op == formulas::Op::argument || read.op == formulas::Op::defined;
        if (is_read && (read.uses & node.reduced) != 0 && (read.operands.back().uses & own) != 0)
          axes.reduces_rows = false;
      });
    }
  });
  if (axes.left != 0) axes.running = 0;
  tile_axes_[definition] = axes;
  return axes;
}

TileShape FastTier::tile_of(std::size_t definition, const Box& box) const {
  const TileAxes axes = tile_axes_of(definition);
  // A tile is kept small enough for a reduction to take this many terms of each cell at a time. A whole row
  // is best, since the next step then finds it in the cache.
  const Index least_run = axes.reduces_rows ? tile_cells : 256;
  const Indices sides = axes.left | axes.right | axes.running;
  TileShape tile{};
  fit_tile(box, axes.running, formulas::running_cells, tile);
  // A side of several indices grows in whole steps of its last, which would often leave it far short.
  for (const auto& [side, lines] :
       {std::pair(axes.left, axes.most_lines[0]), std::pair(axes.right, axes.most_lines[1])})
    fit_tile(box, side, std::has_single_bit(side) ? lines : lines * 4 / 3, tile);
  Index cells = tile_cells / std::min(axes.longest_reduction, least_run);
  formulas::for_each_index(sides, [&](std::size_t index) { cells /= tile[index]; });
  fit_tile(box, first_indices(program_.definitions[definition].rank) & ~sides, cells, tile);
  return tile;
}

/// Enlarges the box to compute: to `ahead`, which a reduction reads next, and to a product's whole panels.
Box FastTier::grown(std::size_t definition, Box needed, const Box& ahead) const {
  const Box whole = whole_box(definition);
  const Indices own = first_indices(program_.definitions[definition].rank);
  const auto try_growing = [&](Indices axes, Index width) {
    Box larger = needed;
    formulas::for_each_index(
        axes, [&](std::size_t axis) { larger[axis] = aligned(needed[axis], width, whole[axis]); });
    if (cells_in(larger, own) > most_kept_cells) return false;
    needed = larger;
    return true;
  };
  if (cells_in(ahead, own) <= most_kept_cells) needed = ahead;
  const TileAxes tiled = tile_axes_of(definition);
  try_growing(tiled.running, formulas::running_cells);
  const Indices last_of_each_side = std::bit_floor(tiled.left) | std::bit_floor(tiled.right);
  for (Index width = panel_side_; width % 2 == 0 && !try_growing(last_of_each_side, width);) width /= 2;
  return needed;
}

IntervalArray FastTier::values_of_tile(Scope& scope) {
  return spread(with_enough_stack([&] { return evaluate(scope.definition.value, scope); }),
                first_indices(scope.definition.rank), scope.box);
}

void FastTier::store_tile(const IntervalArray& tile, const Box& box, Cache& cache) {
  const IndexStrides strides = strides_over(cache.box, tile.uses);
  const Ends first = cache.values.ends.from(offset_in(cache.box, strides, box, std::popcount(tile.uses)));
  for_each_run(box, tile.uses, strides, {}, [&](const BoxRun& run) {
    const auto put = [&](const double* from, double* to) {
      if (run.stride[0] == 1) {
        std::copy_n(from + run.cell, run.length, to + run.offset[0]);
      } else {
        for (Index i = 0; i < run.length; ++i) to[run.offset[0] + i * run.stride[0]] = from[run.cell + i];
      }
    };
    put(tile.ends.low, first.low);
    if (!cache.values.is_points()) put(tile.ends.high, first.high);
  });
}

void FastTier::cache_tile(Cache& cache, Scope& scope) {
  IntervalArray tile = values_of_tile(scope);
  const Index cells = cells_in(cache.box, tile.uses);
  if (tile.cells == cells) {
    cache.values = std::move(tile);
    return;
  }
  if (cache.values.cells < cells) cache.values = IntervalArray(tile.uses, cells, tile.is_points());
  if (cache.values.is_points() && !tile.is_points()) {
    const IntervalArray points = std::exchange(cache.values, IntervalArray(tile.uses, cells));
    for (double* ends : {cache.values.ends.low, cache.values.ends.high})
      std::copy_n(points.ends.low, cells, ends);
  }
  store_tile(tile, scope.box, cache);
}

void FastTier::add_missing_tiles(std::size_t definition, const Box& needed) {
  Cache& cache = caches_[definition];
  Scope scope{program_.definitions[definition], whole_box(definition)};
  const std::size_t rank = scope.definition.rank;
  const TileShape tile = tile_of(definition, scope.box);
  cache.box = scope.box;
  Box grid;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    grid[axis].count = (cache.box[axis].count + tile[axis] - 1) / tile[axis];
    scope.box[axis] = aligned(needed[axis], tile[axis], cache.box[axis]);
  }
  cache.has_tile.resize(cells_in(grid, first_indices(rank)));
  for_each_tile(scope.box, first_indices(rank), tile, [&] {
    Index number = 0;
    for (std::size_t axis = 0; axis < rank; ++axis)
      number = number * grid[axis].count + scope.box[axis].first / tile[axis];
    if (cache.has_tile[number]) return;
    cache_tile(cache, scope);
    cache.has_tile[number] = true;
    cache.is_filled = ++cache.tiles == cache.has_tile.size();
  });
}

void FastTier::replace_box(std::size_t definition, const Box& box) {
  Cache& cache = caches_[definition];
  Scope scope{program_.definitions[definition], whole_box(definition)};
  std::copy_n(box.begin(), scope.definition.rank, scope.box.begin());
  cache.box = scope.box;
  cache.is_filled = false;
  for_each_tile(scope.box, first_indices(scope.definition.rank), tile_of(definition, scope.box),
                [&] { cache_tile(cache, scope); });
  cache.is_filled = true;
  if (cache.counted_cells == 0) boxes_.push_back(definition);
  box_cells_ += cache.values.cells - std::exchange(cache.counted_cells, cache.values.cells);
  drop_old_boxes(definition);
}

/// Evicts the oldest boxes. In a long chain of definitions, a box is seldom read long after it was computed.
void FastTier::drop_old_boxes(std::size_t newest) {
  for (; box_cells_ > most_box_cells && boxes_.front() != newest; boxes_.pop_front()) {
    Cache& cache = caches_[boxes_.front()];
    box_cells_ -= std::exchange(cache.counted_cells, 0);
    // A cache that is not filled is still being filled, further up the stack.
    if (cache.is_filled) cache = {};
  }
}

const FastTier::Cache& FastTier::cached(std::size_t definition, const Box& needed, const Box& ahead) {
  if (const Cache* shared = parent_ != nullptr ? &parent_->caches_[definition] : nullptr;
      shared != nullptr && shared->is_whole && shared->is_filled)
    return *shared;
  const Cache& cache = caches_[definition];
  if (cache.is_filled && lies_in(needed, cache.box, program_.definitions[definition].rank)) return cache;
  if (cache.is_whole) {
    add_missing_tiles(definition, needed);
  } else {
    replace_box(definition, grown(definition, needed, ahead));
  }
  return cache;
}

std::pair<double, double> FastTier::cell(std::size_t definition, Index position) {
  const Shape at = coordinates(position, sizes_.shape_of(program_.definitions[definition]));
  Box box;
  for (std::size_t axis = 0; axis < at.size(); ++axis) box[axis].first = at[axis];
  std::pair<double, double> ends;
  with_sources_of(definition, false, [&] {
    panel_side_ = narrow_product_side;
    const Cache& cache = cached(definition, box, box);
    panel_side_ = tile_side_;
    const Index offset =
        offset_in(cache.box, strides_over(cache.box, first_indices(at.size())), box, at.size());
    ends = {cache.values.ends.low[offset], cache.values.ends.high[offset]};
  });
  return ends;
}

IntervalArray FastTier::copy_of_cached(std::size_t definition, const Box& box) const {
  const Cache& cache = caches_[definition];
  const std::size_t rank = program_.definitions[definition].rank;
  const IndexStrides strides = strides_over(cache.box, first_indices(rank));
  const Ends first = cache.values.ends.from(offset_in(cache.box, strides, box, rank));
  IntervalArray copy(first_indices(rank), cells_in(box, first_indices(rank)));
  for_each_run(box, copy.uses, strides, {}, [&](const BoxRun& run) {
    for (Index i = 0; i < run.length; ++i) {
      copy.ends.low[run.cell + i] = first.low[run.offset[0] + i * run.stride[0]];
      copy.ends.high[run.cell + i] = first.high[run.offset[0] + i * run.stride[0]];
    }
  });
  return copy;
}

void FastTier::for_each_tile_of(std::size_t definition,
                                const std::function<void(Index, const Box&, IntervalArray&)>& visit) {
  const bool is_kept = !progress_.empty() && caches_[definition].is_whole;
  if (numbers_ && plan_ != nullptr && plan_->is_large()) numbers_->make_room();
  with_sources_of(definition, true, [&] {
    share_tiles(definition, parts_of(definition), [&](Index part, FastTier& tier, Scope& scope) {
      IntervalArray tile = is_kept ? copy_of_cached(definition, scope.box) : tier.values_of_tile(scope);
      visit(part, scope.box, tile);
    });
  });
}

}  // namespace kernlaw::oracle::intervals
