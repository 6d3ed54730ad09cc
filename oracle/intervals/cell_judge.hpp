// Judges single cells of one result of a formula: in doubles where they can tell, and otherwise in MPFR.
#pragma once

#include "oracle/bit_exact/judge/fast/hardware.hpp"
#include "oracle/intervals/recorded_cells.hpp"
#include "oracle/intervals/tiers.hpp"
#include "oracle/output.hpp"

namespace kernlaw::oracle::intervals {

// Budgets for the exact tier, which evaluates a few million ops in a second.
inline constexpr Index ops_to_list = 1 << 11;
inline constexpr Index ops_to_explain = 1 << 13;
inline constexpr Index ops_for_a_true_value = 1 << 16;
inline constexpr Index ops_to_count = 1 << 20;
/// One cell of a deep reference may depend on every step's every cell, so each query of it has a limit.
inline constexpr Index ops_for_a_reference = 1 << 20;

/// Made for one query of an Output, during which it holds the default floating-point mode.
/// For a reference, any method may throw TruthOutside.
struct CellJudge {
  /// Null for a reference's output that has no graph.
  Tiers* const tiers;
  const std::size_t definition;
  const Output& output;
  /// Null for a formula.
  const RecordedCells* const recorded;
  const Freedoms allowed;
  const fast::DefaultFloatMode float_mode{};
  /// What the exact tier may still take.
  mutable Index ops_left = recorded != nullptr ? ops_for_a_reference : UINT64_MAX;

  /// The definition's interval. Empty if that takes over `most_ops` ops, or over those left.
  std::optional<Interval> exact_interval(Index position, Index most_ops = UINT64_MAX) const;
  /// The same, or the outer tier's if it takes too many.
  Interval interval_at(Index position) const;
  /// The definition's interval, or the outer tier's where the definition would take long.
  Interval reported_interval(Index position) const;

  WordRange stored_ends(const Interval& interval) const;
  bool holds(const Interval& interval, Word answer) const;

  /// A right kernel may carry the NaN that we put in a case to cells that do not depend on it, as a scan does
  /// that multiplies by a triangle of ones.
  bool is_spread_nan(Word answer) const;

  /// Whether the outer tier rejects the answer. It is not asked on a call that is small enough for MPFR.
  bool doubles_reject(Index position, Word answer) const;
  /// Empty if doubles cannot tell, and the definition would take over `most_ops` ops, or over those left.
  std::optional<bool> is_wrong(Index position, Word answer, Index most_ops = UINT64_MAX) const;

  /// Throws TruthOutside if the outer tier or the definition confirms what the inner tier found.
  void confirm_truth_outside(Index position) const;
  [[noreturn]] void fail_on_disagreement(Index position, Word word) const;

 private:
  Interval permitted(Index position, const Interval& interval) const;
  Interval outer_interval(Index position) const;
  /// A budget of a few per cent of the time that the fast tier takes for the whole call.
  Index ops_to_report() const { return ops_to_list + static_cast<Index>(tiers->work / 8192); }
};

/// Output::wrong_cells for a formula or a reference. It is in answer_search.cpp.
WrongCells search_answer(const CellJudge& judge, const Tensor& answer, Search search);

}  // namespace kernlaw::oracle::intervals
