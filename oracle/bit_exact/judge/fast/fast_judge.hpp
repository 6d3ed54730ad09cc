// The fast judge. It only accepts, and only what the exact tier would. The cells that it leaves open are for
// the exact tier, which alone rejects.
#pragma once

#include "oracle/bit_exact/judge/fast/bounds.hpp"
#include "oracle/bit_exact/judge/fast/hardware.hpp"

namespace kernlaw::oracle::fast {

/// Judges one slab after another, and holds the default floating-point mode while it lives.
class FastJudge {
 public:
  FastJudge(const Bulk& whole, Freedoms allowed);

  /// Starts on a slab and its cells of the answer, and settles what the common freedoms explain.
  void settle(const Bulk& slab, const Word* answer);
  /// Straight after that, adds the sums that only a very unlucky order gives. The slab starts at cell
  /// `first`.
  void find_unusual(const Bulk& slab, Index first, const Word* answer, UnusualCells& found);
  bool has_uncommon_ways() const { return !uncommon_.empty(); }
  /// Goes on with the other freedoms, until no more than `few` cells are open.
  void settle_uncommon(const Bulk& slab, const Word* answer, Index few);

  bool is_open(Index cell) const { return is_open_[cell] != 0; }
  Index open_count() const { return open_count_; }
  /// The first open cell from that one on, or else the number of cells.
  Index next_open(Index cell) const;

 private:
  void try_way(const Bulk& slab, const Way& way, const Word* answer, bool leads);

  DefaultFloatMode mode_;
  Freedoms allowed_;
  std::vector<Way> common_;
  std::vector<Way> uncommon_;
  std::vector<Word> candidates_;
  std::vector<std::uint8_t> is_open_;
  Index open_count_ = 0;
  AnyOrderBounds bounds_;
  /// Some sum of the slab is not that of the first way in the documented order.
  bool is_reordered_ = false;
};

/// The specification's cells, in hardware.
std::vector<Word> reference_cells(const Bulk& whole);

}  // namespace kernlaw::oracle::fast
