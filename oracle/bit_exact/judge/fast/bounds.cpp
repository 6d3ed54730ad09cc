// The names S, P, N, n, q, u and B are those of docs/verdicts.md, and A is P + N.
//
// A double holds any term exactly, and no sum of them overflows or underflows. With T terms in any order, the
// computed S and A are therefore each within T 2^-52 A of the true ones.
#include "oracle/bit_exact/judge/fast/bounds.hpp"

#include <cmath>

#include "oracle/bit_exact/judge/fast/half.hpp"
#include "oracle/bit_exact/judge/fast/products.hpp"
#include "oracle/bit_exact/judge/fast/terms.hpp"
#include "oracle/error_model.hpp"

namespace kernlaw::oracle::fast {
namespace {

/// A relative safety margin, far larger than the error of A and of the few operations on the totals.
constexpr double margin = 0x1p-20;

/// The parts of the bound that are the same for all cells of a slab.
struct SlabBound {
  /// The rounding error of our own S, as a fraction of A.
  double own_error;
  /// A sum with fewer nonzero terms than this is rounded at most once, so the bound does not apply.
  double fewest_terms;
  bool fuses;
  /// S and A were summed from exact products, although this evaluation mode rounds each product.
  bool sums_exact_products;
  bool allows_minus_zero;
  std::optional<Index> mean_of;
  /// Only `partial` and `is_exact` are read, since neither depends on n.
  SumErrorBound error;

