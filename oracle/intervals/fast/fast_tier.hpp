// The fast tier computes a formula's intervals in doubles, a tile at a time. With `inner_scale` each interval
// lies inside the definition's, so it can accept an answer. With `outer_scale` each contains the
// definition's, so it can reject one. The caller must hold a DefaultFloatMode.
#pragma once

#include <deque>
#include <functional>

#include "formulas/sizes.hpp"
#include "oracle/intervals/fast/interval_array.hpp"
#include "oracle/intervals/fast/keeping_plan.hpp"
#include "oracle/intervals/sum_kinds.hpp"

namespace kernlaw::oracle::intervals {

/// Which error a sum is permitted. The last three are for `verify`. `sampled` is a quick part of `usual`: of
/// a long matrix product it counts only some terms. `usual_or_in_order` is slow: it also permits twice the
/// error of adding the terms from first to last.
enum class SumBound : std::uint8_t { worst_case, sampled, usual, usual_or_in_order };

/// The size of a tile, chosen so that an op's operands and result stay in cache.
inline constexpr Index tile_cells = 1 << 12;
/// The side of a matrix product's tile.
inline constexpr Index product_side = 384;

class SumRule;

/// The call, its sizes and any plan must outlive the tier.
class FastTier {
 public:
  /// With `single_cells`, the tier uses small tiles, and so computes little more than one cell needs.
  enum class Use : std::uint8_t { whole_results, single_cells };
  FastTier(const Call& call, const formulas::Sizes& sizes, const ErrorModel& errors, SumBound bound,
           Use use = Use::whole_results, const KeepingPlan* plan = nullptr);

  const ErrorModel& errors() const { return errors_; }
  const Call& call() const { return call_; }
  SumBound bound() const { return bound_; }
  /// Whether SumBound::sampled has left any term out.
  bool has_sampled = false;
  /// A tier like this one, with ErrorModel::prefers_numbers set.
  FastTier& preferring_numbers();
  /// With a plan: drops the cached cells if they are many, since another tier is about to take as much.
  void make_room();
  /// False if a cell of the definition would have the tier compute whole definitions again.
  bool has_operands_at_hand(std::size_t definition) const;

  /// Into how many parts a pass over the definition is cut. Each part has consecutive tiles, and a thread.
  Index parts_of(std::size_t definition) const;
  /// Calls visit(part, tile, values) over all of a definition's cells. Throws InputError if it reads out of
  /// range.
  void for_each_tile_of(std::size_t definition,
                        const std::function<void(Index, const Box&, IntervalArray&)>& visit);
  /// The interval of one cell, by its row-major position.
  std::pair<double, double> cell(std::size_t definition, Index position);

  /// Where a node is evaluated: a definition, and the range that each of its indices runs over.
  struct Scope {
    const formulas::Definition& definition;
    Box box;
    /// The whole range of each reduced index, of which `box` holds one chunk. Reads use it to work ahead.
    Box reach = box;
    /// The value of the innermost `let`.
    const IntervalArray* bound = nullptr;
    /// The indices of the enclosing reductions.
    Indices reducing = 0;
    /// The indices at which the terms of the enclosing scatter-adds are known to land.
    Indices landed = 0;
    /// The conditions of the enclosing `where`s, each with whether this is its true branch.
    std::vector<std::pair<const IntervalArray*, bool>> guards{};
  };
  /// The node's intervals over the scope's box. The result may depend on fewer indices than the node does.
  IntervalArray evaluate(const formulas::Node& node, Scope& scope);

  /// A hook may change each node's values as they are computed, on any thread. The model kernel adds its
  /// noise so.
  using Hook = std::function<void(FastTier&, const formulas::Node&, Scope&, IntervalArray&)>;
  void set_hook(Hook hook) { hook_ = std::move(hook); }

 private:
  /// The computed cells of a definition: every tile if `is_whole`, and otherwise only the last box read.
  struct Cache {
    bool is_whole = false;
    /// Every cell of `box` has been computed.
    bool is_filled = false;
    Box box;
    IntervalArray values;
    std::vector<bool> has_tile;
    Index tiles = 0;
    /// What this cache adds to `box_cells_`. If that is not 0, the definition is listed in `boxes_`.
    Index counted_cells = 0;
  };
  /// How far the plan has got with a definition.
  struct Progress {
    /// How many of its readers have been computed, and how many are about to be, perhaps again.
    std::size_t reads = 0;
    std::size_t awaited = 0;
    bool is_due = false;
    bool was_computed = false;
    bool was_passed_over = false;
  };
  /// What decides the shape of a definition's tiles: the row and column indices of a matrix product, the
  /// indices that a running sum advances along, and the length of the longest other reduction.
  struct TileAxes {
    Indices left = 0;
    Indices right = 0;
    /// The most lines of each side in a tile.
    std::array<Index, 2> most_lines{};
    Indices running = 0;
    Index longest_reduction = 1;
    /// Whether every read in those reductions runs along the last axis of what it reads.
    bool reduces_rows = true;
  };

  // fast_tier.cpp
  IntervalArray number(IntervalArray exact) const;
  IntervalArray reciprocal_of(const IntervalArray& divisor) const;
  IntervalArray unbounded(const formulas::Node& node, Scope& scope);
  IntervalArray computed(const formulas::Node& node, Scope& scope);
  IntervalArray branched(const formulas::Node& node, Scope& scope);

