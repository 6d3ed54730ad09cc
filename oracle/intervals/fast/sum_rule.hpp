// The interval of a sum in any order, from its totals. It is inline since it runs for each cell of a product.
#pragma once

#include "oracle/intervals/fast/fast_tier.hpp"

namespace kernlaw::oracle::intervals {

inline void add_term(TermTotals& totals, double low, double high) {
  const double size = std::max(std::abs(low), std::abs(high));
  totals = {.low = totals.low + low,
            .high = totals.high + high,
            .positive = totals.positive + std::max(high, 0.0),
            .negative = totals.negative - std::min(low, 0.0),
            .magnitude = totals.magnitude + size,
            .nonzero = totals.nonzero + (size > 0 ? 1 : 0),
            .grain = low == high ? std::min(totals.grain, grain_of(low)) : 0};
}

class SumRule {
 public:
  SumRule(const ErrorModel& errors, SumBound bound, SumKind kind, double terms)
      : errors_(errors), bound_(bound), kind_(kind), terms_(terms) {}

  [[gnu::always_inline]] bool is_exact(const TermTotals& totals) {
    if (totals.nonzero == 0) return true;
    prepare_for(totals.nonzero);
    return !kind_.is_mean && !errors_.is_outer() &&
           error_.is_exact(totals.grain, std::max(totals.positive, totals.negative), totals.magnitude);
  }

  /// `in_order` is the float32 sum in the order of the indices, where that has been worked out.
  [[gnu::always_inline]] void apply(const TermTotals& totals, double& low, double& high,
                                    double in_order = NAN) {
    std::tie(low, high) = ends_of(totals, in_order);
  }

  /// The fast path for most cells of a product: OpLoops::plain_sums, of cells with so many nonzero terms
  /// each.
  bool apply_where_plain(ProductTotals totals, double nonzero, Index cells, Ends out) {
    prepare_for(nonzero);
    return op_loops().plain_sums(totals, slack_, error_.partial.largest / (1 + error_.relative), cells, out);
  }

 private:
  [[gnu::always_inline]] double slack_of(double middle, double magnitude, double in_order) const {
    double slack = slack_.relative == 0 ? 0 : slack_.relative * magnitude;
    if (slack_.usual && slack < HUGE_VAL) {
      const double error = slack_.usual->of_magnitude * magnitude + slack_.usual->of_sum * std::abs(middle);
      slack =
          std::min(slack, std::isnan(in_order) ? error : std::max(error, 2 * std::abs(in_order - middle)));
    }
    if (slack_.least_relative > 0) slack += slack_.least_relative * magnitude;
    return slack_.scale * (slack + slack_.absolute);
  }

  /// Neighbouring cells mostly have the same number of nonzero terms, so the last error bound is cached.
  [[gnu::always_inline]] void prepare_for(double nonzero) {
    if (nonzero != nonzero_) prepare_anew(nonzero);
  }

  [[gnu::noinline]] void prepare_anew(double nonzero) {
    nonzero_ = nonzero;
    error_ = errors_.of_sum(kind_, nonzero, terms_);
    slack_ = {.relative = error_.relative,
              .absolute = error_.absolute,
              .least_relative = errors_.is_outer() ? 0x1p-50 : 0,
              .scale = errors_.scale};
    if (bound_ != SumBound::worst_case)
      slack_.usual = errors_.usual_in_sum(kind_, kind_.is_mean ? terms_ : nonzero);
  }

  [[gnu::always_inline]] std::pair<double, double> ends_of(const TermTotals& totals, double in_order) {
    double low = totals.low;
    double high = totals.high;
    if (std::isunordered(low, high)) {
      // If only one end is NaN, opposite infinities meet in some evaluations, and the others give numbers.
      const bool has_numbers = errors_.prefers_numbers && std::isnan(low) != std::isnan(high);
      return has_numbers ? std::pair{-HUGE_VAL, HUGE_VAL} : std::pair<double, double>{NAN, NAN};
    }
    if (errors_.is_true_value() || is_exact(totals)) return {low, high};
    const double slack = slack_of(low / 2 + high / 2, totals.magnitude, in_order);
    if (!std::isinf(low)) low = std::min(low - slack, ceiling);
    if (!std::isinf(high)) high = std::max(high + slack, -ceiling);
    if (totals.negative == 0) low = std::max(low, 0.0);
    if (totals.positive == 0) high = std::min(high, 0.0);

    const double growth = 1 + errors_.scale * error_.relative;
    const bool rises = totals.positive * growth > error_.partial.largest;
    const bool falls = totals.negative * growth > error_.partial.largest;
    if (rises && falls && !errors_.prefers_numbers) return {NAN, NAN};
    return {falls ? -HUGE_VAL : low, rises ? HUGE_VAL : high};
  }

  const ErrorModel errors_;
  const SumBound bound_;
  const SumKind kind_;
  const double terms_;
  double nonzero_ = -1;
  SumErrorBound error_;
  SumSlack slack_;
};

}  // namespace kernlaw::oracle::intervals
