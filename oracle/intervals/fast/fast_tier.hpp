// The fast tier of the enclosure. It works in doubles, a tile at a time, and each interval that it gives lies
// inside the definition's: every error is a little less than the table's, by far more than doubles are off.
// Its caller holds the default floating-point mode.
#pragma once

#include <functional>

#include "formulas/sizes.hpp"
#include "oracle/intervals/fast/block.hpp"

namespace kernlaw::oracle::enclosure {

inline constexpr double fast_share = 1 - 0x1p-10;

/// How far sums may be off. `usual` and `usual_or_in_order` are for `verify`, and the second is slow.
enum class SumBound : std::uint8_t { worst_case, usual, usual_or_in_order };

/// A step over so many cells keeps its operands and its result in the processor's caches.
inline constexpr Index tile_cells = 1 << 12;

/// The call and its sizes must outlive it.
class FastTier {
 public:
  FastTier(const Call& call, const formulas::Sizes& sizes, const Errors& errors, SumBound bound);

  const Errors& errors() const { return errors_; }
  SumBound bound() const { return bound_; }
  /// The same tier, but one that `prefers_numbers`.
  FastTier preferring_numbers() const;

  /// Calls visit(tile, values) over all of a definition's cells. Throws InputError if it reads out of range.
  void for_each_tile_of(std::size_t definition, const std::function<void(const Box&, Block&)>& visit);

  /// Where a step is being worked out.
  struct Place {
    const formulas::Definition& definition;
    Box box;
    /// The indices of the reductions around it.
    Indices reducing = 0;
    /// The conditions around it, each with whether it is reached when that holds.
    std::vector<std::pair<const Block*, bool>> guards{};
  };
  /// It may depend on fewer indices than the step does.
  Block evaluate(const formulas::Node& node, Place& place);

 private:
  /// Cells of a definition that have been worked out: any tiles of the whole, or else the last box that was
  /// read.
  struct Store {
    bool is_whole = false;
    /// It has every cell of its box.
    bool is_filled = false;
    Box box;
    Block values;
    std::vector<bool> has_tile;
    Index tiles = 0;
  };
  /// What decides a definition's tiles: the sides of a matrix product, the indices along which a running sum
  /// runs, and its longest other reduction.
  struct Outline {
    Indices left = 0;
    Indices right = 0;
    Indices running = 0;
    Index longest_reduction = 1;
  };

  // fast_tier.cpp
  Block number(Block exact) const;
  Block unbounded(const formulas::Node& node, Place& place);
  Block stepped(const formulas::Node& node, Place& place);
  Block branched(const formulas::Node& node, Place& place);

  // tiles.cpp
  Box whole_box(std::size_t definition) const;
  Outline outline_of(std::size_t definition) const;
  Steps tile_of(std::size_t definition, const Box& box) const;
  Box grown(std::size_t definition, Box needed, Indices under_reduction) const;
  void store_tile(Store& store, Place& place);
  void add_missing_tiles(std::size_t definition, const Box& needed);
  void replace_box(std::size_t definition, const Box& box);
  const Store& stored(std::size_t definition, const Box& needed, Indices under_reduction);

  // reads.cpp
  Block position(const formulas::Node& node, Place& place);
  Block read(const formulas::Node& node, Place& place);

  // reductions.cpp
  Block extreme(const formulas::Node& node, Place& place);
  Block sum(const formulas::Node& node, Place& place);

  const Call& call_;
  const formulas::Program& program_;
  const formulas::Sizes& sizes_;
  const Errors errors_;
  const SumBound bound_;
  std::vector<Store> stores_;
};

/// One of the steps that the C library works out, before `finish`. `b` is the exponent of `pow`.
void library_step(formulas::Step step, const Errors& errors, Ends a, Ends b, Index cells, Ends out);

}  // namespace kernlaw::oracle::enclosure
