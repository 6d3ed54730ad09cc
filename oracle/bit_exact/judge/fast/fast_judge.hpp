// The fast judge accepts cells in hardware arithmetic, and only cells that the exact tier would accept. A
// cell that it has not accepted is "open", and goes to the exact tier, which alone rejects.
#pragma once

#include "oracle/bit_exact/judge/fast/bounds.hpp"
#include "oracle/bit_exact/judge/fast/hardware.hpp"

namespace kernlaw::oracle::fast {

/// Judges an output one slab (a run of consecutive cells) at a time, under a DefaultFloatMode of its own.
class FastJudge {
 public:
  FastJudge(const Bulk& whole, Freedoms allowed);

  /// Starts on a slab and its part of the answer, and accepts the cells that the common freedoms explain.
  void settle(const Bulk& slab, const Word* answer);
  /// Adds the sums beyond the usual error to `found`. Call it after `settle`. `first` is the slab's offset.
  void find_unusual(const Bulk& slab, Index first, const Word* answer, UnusualCells& found);
  bool has_uncommon_modes() const { return !uncommon_.empty(); }
  /// Tries the modes that need other freedoms, until no more than `few` cells are open.
  void settle_uncommon(const Bulk& slab, const Word* answer, Index few);

  bool is_open(Index cell) const { return is_open_[cell] != 0; }
  Index open_count() const { return open_count_; }
  /// The first open cell at or after `cell`, or the number of cells if there is none.
  Index next_open(Index cell) const;

 private:
  void try_mode(const Bulk& slab, const EvalMode& mode, const Word* answer, bool in_any_order);

  DefaultFloatMode float_mode_;
  Freedoms allowed_;
  std::vector<EvalMode> common_;
  std::vector<EvalMode> uncommon_;
  std::vector<Word> candidates_;
  std::vector<std::uint8_t> is_open_;
  Index open_count_ = 0;
  AnyOrderBounds bounds_;
  /// Some sum of the slab differs from the first mode's, so the any-order bound was needed.
  bool is_reordered_ = false;
};

/// The specification's cells, computed in hardware float32.
std::vector<Word> reference_cells(const Bulk& whole);

}  // namespace kernlaw::oracle::fast
