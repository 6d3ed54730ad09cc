// Shares the tiles of a large definition among the cores. The parts are fixed beforehand, so that a verdict
// does not depend on which thread is quicker.
#include "oracle/cores.hpp"
#include "oracle/intervals/fast/fast_tier.hpp"

namespace kernlaw::oracle::intervals {
namespace {

Index tiles_in(const Box& box, const TileShape& tile, std::size_t rank) {
  Index tiles = 1;
  for (std::size_t axis = 0; axis < rank; ++axis) tiles *= (box[axis].count + tile[axis] - 1) / tile[axis];
  return tiles;
}

}  // namespace

Index FastTier::parts_of(std::size_t definition) const {
  if (parts_for(HUGE_VAL) == 1) return 1;
  const formulas::Definition& own = program_.definitions[definition];
  // Without a plan, a pass computes every step that it reads.
  const Index parts =
      parts_for(plan_ != nullptr ? 4 * formulas::work_of(own, sizes_) : formulas::work_of(program_, sizes_));
  const Box whole = whole_box(definition);
  return std::clamp<Index>(tiles_in(whole, tile_of(definition, whole), own.rank), 1, parts);
}

void FastTier::share_tiles(std::size_t definition, Index parts,
                           const std::function<void(Index, FastTier&, Scope&)>& work) {
  const formulas::Definition& own = program_.definitions[definition];
  const Box whole = whole_box(definition);
  const TileShape tile = tile_of(definition, whole);
  const Index tiles = tiles_in(whole, tile, own.rank);
  const auto run_part = [&](Index part, FastTier& tier) {
    Scope scope{own, whole};
    Index number = 0;
    for_each_tile(scope.box, first_indices(own.rank), tile, [&] {
      if (number++ * parts / tiles == part) work(part, tier, scope);
    });
  };
  if (parts == 1) return run_part(0, *this);
  while (helpers_.size() < parts) {
    FastTier& helper = *helpers_.emplace_back(
        std::make_unique<FastTier>(call_, sizes_, errors_, bound_, Use::whole_results, plan_));
    helper.parent_ = this;
    helper.hook_ = hook_;
  }
  run_parts(parts, [&](Index part) { run_part(part, *helpers_[part]); });
  has_sampled =
      has_sampled || std::ranges::any_of(helpers_, [](const auto& one) { return one->has_sampled; });
}

void FastTier::compute_whole(std::size_t definition) {
  const Index parts = parts_of(definition);
  if (parts == 1) return add_missing_tiles(definition, whole_box(definition));
  const Indices own = first_indices(program_.definitions[definition].rank);
  Cache whole{.is_whole = true, .is_filled = true, .box = whole_box(definition)};
  whole.values = IntervalArray(own, cells_in(whole.box, own));
  share_tiles(definition, parts, [&](Index, FastTier& tier, Scope& scope) {
    store_tile(tier.values_of_tile(scope), scope.box, whole);
  });
  caches_[definition] = std::move(whole);
}

}  // namespace kernlaw::oracle::intervals
