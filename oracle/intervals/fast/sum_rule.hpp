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

  /// The totals of a row of a matrix product. Each exact sum is within its radius of its middle.
  struct Row {
    const double* middles;
    const double* radii;
    const double* magnitudes;
    const double* nonzero;
    Index cells;
  };

  /// The fast path for most cells of a product: terms of both signs, an inexact sum, and no risk of overflow.
  /// Any other cell gets NaN as its lower end.
  void apply_where_plain(const Row row, const Ends out) {
    for (Index cell = 0; cell < row.cells;) {
      const double nonzero = row.nonzero[cell];
      prepare_for(nonzero);
      // With a copy, the compiler need not load the rule again after each store.
      const Slack slack = slack_;
      const double most_magnitude = error_.partial.largest / (1 + error_.relative);
      for (; cell < row.cells && row.nonzero[cell] == nonzero; ++cell) {
        constexpr std::uint64_t bits_past_float32 = (1 << 29) - 1;
        const double middle = row.middles[cell];
        const double magnitude = row.magnitudes[cell];
        const double twice_positive = magnitude + middle;
        const bool is_plain = (std::bit_cast<std::uint64_t>(twice_positive) & bits_past_float32) != 0 &&
                              std::abs(middle) + 3 * row.radii[cell] < magnitude * (1 - 0x1p-30) &&
                              magnitude <= most_magnitude;
        const double reach = row.radii[cell] + slack.of(middle, magnitude);
        out.low[cell] = is_plain ? middle - reach : NAN;
        out.high[cell] = middle + reach;
      }
    }
  }

 private:
  /// How far a sum may be from the exact one.
  struct Slack {
    double relative = 0;
    double absolute = 0;
    std::optional<UsualError> usual{};
    /// A sum of one term may have only an absolute error, which a double of that size could not show. So the
    /// outer tier adds this share of the magnitude.
    double least_relative = 0;
    double scale = 1;

    [[gnu::always_inline]] double of(double middle, double magnitude, double in_order = NAN) const {
      double slack = relative == 0 ? 0 : relative * magnitude;
      if (usual && slack < HUGE_VAL) {
        const double error = usual->of_magnitude * magnitude + usual->of_sum * std::abs(middle);
        slack =
            std::min(slack, std::isnan(in_order) ? error : std::max(error, 2 * std::abs(in_order - middle)));
      }
      if (least_relative > 0) slack += least_relative * magnitude;
      return scale * (slack + absolute);
    }
  };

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
    const double slack = slack_.of(low / 2 + high / 2, totals.magnitude, in_order);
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
  Slack slack_;
};

}  // namespace kernlaw::oracle::intervals
