// The fast tier's loops over intervals in doubles. Each gives a part of what its rule in rules.cpp gives.
#pragma once

#include <cmath>

#include "formulas/program.hpp"
#include "oracle/error_model.hpp"

namespace kernlaw::oracle::intervals {

/// The ends of some intervals. Both are NaN where a NaN may arise. A condition is from 0 or 1 to 0 or 1.
/// A loop may read and write up to `lane_padding` cells past the last.
struct Ends {
  double* low = nullptr;
  double* high = nullptr;

  Ends from(Index cell) const { return {low + cell, high + cell}; }
};
inline constexpr Index lane_padding = 8;

/// As Terms, for the fast tier.
struct TermTotals {
  double low = 0;
  double high = 0;
  double positive = 0;
  double negative = 0;
  double magnitude = 0;
  double live = 0;
  /// The largest power of two that divides every term, or 0 unless all are single values.
  double grain = HUGE_VAL;
};

/// `out` may be an operand.
struct OpLoops {
  /// A step from `negate` to `exp`, one from `abs` to `within`, `where` or a comparison. A cast is to `to`.
  void (*apply)(formulas::Op op, const ErrorModel& errors, Element to, const Ends* operands, Index cells,
                Ends out);
  /// What may befall any step's result.
  void (*finish)(const ErrorModel& errors, Ends x, Index cells, Ends out);
  void (*narrow)(const ErrorModel& errors, const FloatFormat& to, Ends x, Index cells, Ends out);
  /// Not rounded. With no `b`, the square.
  void (*exact_product)(Ends a, Ends b, Index cells, Ends out);
  /// Each end becomes the type's nearest value.
  void (*round_ends)(const FloatFormat& to, Ends x, Index cells, Ends out);
  /// Takes each of `rows` runs of `length` terms into a tally of its own.
  void (*tally)(Ends terms, Index rows, Index length, TermTotals* tallies);
  /// The same for a maximum.
  void (*raise)(Ends terms, Index rows, Index length, Ends maxima);
};

const OpLoops& op_loops();

}  // namespace kernlaw::oracle::intervals