  // tiles.cpp
  void choose_whole_definitions(Use use);
  IntervalArray copy_of_cached(std::size_t definition, const Box& box) const;
  Box whole_box(std::size_t definition) const;
  bool reads_a_repeated_product(const formulas::Node& node) const;
  TileAxes tile_axes_of(std::size_t definition) const;
  TileShape tile_of(std::size_t definition, const Box& box) const;
  Box grown(std::size_t definition, Box needed, const Box& ahead) const;
  IntervalArray values_of_tile(Scope& scope);
  static void store_tile(const IntervalArray& tile, const Box& box, Cache& cache);
  void cache_tile(Cache& cache, Scope& scope);
  void add_missing_tiles(std::size_t definition, const Box& needed);
  void drop_old_boxes(std::size_t newest);
  void replace_box(std::size_t definition, const Box& box);
  const Cache& cached(std::size_t definition, const Box& needed, const Box& ahead);

  // sharing.cpp
  /// Calls work(part, tier, scope) for each tile of the definition. Each part has a tier of its own.
  void share_tiles(std::size_t definition, Index parts,
                   const std::function<void(Index, FastTier&, Scope&)>& work);
  void compute_whole(std::size_t definition);

  // schedule.cpp
  /// Calls `read` once the kept definitions that it needs for that one's cells are at hand.
  void with_sources_of(std::size_t definition, bool is_whole_pass, const std::function<void()>& read);
  void await_sources(std::size_t reader);
  void finish_reading(std::size_t reader, bool is_first_time);
  void release_if_spent(std::size_t definition);

  // reads.cpp
  IntervalArray position(const formulas::Node& node, Scope& scope);
  IntervalArray read(const formulas::Node& node, Scope& scope);
  /// The first position outside [0, extent), among the cells whose enclosing `where` branches may be taken.
  static std::optional<double> first_stray(const IntervalArray& positions, double extent, const Scope& scope);

  // picks.cpp
  struct PickedCell {
    std::size_t source;
    Index cell;
    Index position;
  };
  IntervalArray pick(const formulas::Node& node, Scope& scope);
  void pick_from(std::size_t source, std::span<PickedCell> cells, Ends out);

  // reductions.cpp
  IntervalArray reduction(const formulas::Node& node, Scope& scope);
  Range unmasked_range(const formulas::Node& reduction, const Box& box);
  IntervalArray extreme(const formulas::Node& node, Scope& scope);
  IntervalArray sum(const formulas::Node& node, Scope& scope);
  void sum_term_by_term(const formulas::Node& sum, Scope& scope, const IntervalArray& start, SumRule& rule,
                        IntervalArray& out);

  // scatter_add.cpp
  /// For each term of a scatter-add, its destination and its row-major position, sorted by destination.
  using Destinations = std::vector<std::pair<double, Index>>;
  /// Whether the node is a scatter-add of which this tier need compute only the terms that land.
  bool scatters(const formulas::Node& node) const;
  void scatter_add(const formulas::Node& sum, Scope& scope, const IntervalArray& start, SumRule& rule,
                   IntervalArray& out);
  template <class Visit>
  void for_each_landing(const formulas::Node& scatter_add, Scope& scope, const Visit& visit);

  const Call& call_;
  const formulas::Program& program_;
  const formulas::Sizes& sizes_;
  const ErrorModel errors_;
  const SumBound bound_;
  SumKinds sum_kinds_{call_, errors_.allowed};
  /// For a matrix product: the side of a tile, and the side of the smallest panel that a read computes.
  const Index tile_side_;
  Index panel_side_;
  std::vector<Cache> caches_;
  /// For each definition, whether reading a new box of it computes a matrix product. Empty with a plan.
  std::vector<bool> repeats_a_product_;
  /// The definitions that keep their last box, oldest first, and the cells of those boxes.
  std::deque<std::size_t> boxes_;
  Index box_cells_ = 0;
  std::map<const formulas::Node*, Destinations> destinations_;
  std::map<const formulas::Node*, std::vector<Index>> pick_starts_;
  mutable std::vector<std::optional<TileAxes>> tile_axes_;
  std::optional<bool> has_finite_arguments_;
  Hook hook_;
  std::unique_ptr<FastTier> numbers_;
  const KeepingPlan* const plan_;
  /// The tiers of the parts of a pass. Each reads whatever its `parent_` has computed whole.
  std::vector<std::unique_ptr<FastTier>> helpers_;
  const FastTier* parent_ = nullptr;
  /// Empty unless the kept definitions are computed in turn. Otherwise each tile is, when it is first read.
  std::vector<Progress> progress_;
  /// The kept definitions that no reader still needs, oldest first, and the cells of all that are at hand.
  std::deque<std::size_t> spent_;
  double held_cells_ = 0;
};

/// Whether each term of a scatter-add is exactly 0 where it does not land. 0 times another factor may be NaN.
bool is_zero_elsewhere(const formulas::Node& scatter_add);

/// Applies log, log2, exp2, pow, tanh, erf, sin or cos. `b` is the exponent of pow. The caller applies
/// `finish`.
void library_op(formulas::Op op, const ErrorModel& errors, Ends a, Ends b, Index cells, Ends out);
/// Replaces each NaN in `out` by numbers that the definition also permits there, if any are known. A NaN
/// operand may stand for numbers too, which were not found. `out` must not alias an operand.
void replace_nan_by_numbers(formulas::Op op, const std::array<Ends, 3>& operands, Index cells, Ends out);

}  // namespace kernlaw::oracle::intervals
