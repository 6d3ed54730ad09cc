// Judges single cells of one result of a formula: in doubles where they can tell, and otherwise in MPFR.
#pragma once

#include <fmt/format.h>

#include "core/text.hpp"
#include "oracle/bit_exact/judge/fast/hardware.hpp"
#include "oracle/intervals/tiers.hpp"
#include "oracle/output.hpp"

namespace kernlaw::oracle::intervals {

// Budgets for the exact tier, which evaluates a few million ops in a second.
inline constexpr Index ops_to_list = 1 << 11;
inline constexpr Index ops_to_explain = 1 << 13;
inline constexpr Index ops_for_a_true_value = 1 << 16;
inline constexpr Index ops_to_count = 1 << 20;

/// Made for one query of an Output, during which it holds the default floating-point mode.
struct CellJudge {
  Tiers& tiers;
  const std::size_t definition;
  const Output& output;
  const Freedoms allowed;
  const fast::DefaultFloatMode float_mode{};

  Interval interval_at(Index position) const { return *tiers.exact(allowed).cell(definition, position); }

  /// The definition's interval, or the outer tier's where the definition would take long.
  Interval reported_interval(Index position) const {
    if (auto exact = tiers.exact(allowed).cell(definition, position, ops_to_report())) return *exact;
    const Interval outer = outer_interval(position);
    return outer.may_be_nan ? interval_at(position) : outer;
  }

  WordRange stored_ends(const Interval& interval) const {
    return {nearest_word(interval.low, output.element), nearest_word(interval.high, output.element)};
  }

  bool holds(const Interval& interval, Word answer) const {
    if (is_nan(answer)) return (interval.may_be_nan && answer != poison_word) || is_spread_nan(answer);
    const auto [low, high] = stored_ends(interval);
    return float_of(low) <= float_of(answer) && float_of(answer) <= float_of(high);
  }

  /// A right kernel may carry the NaN that we put in a case to cells that do not depend on it, as a scan does
  /// that multiplies by a triangle of ones.
  bool is_spread_nan(Word answer) const {
    return is_nan(answer) && answer != poison_word && !output.is_given && tiers.has_stray_nan();
  }

  /// Whether the outer tier rejects the answer. It is not asked on a call that is small enough for MPFR.
  bool doubles_reject(Index position, Word answer) const {
    return tiers.work > ops_to_list && !holds(outer_interval(position), answer);
  }

  /// Empty if doubles cannot tell, and the definition would take over `most_ops` ops.
  std::optional<bool> is_wrong(Index position, Word answer, Index most_ops = UINT64_MAX) const {
    if (doubles_reject(position, answer)) return true;
    const std::optional<Interval> interval = tiers.exact(allowed).cell(definition, position, most_ops);
    return interval ? std::optional(!holds(*interval, answer)) : std::nullopt;
  }

  [[noreturn]] void fail_on_disagreement(Index position, Word word) const {
    throw std::logic_error(fmt::format("the fast tier and the definition disagree on {} in cell {}, for {}",
                                       hex(word), position, show(tiers.call)));
  }

  /// A budget of a few per cent of the time that the fast tier takes for the whole call.
  Index ops_to_report() const { return ops_to_list + static_cast<Index>(tiers.work / 8192); }

  Interval outer_interval(Index position) const {
    const auto [low, high] = tiers.probe(definition, position, allowed, outer_scale);
    return std::isnan(low) ? Interval::everything_or_nan() : Interval{low, high};
  }
};

/// Output::wrong_cells for a formula. It is in answer_search.cpp.
WrongCells search_answer(const CellJudge& judge, const Tensor& answer, Search search);

}  // namespace kernlaw::oracle::intervals
