#include "oracle/intervals/cell_judge.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace kernlaw::oracle::intervals {

Interval CellJudge::permitted(Index position, const Interval& interval) const {
  const bool is_rounded = tiers != nullptr && is_quantised(output.element);
  const Interval stored = is_rounded ? IntervalRules({}).quantise(interval, output.element) : interval;
  return recorded != nullptr ? recorded->permitted(position, stored, allowed) : stored;
}

std::optional<Interval> CellJudge::exact_interval(Index position, Index most_ops) const {
  if (tiers == nullptr) {
    if (recorded->is_pinned(position)) return Interval::point(float_of(recorded->own.cells[position]));
    return permitted(position, Interval::everything_or_nan());
  }
  ExactTier& exact = tiers->exact(allowed);
  const std::optional<Interval> interval = exact.cell(definition, position, std::min(most_ops, ops_left));
  ops_left -= std::min(ops_left, exact.ops());
  return interval ? std::optional(permitted(position, *interval)) : std::nullopt;
}

Interval CellJudge::outer_interval(Index position) const {
  const auto [low, high] = tiers->probe(definition, position, allowed, outer_scale);
  return permitted(position, std::isnan(low) ? Interval::everything_or_nan() : Interval{low, high});
}

Interval CellJudge::interval_at(Index position) const {
  const std::optional<Interval> exact = exact_interval(position);
  return exact ? *exact : outer_interval(position);
}

Interval CellJudge::reported_interval(Index position) const {
  if (auto exact = exact_interval(position, tiers != nullptr ? ops_to_report() : 0)) return *exact;
  const Interval outer = outer_interval(position);
  return outer.may_be_nan ? interval_at(position) : outer;
}

WordRange CellJudge::stored_ends(const Interval& interval) const {
  return {nearest_word(interval.low, output.element), nearest_word(interval.high, output.element)};
}

bool CellJudge::holds(const Interval& interval, Word answer) const {
  if (is_nan(answer)) return (interval.may_be_nan && answer != poison_word) || is_spread_nan(answer);
  const auto [low, high] = stored_ends(interval);
  return float_of(low) <= float_of(answer) && float_of(answer) <= float_of(high);
}

bool CellJudge::is_spread_nan(Word answer) const {
  if (!is_nan(answer) || answer == poison_word || output.is_given) return false;
  if (recorded != nullptr && (recorded->has_finite_inputs || recorded->is_exact())) return false;
  return tiers != nullptr ? tiers->has_stray_nan() : recorded->has_nan_truth();
}

bool CellJudge::doubles_reject(Index position, Word answer) const {
  return tiers != nullptr && tiers->work > ops_to_list && !holds(outer_interval(position), answer);
}

std::optional<bool> CellJudge::is_wrong(Index position, Word answer, Index most_ops) const {
  if (recorded != nullptr && recorded->is_own(position, answer)) return false;
  if (doubles_reject(position, answer)) return true;
  if (ops_left == 0) return std::nullopt;
  const std::optional<Interval> interval = exact_interval(position, most_ops);
  return interval ? std::optional(!holds(*interval, answer)) : std::nullopt;
}

void CellJudge::confirm_truth_outside(Index position) const {
  if (!exact_interval(position, ops_to_report())) outer_interval(position);
}

void CellJudge::fail_on_disagreement(Index position, Word word) const {
  throw std::logic_error(fmt::format("the fast tier and the definition disagree on {} in cell {}, for {}",
                                     hex(word), position, show(tiers->call)));
}

}  // namespace kernlaw::oracle::intervals
