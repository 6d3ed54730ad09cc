// The fast tier's SIMD loops over intervals in doubles. Each mirrors a rule of rules.cpp.
#pragma once

#include <cmath>
#include <optional>

#include "formulas/program.hpp"
#include "oracle/error_model.hpp"

namespace kernlaw::oracle::intervals {

/// Arrays of the lower and upper ends of intervals. Both ends are NaN where the value may be NaN. A condition
/// is [1, 1] if true, [0, 0] if false, else [0, 1]. A loop may touch `lane_padding` cells past the last.
struct Ends {
  double* low = nullptr;
  double* high = nullptr;

  Ends from(Index cell) const { return {low + cell, high + cell}; }
};
inline constexpr Index lane_padding = 8;

/// The totals over a sum's terms that its error bound needs: ExactTotals, in doubles.
struct TermTotals {
  double low = 0;
  double high = 0;
  double positive = 0;
  double negative = 0;
  double magnitude = 0;
  double nonzero = 0;
  /// The largest power of two that divides every term, or 0 unless all are single values.
  double grain = HUGE_VAL;
};

/// The totals of some cells of a matrix product. Each exact sum is within its radius of its middle.
struct ProductTotals {
  const double* middles;
  const double* radii;
  const double* magnitudes;

  ProductTotals from(Index cell) const { return {middles + cell, radii + cell, magnitudes + cell}; }
};

/// How far a sum may be from the exact one, where the magnitudes of its terms add up to A.
struct SumSlack {
  double relative = 0;
  double absolute = 0;
  /// If given, it caps `relative` * A.
  std::optional<UsualError> usual{};
  /// A sum of one term may have only an absolute error, which a double of that size could not show. So the
  /// outer tier adds this share of A.
  double least_relative = 0;
  double scale = 1;
};

/// `out` may alias an operand.
struct OpLoops {
  /// Applies any elementwise op that `library_op` does not handle. `to` is the dtype of a cast. A division
  /// takes the divisor's `reciprocal` in its place.
  void (*apply)(formulas::Op op, const ErrorModel& errors, Element to, const Ends* operands, Index cells,
                Ends out);
  void (*reciprocal)(const ErrorModel& errors, Ends x, Index cells, Ends out);
  /// Applies what may happen to the result of any op: overflow, `flush` and `half-steps`.
  void (*finish)(const ErrorModel& errors, Ends x, Index cells, Ends out);
  void (*narrow)(const ErrorModel& errors, const FloatFormat& to, Ends x, Index cells, Ends out);
  /// Extends to 0 each interval with a value that is nearer to that than `limit`.
  void (*flush_below)(double limit, Ends x, Index cells, Ends out);
  /// `within`, where `relative` and `absolute` have one cell for all.
  void (*within_one_allowance)(const ErrorModel& errors, Ends x, Ends relative, Ends absolute, Index cells,
                               Ends out);
  /// a * b with no rounding error, or a * a if `b` is empty.
  void (*exact_product)(Ends a, Ends b, Index cells, Ends out);
  /// Rounds both ends of each interval to the nearest value of the format.
  void (*round_ends)(const FloatFormat& to, Ends x, Index cells, Ends out);
  /// IntervalRules::quantise.
  void (*quantise)(const ErrorModel& errors, Element dtype, Ends x, Index cells, Ends out);
  /// `terms` is a matrix of `rows` by `length`. Adds each row to its own entry of `totals`.
  void (*add_terms)(Ends terms, Index rows, Index length, TermTotals* totals);
  /// Likewise raises each entry of `maxima` to the maximum of its row.
  void (*take_maxima)(Ends terms, Index rows, Index length, Ends maxima);
  /// Cuts each interval down to [least, most], but never to nothing.
  void (*confine)(double least, double most, Ends x, Index cells);
  /// The intervals of the plain sums: those with terms of both signs, an inexact result, and a magnitude of
  /// at most `most_magnitude`. Any other cell gets NaN as its lower end. Returns whether all were plain. It
  /// writes nothing past the last cell.
  bool (*plain_sums)(ProductTotals totals, const SumSlack& slack, double most_magnitude, Index cells,
                     Ends out);
  /// Touches nothing past the last cell.
  void (*widen)(const float* from, Index cells, double* to);
};

const OpLoops& op_loops();

}  // namespace kernlaw::oracle::intervals
