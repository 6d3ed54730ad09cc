// What a reference's own answer and its float64 run add to the intervals of one of its outputs.
#pragma once

#include "oracle/intervals/rules.hpp"
#include "oracle/recording.hpp"

namespace kernlaw::oracle::intervals {

/// What a cell's answer must be, if it is not the reference's own.
enum class Demand : std::uint8_t {
  /// Finite inputs have no finite true value there, so they are outside the reference's domain.
  nothing,
  /// The true value is NaN. The interval binds only if it knows that the cell may be.
  interval_with_nan,
  interval,
  finite_and_interval,
};

/// Thrown where an interval does not hold the true value, which shows that one of our rules is wrong.
struct TruthOutside {};

/// The recording must outlive it.
class RecordedCells {
 public:
  RecordedCells(const Recording& recording, std::size_t output);

  const Tensor& own;
  const Tensor& truth;
  const bool has_finite_inputs;

  bool is_exact() const { return is_exact_; }
  bool may_overflow_float16() const { return may_overflow_float16_; }
  bool has_nan_truth() const { return has_nan_truth_; }
  Word true_word(Index position) const;

  bool is_own(Index position, Word answer) const {
    return answer != poison_word &&
           (is_nan(answer) ? is_nan(own.cells[position]) : float_of(answer) == float_of(own.cells[position]));
  }
  Demand demand(Index position, Freedoms allowed) const;

  /// How far the true value lies outside those ends, beyond its own error. 0 if it does not, or is NaN.
  double truth_outside_by(Index position, double low, double high) const;

  /// All that the cell permits, given its interval, but for an own answer that is infinite.
  /// Throws TruthOutside, so `interval` must contain the definition's.
  Interval permitted(Index position, Interval interval, Freedoms allowed) const;

  /// Whether only the own answer is right, whatever the interval and even with no graph.
  bool is_pinned(Index position) const;

 private:
  const bool is_exact_;
  const bool may_overflow_float16_;
  bool has_nan_truth_ = false;
  /// What PyTorch's float64 run may be off by in any cell.
  double truth_error_ = 0;
};

}  // namespace kernlaw::oracle::intervals