  /// The permitted distance from S, as a fraction of A. It stays within B, as (1 + u)^m - 1 >= m u.
  double relative(double n) const {
    // Rounding the products moves S by up to u A, which comes out of the slack.
    return (roundings_in_sum(fuses, n) - (sums_exact_products ? 1 : 0)) * error.partial.relative();
  }
};

SlabBound bound_of(const Bulk& slab, const EvalMode& mode, Freedoms allowed) {
  const Index terms = cell_count(slab.space) / slab.cells() + 1;
  return {.own_error = static_cast<double>(terms) * 0x1p-52,
          .fewest_terms = mode.fuses || slab.count ? 2.0 : 3.0,
          .fuses = mode.fuses,
          .sums_exact_products = !mode.fuses && is_tiled_product(slab, mode),
          .allows_minus_zero = (allowed & freedom::zero_sign) != 0,
          .mean_of = slab.count,
          .error = ErrorModel{slab.element, allowed & freedom::half_sums}.of_sum({}, 1, 1)};
}

/// Whether an infinite or NaN answer is right, because terms are not finite or partial sums may overflow.
bool admits_not_finite(const SlabBound& bound, Word answer, double S, double A, double n) {
  if (answer == poison_word) return false;
  // A term is NaN, or two are opposite infinities.
  if (std::isnan(S)) return is_nan(answer);
  if (bound.sums_exact_products) return false;
  if (std::isinf(S)) return float_of(answer) == S;
  if (n < 3) return false;
  const bool plus_arises = (A + S) / 2 - margin * A >= 0x1p128;
  const bool minus_arises = (A - S) / 2 - margin * A >= 0x1p128;
  if (is_nan(answer)) return plus_arises && minus_arises;
  return has_sign(answer) ? minus_arises : plus_arises;
}

/// Whether a finite answer is right, provided that the sum is not exact.
bool is_within_bound(const SlabBound& bound, Word answer, double S, double A, double n) {
  if (!std::isfinite(A) || n < bound.fewest_terms) return false;
  if (answer == sign_bit && !bound.allows_minus_zero) return false;
  // In this range no product overflows, and what underflows is far inside the margin.
  if (bound.sums_exact_products && (A < 0x1p-60 || A > 0x1p127)) return false;
  const double slack = (bound.relative(n) * (1 - margin) - bound.own_error) * A;
  const float value = float_of(answer);
  // Terms of one sign fix the sign of their sum, which only a slack as large as A could hide.
  if (slack > A / 2 && value * S <= 0) return false;
  if (!bound.mean_of) return std::abs(value - S) <= slack;
  const auto low = static_cast<float>((S - slack) / static_cast<double>(*bound.mean_of));
  const auto high = static_cast<float>((S + slack) / static_cast<double>(*bound.mean_of));
  if (is_zero(answer)) return low < 0 && 0 < high;
  return slack > 0 && low <= value && value <= high;
}

/// Whether a sum is not exact, given a power of two that is at least 2^q.
bool is_inexact(const SlabBound& bound, double grain, double S, double A) {
  const double larger_side = (A + std::abs(S)) / 2;
  return !bound.error.is_exact(grain, larger_side * (1 - margin), A);
}

/// Looks for a product with bits so low that the cell's sum is inexact. Usually the first term has them.
bool has_fine_product(const SlabBound& bound, const Bulk& slab, const EvalMode& mode, Index cell, double S,
                      double A) {
  const Strided& x = slab.operands[0];
  const Strided& y = slab.operands[1];
  const Index batch = cell / (slab.space[1] * slab.space[2]);
  const Word* row = x.first + batch * x.strides[0] + cell / slab.space[2] % slab.space[1] * x.strides[1];
  const Word* column = y.first + batch * y.strides[0] + cell % slab.space[2] * y.strides[2];
  for (Index t = 0; t < slab.space[3]; ++t) {
    if (is_zero(row[t * x.strides[3]])) continue;
    std::array factors{row[t * x.strides[3]], column[t * y.strides[3]]};
    if (mode.changes_operands()) take_as_operands(factors.data(), factors.size(), mode, factors.data());
    const double exact = double{float_of(factors[0])} * float_of(factors[1]);
    const double term = mode.fuses ? exact : static_cast<float>(exact);
    if (term != 0 && is_inexact(bound, grain_of(term), S, A)) return true;
  }
  return false;
}

/// Whether no cell of a factor is below `least_underflow_safe`. The factor does not depend on `unused_axis`.
bool is_all_underflow_safe(const Bulk& slab, const Strided& factor, std::size_t unused_axis) {
  Bulk words{.space = slab.space, .operands = {factor}};
  words.space[unused_axis] = 1;
  // Swaps the two axes if that walks the factor in memory order.
  const std::size_t other_axis = 3 - unused_axis;
  if (factor.strides[3] > factor.strides[other_axis]) {
    std::swap(words.space[3], words.space[other_axis]);
    std::swap(words.operands[0].strides[3], words.operands[0].strides[other_axis]);
  }
  Word small_words = 0;
  for_each_chunk(words, {}, [&](const Operands& operands, Index, Index count) {
    Word found = 0;
    for (Index i = 0; i < count; ++i) found |= magnitude(operands[0][i]) < least_underflow_safe ? 1 : 0;
    small_words |= found;
  });
  return small_words == 0;
}

}  // namespace

void AnyOrderBounds::accumulate_terms(const Bulk& slab, const EvalMode& mode) {
  const Index cells = slab.cells();
  for (std::vector<double>* totals : {&sum_, &magnitude_, &count_}) totals->assign(cells, 0);
  grain_.assign(cells, HUGE_VAL);
  const TotalsByCell totals{sum_.data(), magnitude_.data(), count_.data(), grain_.data()};
  const auto add_up = loops().accumulate;
  std::array<double, chunk_size> values;
  const auto take = [&](const TermChunk& terms) {
    for (Index i = 0; i < terms.count; ++i) values[i] = float_of(terms.left[i]);
    if (terms.right != nullptr) {
      for (Index i = 0; i < terms.count; ++i) values[i] *= float_of(terms.right[i]);
    }
    terms.cells.for_each_run(terms.first, terms.count,
                             [&](const Run& run, Index done) { add_up(&values[done], run, totals); });
  };
  if (slab.buffer != nullptr)
    for_each_term_chunk({.space = {cells}, .operands = {{{slab.buffer, {1}}}}}, {}, take);
  for_each_term_chunk(slab, mode, take);
}

void AnyOrderBounds::accumulate_products(const Bulk& slab, const EvalMode& mode) {
  const TileLoop<double>& loop = loops().double_products;
  multiply(slab, mode, OperandTransform::value, loop, sum_);
  multiply(slab, mode, OperandTransform::magnitude, loop, magnitude_);
  if (is_all_underflow_safe(slab, slab.operands[0], 2) && is_all_underflow_safe(slab, slab.operands[1], 1)) {
    count_.assign(slab.cells(), static_cast<double>(slab.space[3]));
  } else {
    // A rounded product may underflow to zero. Counting too few only tightens the bound.
    multiply(slab, mode, mode.fuses ? OperandTransform::is_nonzero : OperandTransform::is_underflow_safe,
             loop, count_);
  }
}

void AnyOrderBounds::accumulate(const Bulk& slab, const EvalMode& mode) {
  if (is_tiled_product(slab, mode)) {
    accumulate_products(slab, mode);
  } else {
    accumulate_terms(slab, mode);
  }
}

Index AnyOrderBounds::settle(const Bulk& slab, const EvalMode& mode, Freedoms allowed, const Word* answer,
                             std::uint8_t* is_open) {
  const bool is_tiled = is_tiled_product(slab, mode);
  accumulate(slab, mode);
  const SlabBound bound = bound_of(slab, mode, allowed);
  // A failed has_fine_product reads all of a cell's terms, so a wrong answer gets only this many tries.
  int failed_searches_left = 256;
  const auto is_inexact_product = [&](Index cell, double S, double A) {
    // An exact sum is a float32 value, so an S that is clearly not one must be inexact.
    if (mode.fuses && std::abs(S - static_cast<float>(S)) > 2 * bound.own_error * A) return true;
    if (failed_searches_left == 0) return false;
    if (has_fine_product(bound, slab, mode, cell, S, A)) return true;
    --failed_searches_left;
    return false;
  };
  const auto divisor = static_cast<double>(slab.count.value_or(1));
  Index settled = 0;
  const Index cells = slab.cells();
  for (Index cell = 0; cell < cells; ++cell) {
    if (is_open[cell] == 0) continue;
    const double S = sum_[cell];
    const double A = magnitude_[cell];
    // In a 16-bit type, it is enough that one of the float32 words that round to the answer is right.
    const Word word = is_narrow_float(slab.element) ? unrounded_near(answer[cell], S / divisor, slab.element)
                                                    : answer[cell];
    const bool is_near = is_finite(word) && is_within_bound(bound, word, S, A, count_[cell]) &&
                         (is_tiled ? is_inexact_product(cell, S, A) : is_inexact(bound, grain_[cell], S, A));
    if (!is_near && (is_finite(answer[cell]) || !admits_not_finite(bound, answer[cell], S, A, count_[cell])))
      continue;
    is_open[cell] = 0;
    ++settled;
  }
  return settled;
}

}  // namespace kernlaw::oracle::fast
