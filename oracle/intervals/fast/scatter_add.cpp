// A sum whose terms each land at one cell, as in embedding_backward. Only the terms that land in the box are
// computed. Any other term could add 0, so the intervals stay inside the definition's.
#include "oracle/intervals/fast/sums.hpp"

namespace kernlaw::oracle::intervals {

bool is_zero_elsewhere(const formulas::Node& scatter_add) {
  const formulas::Node& term = scatter_add.operands[0];
  const Indices target = landing_of(scatter_add).operands[1].uses;
  return term.op == formulas::Op::where ||
         std::ranges::all_of(term.operands,
                             [&](const formulas::Node& factor) { return (factor.uses & target) != 0; });
}

bool FastTier::scatters(const formulas::Node& node) const {
  return node.op == formulas::Op::scatter_add && (!errors_.is_outer() || is_zero_elsewhere(node));
}

/// Calls visit(cell, term) for each term that lands in the scope's box, in the order of the terms.
template <class Visit>
void FastTier::for_each_landing(const formulas::Node& scatter_add, Scope& scope, const Visit& visit) {
  const formulas::Node& landing = landing_of(scatter_add);
  const Indices reduced = scatter_add.reduced;
  Destinations& all = destinations_[&scatter_add];
  if (all.empty()) {
    const IntervalArray positions = spread(evaluate(landing.operands[0], scope), reduced, scope.box);
    for (const double position : std::span(positions.ends.low, positions.cells))
      all.emplace_back(std::isnan(position) ? -1 : position, all.size());
    std::ranges::sort(all);
  }
  const std::size_t target = landing.operands[1].which;
  const Range range = scope.box[target];
  const auto first_at = [&](Index position) {
    return std::ranges::lower_bound(all, std::pair<double, Index>(position, 0));
  };
  Destinations landed(first_at(range.first), first_at(range.end()));
  std::ranges::sort(landed, {}, &Destinations::value_type::second);

  const Box whole = scope.box;
  const IndexStrides of_cells = strides_over(whole, scatter_add.uses);
  const IndexStrides of_terms = strides_over(whole, reduced);
  const Indices others = scatter_add.uses & ~formulas::only(target);
  const std::vector<Index> lines = offsets_over(whole, others, of_cells);
  const int last = std::bit_width(reduced) - 1;
  scope.landed |= formulas::only(target);
  // Each run of consecutive terms is evaluated as one array.
  for (Index first = 0, run = 0; first < landed.size(); first += run) {
    const Index number = landed[first].second;
    formulas::for_each_index(reduced, [&](std::size_t index) {
      scope.box[index] = {number / of_terms[index] % whole[index].count, 1};
    });
    const Index longest = std::min(
        {landed.size() - first, whole[last].count - scope.box[last].first, tile_cells / lines.size()});
    for (run = 1; run < longest && landed[first + run].second == number + run;) ++run;
    scope.box[last].count = run;
    const IntervalArray terms = terms_of(*this, scatter_add, others | reduced, scope);
    for (Index i = 0; i < run; ++i) {
      const Index cell = (static_cast<Index>(landed[first + i].first) - range.first) * of_cells[target];
      for (Index line = 0; line < lines.size(); ++line)
        visit(cell + lines[line], terms.ends.from(line * run + i));
    }
  }
  scope.box = whole;
  scope.landed &= ~formulas::only(target);
}

void FastTier::scatter_add(const formulas::Node& sum, Scope& scope, const IntervalArray& start, SumRule& rule,
                           IntervalArray& out) {
  // A cell at which nothing lands keeps its start.
  for (const auto& [from, to] :
       {std::pair(start.ends.low, out.ends.low), std::pair(start.ends.high, out.ends.high)}) {
    std::fill_n(std::copy_n(from, start.cells, to), out.cells - start.cells, 0.0);
  }
  struct Reached {
    Index cell;
    TermTotals totals{};
    float in_order = 0;
  };
  std::vector<Reached> reached;
  // For each cell, its index in `reached` plus 1, or 0 if no term has landed there yet.
  std::vector<std::uint32_t> places(out.cells);
  const auto add = [](Reached& to, Ends term) {
    add_term(to.totals, *term.low, *term.high);
    to.in_order += static_cast<float>(*term.low / 2 + *term.high / 2);
  };
  const auto reach = [&](Index cell) {
    add(reached.emplace_back(Reached{cell}), out.ends.from(cell));
    places[cell] = reached.size();
  };
  // The definition may round a start that has only zeros added to it.
  for (Index cell = 0; errors_.is_outer() && cell < start.cells; ++cell) reach(cell);
  for_each_landing(sum, scope, [&](Index cell, Ends term) {
    if (places[cell] == 0) reach(cell);
    add(reached[places[cell] - 1], term);
  });
  for (const auto& [cell, totals, in_order] : reached)
    rule.apply(totals, out.ends.low[cell], out.ends.high[cell],
               bound_ == SumBound::usual_or_in_order ? in_order : NAN);
}

}  // namespace kernlaw::oracle::intervals
