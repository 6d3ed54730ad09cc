// The fast tier, which works out a formula's intervals in doubles, a tile at a time. With `inner_share` each
// interval lies inside the definition's, so it can accept an answer. With `outer_share` each holds the
// definition's, so it can reject one. Its caller holds the default floating-point mode.
#pragma once

#include <deque>
#include <functional>

#include "formulas/sizes.hpp"
#include "oracle/intervals/fast/interval_array.hpp"

namespace kernlaw::oracle::intervals {

/// How far sums may be off. `usual` and `usual_or_in_order` are for `verify`, and the second is slow.
enum class SumBound : std::uint8_t { worst_case, usual, usual_or_in_order };

/// A step over so many cells keeps its operands and its result in the processor's caches.
inline constexpr Index tile_cells = 1 << 12;

class SumRule;

/// The call and its sizes must outlive it.
class FastTier {
 public:
  /// A tier for single cells works out little more than they need.
  enum class Use : std::uint8_t { whole_results, single_cells };
  FastTier(const Call& call, const formulas::Sizes& sizes, const ErrorModel& errors, SumBound bound,
           Use use = Use::whole_results);

  const ErrorModel& errors() const { return errors_; }
  SumBound bound() const { return bound_; }
  /// The same tier, but one that `prefers_numbers`.
  FastTier preferring_numbers() const;

  /// Calls visit(tile, values) over all of a definition's cells. Throws InputError if it reads out of range.
  void for_each_tile_of(std::size_t definition, const std::function<void(const Box&, IntervalArray&)>& visit);
  /// The ends of one cell, by its row-major position.
  std::pair<double, double> cell(std::size_t definition, Index position);

  /// Where a step is being worked out.
  struct Place {
    const formulas::Definition& definition;
    Box box;
    /// For the index of a reduction, all that the reduction will go through.
    Box reach = box;
    /// The value of the innermost `let`.
    const IntervalArray* bound = nullptr;
    /// The indices of the reductions around it.
    Indices reducing = 0;
    /// The conditions around it, each with whether it is reached when that holds.
    std::vector<std::pair<const IntervalArray*, bool>> guards{};
  };
  /// It may depend on fewer indices than the step does.
  IntervalArray evaluate(const formulas::Node& node, Place& place);

 private:
  /// Cells of a definition that have been worked out: any tiles of the whole, or else the last box that was
  /// read.
  struct Store {
    bool is_whole = false;
    /// It has every cell of its box.
    bool is_filled = false;
    Box box;
    IntervalArray values;
    std::vector<bool> has_tile;
    Index tiles = 0;
    /// Its share of `box_cells_`. It is in `boxes_` unless this is 0.
    Index counted_cells = 0;
  };
  /// What decides a definition's tiles: the sides of a matrix product, the indices along which a running sum
  /// runs, and its longest other reduction.
  struct TileAxes {
    Indices left = 0;
    Indices right = 0;
    Indices running = 0;
    Index longest_reduction = 1;
  };

  // fast_tier.cpp
  IntervalArray number(IntervalArray exact) const;
  IntervalArray unbounded(const formulas::Node& node, Place& place);
  IntervalArray computed(const formulas::Node& node, Place& place);
  IntervalArray branched(const formulas::Node& node, Place& place);

  // tiles.cpp
  Box whole_box(std::size_t definition) const;
  TileAxes tile_axes_of(std::size_t definition) const;
  IndexSteps tile_of(std::size_t definition, const Box& box) const;
  Box grown(std::size_t definition, Box needed, const Box& ahead) const;
  void store_tile(Store& store, Place& place);
  void add_missing_tiles(std::size_t definition, const Box& needed);
  void drop_old_boxes(std::size_t newest);
  void replace_box(std::size_t definition, const Box& box);
  const Store& stored(std::size_t definition, const Box& needed, const Box& ahead);

  // reads.cpp
  IntervalArray position(const formulas::Node& node, Place& place);
  IntervalArray read(const formulas::Node& node, Place& place);

  // reductions.cpp
  IntervalArray reduction(const formulas::Node& node, Place& place);
  Range unmasked_range(const formulas::Node& reduction, const Box& box);
  IntervalArray extreme(const formulas::Node& node, Place& place);
  IntervalArray sum(const formulas::Node& node, Place& place);
  void sum_term_by_term(const formulas::Node& sum, Place& place, const IntervalArray& start, SumRule& rule,
                        IntervalArray& out);

  // scatter_add.cpp
  /// The destination of each term of a scatter-add, and the term's row-major number, in order.
  using Destinations = std::vector<std::pair<double, Index>>;
  void scatter_add(const formulas::Node& sum, Place& place, const IntervalArray& start, SumRule& rule,
                   IntervalArray& out);
  template <class Visit>
  void for_each_landing(const formulas::Node& scatter_add, Place& place, const Visit& visit);

  const Call& call_;
  const formulas::Program& program_;
  const formulas::Sizes& sizes_;
  const ErrorModel errors_;
  const SumBound bound_;
  /// Of a matrix product: the side of a tile, and of the least panel that a read works out.
  const Index tile_side_;
  Index panel_side_;
  std::vector<Store> stores_;
  /// The definitions that keep their last box, oldest first, and the cells of those boxes.
  std::deque<std::size_t> boxes_;
  Index box_cells_ = 0;
  std::map<const formulas::Node*, Destinations> destinations_;
  std::optional<bool> has_finite_arguments_;
};

/// One of the steps that the C library works out, before `finish`. `b` is the exponent of `pow`.
void library_op(formulas::Op op, const ErrorModel& errors, Ends a, Ends b, Index cells, Ends out);

}  // namespace kernlaw::oracle::intervals
