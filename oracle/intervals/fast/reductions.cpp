#include "oracle/intervals/exact_tier.hpp"
#include "oracle/intervals/fast/numbers.hpp"
#include "oracle/intervals/fast/sums.hpp"

namespace kernlaw::oracle::enclosure {
namespace {

Block terms_of(FastTier& tier, const formulas::Node& sum, FastTier::Place& place) {
  const formulas::Node& term = sum.operands[0];
  const Indices all = sum.uses | sum.reduced;
  if (!sum.adds_products()) return spread(tier.evaluate(term, place), all, place.box);
  const bool is_square = term.step == formulas::Step::square;
  const Block a = is_square ? spread(tier.evaluate(term.operands[0], place), all, place.box)
                            : factor_of(tier, sum, 0, all, place);
  const Block b = is_square ? Block() : factor_of(tier, sum, 1, all, place);
  Block products(all, a.cells);
  multiply_terms(tier.errors(), a.ends, b.ends, a.cells, products.ends);
  return products;
}

void sum_term_by_term(FastTier& tier, const formulas::Node& sum, FastTier::Place& place, const Block& start,
                      SumRule& rule, Block& out) {
  std::vector<Tally> tallies(out.cells);
  std::vector<float> in_order(tier.bound() == SumBound::usual_or_in_order ? out.cells : 0);
  for (Index cell = 0; cell < start.cells; ++cell) {
    add_term(tallies[cell], start.ends.low[cell], start.ends.high[cell]);
    if (!in_order.empty())
      in_order[cell] = static_cast<float>(start.ends.low[cell] / 2 + start.ends.high[cell] / 2);
  }
  for_each_chunk(sum, place, tile_cells / out.cells, [&] {
    const Block terms = terms_of(tier, sum, place);
    const Index length = terms.cells / out.cells;
    step_loops().tally(terms.ends, out.cells, length, tallies.data());
    for (Index cell = 0; cell < in_order.size(); ++cell) {
      for (Index i = cell * length; i < (cell + 1) * length; ++i)
        in_order[cell] += static_cast<float>(terms.ends.low[i] / 2 + terms.ends.high[i] / 2);
    }
  });
  for (Index cell = 0; cell < out.cells; ++cell)
    rule.apply(tallies[cell], out.ends.low[cell], out.ends.high[cell],
               in_order.empty() ? NAN : in_order[cell]);
}

}  // namespace

void multiply_terms(const Errors& errors, Ends a, Ends b, Index cells, Ends out) {
  step_loops().exact_product(a, b, cells, out);
  if (errors.prefers_numbers) replace_nan_by_numbers(formulas::Step::multiply, {a, b}, cells, out);
}

Block factor_of(FastTier& tier, const formulas::Node& sum, std::size_t which, Indices indices,
                FastTier::Place& place) {
  Block factor = tier.evaluate(sum.operands[0].operands[which], place);
  if (tier.errors().has(freedom::tf32)) {
    Block cut(factor.uses, factor.cells);
    step_loops().narrow(tier.errors(), to_tf32, factor.ends, factor.cells, cut.ends);
    factor = std::move(cut);
  }
  return spread(std::move(factor), indices, place.box);
}

Block FastTier::sum(const formulas::Node& node, Place& place) {
  const auto terms = static_cast<double>(cells_in(place.box, node.reduced));
  const Block start =
      node.operands.size() > 1 ? spread(evaluate(node.operands[1], place), node.uses, place.box) : Block();
  Block result(node.uses, cells_in(place.box, node.uses));
  SumRule rule(errors_, bound_, kind_of_sum(node), terms);
  // A few rows or columns would leave most of the vector tile empty.
  constexpr Index fewest_in_a_panel = 16;
  if (node.is_matrix_product() && bound_ != SumBound::usual_or_in_order &&
      cells_in(place.box, node.side(0) | node.side(1)) >= fewest_in_a_panel) {
    matrix_product(*this, node, place, start, rule, result.ends);
  } else if (node.is_running_sum()) {
    try {
      running_sum(*this, node, place, start, rule, result.ends);
    } catch (const InputError&) {
      // It reads terms for cells that a `where` around it may leave out.
      if (place.guards.empty()) throw;
      sum_term_by_term(*this, node, place, start, rule, result);
    }
  } else {
    sum_term_by_term(*this, node, place, start, rule, result);
  }
  if (node.step == formulas::Step::sum) {
    step_loops().finish(errors_, result.ends, result.cells, result.ends);
    return result;
  }
  const double rounded = errors_.is_true_value() ? terms : static_cast<float>(terms);
  const Block count =
      spread(Block::of(std::min(terms, rounded), std::max(terms, rounded)), node.uses, place.box);
  Block mean(node.uses, result.cells);
  const std::array operands{result.ends, count.ends, Ends{}};
  step_loops().step(formulas::Step::divide, errors_, errors_.element, operands.data(), mean.cells, mean.ends);
  return mean;
}

Block FastTier::extreme(const formulas::Node& node, Place& place) {
  const auto turned = [&](Block block) {
    if (node.step == formulas::Step::max) return block;
    Block negated(block.uses, block.cells);
    const std::array operands{block.ends, Ends{}, Ends{}};
    step_loops().step(formulas::Step::negate, errors_, errors_.element, operands.data(), block.cells,
                      negated.ends);
    return negated;
  };
  Block maxima(node.uses, cells_in(place.box, node.uses));
  std::fill_n(maxima.ends.low, maxima.cells, -HUGE_VAL);
  std::fill_n(maxima.ends.high, maxima.cells, -HUGE_VAL);
  for_each_chunk(node, place, tile_cells / maxima.cells, [&] {
    const Block terms =
        spread(turned(evaluate(node.operands[0], place)), node.uses | node.reduced, place.box);
    if (errors_.prefers_numbers) {
      for (double* ends : {terms.ends.low, terms.ends.high})
        std::replace_if(
            ends, ends + terms.cells, [](double end) { return std::isnan(end); }, -HUGE_VAL);
    }
    step_loops().raise(terms.ends, maxima.cells, terms.cells / maxima.cells, maxima.ends);
  });
  return turned(std::move(maxima));
}

}  // namespace kernlaw::oracle::enclosure
