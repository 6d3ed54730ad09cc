#include "oracle/error_model.hpp"

#include <cmath>

namespace kernlaw::oracle {
namespace {

/// An upper bound on (1 + each)^roundings - 1. It is capped near e^100, which already permits any answer.
double growth_of(double each, double roundings) {
  return std::expm1(std::min(roundings * std::log1p(each), 100.0)) * (1 + 0x1p-40);
}

double compounded(double first, double second) { return first + second + first * second; }

/// How often `half-steps` may round a term to the run's dtype: once as a product, and once more as part of
/// the total, before the sum's start value is added.
double half_steps_in(SumKind kind) { return (kind.has_products ? 1 : 0) + (kind.has_start ? 1 : 0); }

}  // namespace

SumErrorBound ErrorModel::of_sum(SumKind kind, double nonzero, double terms) const {
  if (kind.is_whole) return {};
  // Welford's mean rounds at every term, and may divide each by their number.
  const double n = kind.is_mean ? terms + 3 : nonzero;
  SumErrorBound error{.is_truncated = has(freedom::truncate) && kind.has_products};
  error.relative =
      error.is_truncated ? growth_of(2 * u, 2 * n) : growth_of(u, roundings_in_sum(kind.has_products, n));
  if (kind.has_products) error.absolute = n * (error.is_truncated ? 0x1p-148 : 0x1p-150);
  if (kind.is_mean) error.absolute += n * n * 0x1p-150;
  if (has(freedom::flush)) error.absolute += 2 * n * (kind.is_mean ? n : 1) * 0x1p-126;

  double half_roundings = has_half_steps() ? half_steps_in(kind) : 0;
  if (has(freedom::half_sums) && is_narrow_float(element)) half_roundings += n;
  if (half_roundings > 0) {
    error.partial = intermediate_format();
    error.relative = compounded(error.relative, growth_of(error.partial.relative(), half_roundings));
    error.absolute += n * (kind.is_mean ? n : 1) * error.partial.least();
  }
  error.absolute *= 1 + error.relative;
  error.least_grain = std::max(error.partial.least(), has(freedom::flush) ? 0x1p-126 : 0);
  if (const double run = fp8_run(kind, nonzero); run > 1) {
    // Each term is cut once, and in each block so are the accumulator and the sum. See docs/verdicts.md.
    const double cuts = run + 2 * std::min(run, std::ceil(fp8_run(kind, terms) / fp8_block_terms));
    const int kept_bits = fp8_sum_fraction_bits - (kind.fp8_factors == Fp8Factors::subnormal ? 3 : 0);
    error.relative = compounded(error.relative, std::ldexp(cuts, -kept_bits));
    error.partial.precision = std::min(error.partial.precision, kept_bits + 1);
    error.is_truncated = true;
  }
  return error;
}

UsualError ErrorModel::usual_in_sum(SumKind kind, double nonzero) const {
  const double n = std::max<double>(nonzero, usual_error_min_terms);
  const double half = is_narrow_float(element) ? float_format(element).relative() : 0;
  double relative = 4 * std::sqrt(n) * u + (kind.is_mean ? 3 * u : 0);
  if (has(freedom::half_steps)) relative += half_steps_in(kind) * half;
  if (has(freedom::half_sums)) relative += 4 * std::sqrt(n) * half;
  const double run = fp8_run(kind, n);
  return {.of_magnitude = relative + std::ldexp(2 * std::sqrt(run), -fp8_sum_fraction_bits),
          .of_sum = (has(freedom::truncate) && kind.has_products ? 2 * n * u : 0) +
                    std::ldexp(run, -fp8_sum_fraction_bits)};
}

}  // namespace kernlaw::oracle
