#include "oracle/intervals/recorded_cells.hpp"

namespace kernlaw::oracle::intervals {

RecordedCells::RecordedCells(const Recording& recording, std::size_t output)
    : own(recording.own.at(output)),
      truth(recording.truth.at(output)),
      has_finite_inputs(recording.has_finite_inputs),
      is_exact_(recording.is_exact.at(output)),
      may_overflow_float16_(!is_exact_ && (is_short_half(recording.working) || is_short_half(own.element))) {
  if (truth.cells.size() != own.cells.size())
    throw std::logic_error("a reference's float64 run has another shape than its own answer");
  double squares = 0;
  Index finite = 0;
  for (const Word word : truth.cells) {
    has_nan_truth_ = has_nan_truth_ || is_nan(word);
    if (!is_finite(word)) continue;
    squares += double{float_of(word)} * float_of(word);
    ++finite;
  }
  truth_error_ = 0x1p-40 * std::sqrt(squares / static_cast<double>(std::max<Index>(finite, 1)));
}

Word RecordedCells::true_word(Index position) const {
  const Word word = truth.cells[position];
  if (is_exact_ || (is_nan(word) && is_integer(own.element))) return own.cells[position];
  const bool is_stored = is_nan(word) || own.element == Element::float32;
  return stored_word(is_stored ? word : nearest_word(float_of(word), own.element), own.element);
}

Demand RecordedCells::demand(Index position, Freedoms allowed) const {
  const Word true_value = truth.cells[position];
  if (!has_finite_inputs) return is_nan(true_value) ? Demand::interval_with_nan : Demand::interval;
  if (!is_finite(true_value)) return Demand::nothing;
  if (is_integer(own.element)) return Demand::interval;
  const bool is_well_inside = std::abs(float_of(true_value)) <= float_of(dtype_of(own.element).largest) / 4;
  const bool may_overflow = may_overflow_float16_ && (allowed & freedom::half_overflow) != 0;
  return is_finite(own.cells[position]) && is_well_inside && !may_overflow ? Demand::finite_and_interval
                                                                           : Demand::interval;
}

double RecordedCells::truth_outside_by(Index position, double low, double high) const {
  const double value = float_of(truth.cells[position]);
  if (std::isnan(value) || (low <= value && value <= high)) return 0;
  if (std::isinf(value) || low > high) return HUGE_VAL;
  // The true value has been rounded to float32.
  const double error = truth_error_ + u * std::max(std::abs(value), least_full_value) * (1 + 0x1p-10);
  return std::max({0.0, low - value - error, value - high - error});
}

Interval RecordedCells::permitted(Index position, Interval interval, Freedoms allowed) const {
  const Demand due = demand(position, allowed);
  if (due == Demand::nothing || (due == Demand::interval_with_nan && !interval.may_be_nan))
    return Interval::everything_or_nan();
  if (truth_outside_by(position, interval.low.toward(down), interval.high.toward(up)) > 0)
    throw TruthOutside{};
  const float own_value = float_of(own.cells[position]);
  if (!std::isinf(own_value)) interval = hull(interval, Interval::point(own_value));
  if (due != Demand::finite_and_interval) return interval;
  const Real largest = float_of(dtype_of(own.element).largest);
  return {std::max(interval.low, -largest), std::min(interval.high, largest)};
}

bool RecordedCells::is_pinned(Index position) const {
  const Word true_value = truth.cells[position];
  if (is_exact_) return !is_nan(true_value) || is_nan(own.cells[position]);
  return (!has_finite_inputs && std::isinf(float_of(true_value)) && own.cells[position] == true_value);
}

}  // namespace kernlaw::oracle::intervals
