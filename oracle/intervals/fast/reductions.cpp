#include <ranges>

#include "core/layout.hpp"
#include "oracle/intervals/exact_tier.hpp"
#include "oracle/intervals/fast/sums.hpp"
#include "oracle/intervals/half_flush.hpp"

namespace kernlaw::oracle::intervals {
namespace {

using formulas::Op;

/// Widens a subnormal factor for the outer tier, since a matrix unit aligns it as the least normal value.
IntervalArray aligned_factor(const ErrorModel& errors, IntervalArray factor) {
  if (!errors.is_outer() || !errors.has(freedom::truncate)) return factor;
  const double least = float_format(errors.element).least_normal;
  IntervalArray wider(factor.uses, factor.cells);
  for (Index cell = 0; cell < factor.cells; ++cell) {
    const double size = std::max(-factor.ends.low[cell], factor.ends.high[cell]);
    const bool is_subnormal = size > 0 && size < least;
    wider.ends.low[cell] = is_subnormal ? -least : factor.ends.low[cell];
    wider.ends.high[cell] = is_subnormal ? least : factor.ends.high[cell];
  }
  return wider;
}

}  // namespace

IntervalArray terms_of(FastTier& tier, const formulas::Node& sum, Indices indices, FastTier::Scope& scope) {
  const formulas::Node& term = sum.operands[0];
  if (!sum.adds_products()) return spread(tier.evaluate(term, scope), indices, scope.box);
  const bool is_square = term.op == Op::square;
  const IntervalArray a =
      is_square
          ? spread(aligned_factor(tier.errors(), tier.evaluate(term.operands[0], scope)), indices, scope.box)
          : factor_of(tier, sum, 0, indices, scope);
  const IntervalArray b = is_square ? IntervalArray() : factor_of(tier, sum, 1, indices, scope);
  IntervalArray products(indices, a.cells);
  multiply_terms(tier.errors(), a.ends, b.ends, a.cells, products.ends);
  return products;
}

void FastTier::sum_term_by_term(const formulas::Node& sum, Scope& scope, const IntervalArray& start,
                                SumRule& rule, IntervalArray& out) {
  std::vector<TermTotals> totals(out.cells);
  std::vector<float> in_order(bound_ == SumBound::usual_or_in_order ? out.cells : 0);
  for (Index cell = 0; cell < start.cells; ++cell) {
    add_term(totals[cell], start.ends.low[cell], start.ends.high[cell]);
    if (!in_order.empty())
      in_order[cell] = static_cast<float>(start.ends.low[cell] / 2 + start.ends.high[cell] / 2);
  }
  for_each_chunk(sum, scope, tile_cells / out.cells, [&] {
    const IntervalArray terms = terms_of(*this, sum, sum.uses | sum.reduced, scope);
    const Index length = terms.cells / out.cells;
    op_loops().add_terms(terms.ends, out.cells, length, totals.data());
    for (Index cell = 0; cell < in_order.size(); ++cell) {
      for (Index i = cell * length; i < (cell + 1) * length; ++i)
        in_order[cell] += static_cast<float>(terms.ends.low[i] / 2 + terms.ends.high[i] / 2);
    }
  });
  for (Index cell = 0; cell < out.cells; ++cell)
    rule.apply(totals[cell], out.ends.low[cell], out.ends.high[cell],
               in_order.empty() ? NAN : in_order[cell]);
}

void multiply_terms(const ErrorModel& errors, Ends a, Ends b, Index cells, Ends out) {
  op_loops().exact_product(a, b, cells, out);
  if (errors.prefers_numbers) replace_nan_by_numbers(formulas::Op::multiply, {a, b}, cells, out);
}

IntervalArray factor_of(FastTier& tier, const formulas::Node& sum, std::size_t which, Indices indices,
                        FastTier::Scope& scope) {
  const formulas::Node& node = sum.operands[0].operands[which];
  IntervalArray factor = tier.evaluate(node, scope);
  if (const double limit = flushed_below(tier.call(), tier.errors(), node); limit > 0) {
    IntervalArray flushed(factor.uses, factor.cells);
    op_loops().flush_below(limit, factor.ends, factor.cells, flushed.ends);
    factor = std::move(flushed);
  }
  if (tier.errors().has(freedom::tf32)) {
    IntervalArray cut(factor.uses, factor.cells);
    op_loops().narrow(tier.errors(), tf32_format, factor.ends, factor.cells, cut.ends);
    factor = std::move(cut);
  }
  return spread(aligned_factor(tier.errors(), std::move(factor)), indices, scope.box);
}

/// The range of the masked index that a reduction must visit in this box. At each end, one masked term is
/// kept to propagate any NaN. The skipped terms could add 0, so the interval stays inside the definition's.
Range FastTier::unmasked_range(const formulas::Node& reduction, const Box& box) {
  constexpr Index fewest_skipped = 32;
  const Range whole = box[reduction.which];
  // Under `half-sums` the masked terms permit so much error that a cell would look sharper than it is.
  if (whole.count <= fewest_skipped || errors_.is_outer() || errors_.prefers_numbers ||
      errors_.has(freedom::half_sums))
    return whole;
  if (!has_finite_arguments_) {
    has_finite_arguments_ = true;
    for_each_tensor(call_, [&](const Tensor& tensor, bool) {
      has_finite_arguments_ = *has_finite_arguments_ && std::ranges::all_of(tensor.cells, is_finite);
    });
  }
  // A kernel may spread a masked NaN, and each cell that it reached would be left to the definition.
  if (!*has_finite_arguments_) return whole;
  const auto skipped_from = [&](bool is_start) {
    const auto counts = std::views::iota(std::int64_t{1}, static_cast<std::int64_t>(whole.count));
    const auto masked = std::ranges::partition_point(counts, [&](Index count) {
      const Range part{is_start ? whole.first : whole.end() - count - 1, count + 1};
      return range_of(*reduction.mask, call_, sizes_, [&](std::size_t index) {
               const Range range = index == reduction.which ? part : box[index];
               return formulas::Bounds{static_cast<std::int64_t>(range.first),
                                       static_cast<std::int64_t>(range.end() - 1)};
             }).least == 1;
    });
    const auto count = static_cast<Index>(masked - counts.begin());
    return count < fewest_skipped ? 0 : count;
  };
  const Index before = skipped_from(true);
  // The two masked ends may overlap, as they do around an empty window.
  return {whole.first + before, whole.count - std::min(before + skipped_from(false), whole.count - 1)};
}

IntervalArray FastTier::reduction(const formulas::Node& node, Scope& scope) {
  const Range whole = scope.box[node.which];
  if (node.mask) scope.reach[node.which] = scope.box[node.which] = unmasked_range(node, scope.box);
  IntervalArray result = node.is_sum() ? sum(node, scope) : extreme(node, scope);
  if (node.mask) scope.reach[node.which] = scope.box[node.which] = whole;
  if (errors_.is_true_value()) result.join_equal_ends();
  return result;
}

IntervalArray FastTier::sum(const formulas::Node& node, Scope& scope) {
  const auto terms = static_cast<double>(cells_in(scope.box, node.reduced));
  const IntervalArray start = node.operands.size() > 1
                                  ? spread(evaluate(node.operands[1], scope), node.uses, scope.box)
                                  : IntervalArray();
  IntervalArray result(node.uses, cells_in(scope.box, node.uses));
  SumRule rule(errors_, bound_, sum_kinds_.of(node), terms);
  // A product with fewer cells than this would leave most of the micro-kernel's tile empty.
  constexpr Index fewest_in_a_panel = 16;
  if (scatters(node)) {
    scatter_add(node, scope, start, rule, result);
  } else if (node.is_matrix_product() && bound_ != SumBound::usual_or_in_order &&
             cells_in(scope.box, node.side(0) | node.side(1)) >= fewest_in_a_panel) {
    matrix_product(*this, node, scope, start, rule, result.ends);
  } else if (node.op == Op::running_sum) {
    try {
      running_sum(*this, node, scope, start, rule, result.ends);
    } catch (const InputError&) {
      // The error may be false: a running sum reads terms even for cells that a `where` leaves out.
      if (scope.guards.empty()) throw;
      sum_term_by_term(node, scope, start, rule, result);
    }
  } else {
    sum_term_by_term(node, scope, start, rule, result);
  }
  if (node.op != Op::mean) {
    op_loops().finish(errors_, result.ends, result.cells, result.ends);
    return result;
  }
  const double rounded = errors_.is_true_value() ? terms : static_cast<float>(terms);
  const IntervalArray share =
      spread(reciprocal_of(IntervalArray::of(std::min(terms, rounded), std::max(terms, rounded))), node.uses,
             scope.box);
  IntervalArray mean(node.uses, result.cells);
  const std::array operands{result.ends, share.ends, Ends{}};
  op_loops().apply(formulas::Op::divide, errors_, errors_.element, operands.data(), mean.cells, mean.ends);
  return mean;
}

IntervalArray FastTier::extreme(const formulas::Node& node, Scope& scope) {
  const auto negated_for_min = [&](IntervalArray array) {
    if (node.op == formulas::Op::max) return array;
    IntervalArray negated(array.uses, array.cells);
    const std::array operands{array.ends, Ends{}, Ends{}};
    op_loops().apply(formulas::Op::negate, errors_, errors_.element, operands.data(), array.cells,
                     negated.ends);
    return negated;
  };
  IntervalArray maxima(node.uses, cells_in(scope.box, node.uses));
  std::fill_n(maxima.ends.low, maxima.cells, -HUGE_VAL);
  std::fill_n(maxima.ends.high, maxima.cells, -HUGE_VAL);
  for_each_chunk(node, scope, tile_cells / maxima.cells, [&] {
    const IntervalArray terms =
        spread(negated_for_min(evaluate(node.operands[0], scope)), node.uses | node.reduced, scope.box);
    if (errors_.prefers_numbers) {
      for (double* ends : {terms.ends.low, terms.ends.high})
        std::replace_if(
            ends, ends + terms.cells, [](double end) { return std::isnan(end); }, -HUGE_VAL);
    }
    op_loops().take_maxima(terms.ends, maxima.cells, terms.cells / maxima.cells, maxima.ends);
  });
  return negated_for_min(std::move(maxima));
}

}  // namespace kernlaw::oracle::intervals
