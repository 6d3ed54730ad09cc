#include "oracle/bit_exact/judge/fast/fast_judge.hpp"

#include <cstring>

#include "oracle/bit_exact/judge/fast/usual_error.hpp"
#include "oracle/bit_exact/judge/fast/walk.hpp"

namespace kernlaw::oracle::fast {
namespace {

/// Clears `is_open` where the answer equals the candidate, and returns how many cells stay open.
Index settle_equal(const Word* candidates, const Word* answer, Index count, bool is_copy,
                   bool ignores_zero_sign, std::uint8_t* is_open) {
  if (std::equal(answer, answer + count, candidates)) {
    std::fill_n(is_open, count, 0);
    return 0;
  }
  const Word any_nan = is_copy ? 0 : 1;
  const Word any_zero = !is_copy && ignores_zero_sign ? 1 : 0;
  Word open_count = 0;
  // The loop has no branches, so that the compiler vectorises it.
  for (Index i = 0; i < count; ++i) {
    const Word right = candidates[i];
    const Word got = answer[i];
    const Word both_nan = Word{is_nan(got)} & Word{is_nan(right)} & Word{got != poison_word};
    const Word is_same = Word{got == right} | (any_nan & both_nan) | (any_zero & Word{is_zero(got | right)});
    is_open[i] &= static_cast<std::uint8_t>(is_same ^ 1);
    open_count += is_open[i];
  }
  return open_count;
}

/// Whether the mode gives a sum's terms other values than earlier modes do, and so needs its own bound.
bool has_new_terms(const Bulk& slab, const EvalMode& mode, const EvalMode* previous) {
  if (mode.flushes || slab.count || is_narrow_float(mode.sum_dtype)) return false;
  // In the list, each fused mode is followed by its unfused twin.
  return previous == nullptr || mode.fuses || !previous->fuses;
}

}  // namespace

FastJudge::FastJudge(const Bulk& whole, Freedoms allowed)
    : allowed_(allowed), common_(common_modes(whole, allowed)), uncommon_(uncommon_modes(whole, allowed)) {}

/// Accepts the cells that the mode reproduces. With `in_any_order`, also sums of its terms in another order.
void FastJudge::try_mode(const Bulk& slab, const EvalMode& mode, const Word* answer, bool in_any_order) {
  evaluate_slab(slab, mode, candidates_.data());
  open_count_ =
      settle_equal(candidates_.data(), answer, candidates_.size(), slab.form == CellExpr::Form::copy,
                   (allowed_ & freedom::zero_sign) != 0, is_open_.data());
  if (open_count_ > 0 && in_any_order && slab.form == CellExpr::Form::sum &&
      (allowed_ & freedom::reorder) != 0) {
    is_reordered_ = true;
    open_count_ -= bounds_.settle(slab, mode, allowed_, answer, is_open_.data());
  }
}

void FastJudge::settle(const Bulk& slab, const Word* answer) {
  open_count_ = slab.cells();
  candidates_.resize(open_count_);
  is_open_.assign(open_count_, 1);
  is_reordered_ = false;
  for (std::size_t i = 0; i < common_.size() && open_count_ > 0; ++i)
    try_mode(slab, common_[i], answer, i == 0);
}

void FastJudge::find_unusual(const Bulk& slab, Index first, const Word* answer, UnusualCells& found) {
  if (!is_reordered_) return;
  std::vector<EvalMode> modes = common_;
  modes.insert(modes.end(), uncommon_.begin(), uncommon_.end());
  add_unusual_cells(slab, first, answer, modes, allowed_, bounds_, found);
}

void FastJudge::settle_uncommon(const Bulk& slab, const Word* answer, Index few) {
  for (std::size_t i = 0; i < uncommon_.size() && open_count_ > few; ++i)
    try_mode(slab, uncommon_[i], answer,
             has_new_terms(slab, uncommon_[i], i > 0 ? &uncommon_[i - 1] : nullptr));
}

Index FastJudge::next_open(Index cell) const {
  if (open_count_ == 0 || cell >= is_open_.size()) return is_open_.size();
  if (is_open(cell)) return cell;
  const void* found = std::memchr(&is_open_[cell], 1, is_open_.size() - cell);
  return found == nullptr ? is_open_.size() : static_cast<const std::uint8_t*>(found) - is_open_.data();
}

std::vector<Word> reference_cells(const Bulk& whole) {
  const DefaultFloatMode float_mode;
  std::vector<Word> cells(whole.cells());
  for_each_slab(whole, [&](const Bulk& slab, Index first) {
    evaluate_slab(slab, {}, &cells[first]);
    return true;
  });
  if (whole.form != CellExpr::Form::copy) {
    for (Word& cell : cells) cell = is_nan(cell) ? quiet_nan : cell;
  }
  return cells;
}

}  // namespace kernlaw::oracle::fast
