// A sum such as cumsum's, whose cells add ever more of the same terms. One running total serves them all.
#include "oracle/intervals/fast/sums.hpp"

namespace kernlaw::oracle::intervals {
namespace {

/// A running total for each line of terms, which are added from the first on, or from the last back.
class RunningTotals {
 public:
  RunningTotals(FastTier& tier, const formulas::Node& sum, FastTier::Scope scope, bool is_backward,
                Index most)
      : tier_(tier),
        term_(sum.operands[0].operands[1]),
        scope_(std::move(scope)),
        reduced_(sum.reduced),
        length_(cells_in(scope_.box, reduced_)),
        is_backward_(is_backward),
        most_(most) {
    scope_.reducing |= reduced_;
    totals.resize(cells_in(scope_.box, term_.uses & ~reduced_));
    in_order.resize(totals.size(), tier.bound() == SumBound::usual_or_in_order ? 0 : NAN);
  }

  void advance_to(Index count) {
    while (taken_ < count) {
      if (taken_ == held_.end()) hold_next_terms();
      const Index run = std::min(count, held_.end()) - taken_;
      const Index first = is_backward_ ? held_.end() - taken_ - run : taken_ - held_.first;
      for (Index line = 0; line < totals.size(); ++line)
        take(line, terms_.ends.from(line * held_.count + first), run);
      taken_ += run;
    }
  }

  std::vector<TermTotals> totals;
  std::vector<float> in_order;

 private:
  void hold_next_terms() {
    held_ = {taken_, std::clamp<Index>(tile_cells / totals.size(), 1, most_ - taken_)};
    scope_.box[std::countr_zero(reduced_)] = is_backward_ ? Range{length_ - held_.end(), held_.count} : held_;
    terms_ = spread(tier_.evaluate(term_, scope_), term_.uses | reduced_, scope_.box);
  }

  void take(Index line, Ends terms, Index run) {
    if (run == 1) {
      add_term(totals[line], terms.low[0], terms.high[0]);
    } else {
      op_loops().add_terms(terms, 1, run, &totals[line]);
    }
    for (Index i = 0; i < run && !std::isnan(in_order[line]); ++i)
      in_order[line] += static_cast<float>(terms.low[i] / 2 + terms.high[i] / 2);
  }

  FastTier& tier_;
  const formulas::Node& term_;
  FastTier::Scope scope_;
  const Indices reduced_;
  const Index length_;
  const bool is_backward_;
  /// The most terms that any cell needs. No later term is read, since it might be out of range.
  const Index most_;
  Index taken_ = 0;
  Range held_{0, 0};
  IntervalArray terms_;
};

}  // namespace

void running_sum(FastTier& tier, const formulas::Node& sum, FastTier::Scope scope, const IntervalArray& start,
                 SumRule& rule, Ends out) {
  const formulas::Node& condition = sum.operands[0].operands[0];
  const bool is_backward = &sum.running_end() == condition.operands.data();
  const double with_end = condition.op == formulas::Op::less_or_equal ? 1 : 0;
  const auto length = static_cast<double>(cells_in(scope.box, sum.reduced));
  const IntervalArray ends = tier.evaluate(sum.running_end(), scope);
  const IndexStrides strides = strides_over(scope.box, sum.uses);

  // For each end of a sum: how many terms it takes, and what it adds to a cell's offset in the result.
  std::vector<std::pair<Index, Index>> counts;
  for (const Index offset : offsets_over(scope.box, ends.uses, strides)) {
    const double end = ends.ends.low[counts.size()];
    const double count = (is_backward ? length - 1 - end : end) + with_end;
    counts.emplace_back(count > 0 ? static_cast<Index>(std::min(count, length)) : 0, offset);
  }
  if (!std::ranges::is_sorted(counts)) std::ranges::sort(counts);

  const Indices of_lines = sum.operands[0].operands[1].uses & ~sum.reduced;
  const std::vector<Index> lines = offsets_over(scope.box, of_lines, strides);
  const std::vector<Index> of_start_alone =
      offsets_over(scope.box, sum.uses & ~of_lines & ~ends.uses, strides);
  RunningTotals running(tier, sum, std::move(scope), is_backward, counts.back().first);
  for (const auto& [count, offset] : counts) {
    running.advance_to(count);
    for (Index line = 0; line < lines.size(); ++line) {
      for (const Index rest : of_start_alone) {
        const Index cell = offset + lines[line] + rest;
        TermTotals own = running.totals[line];
        double in_order = running.in_order[line];
        if (start.cells != 0) {
          add_term(own, start.ends.low[cell], start.ends.high[cell]);
          in_order += start.ends.low[cell] / 2 + start.ends.high[cell] / 2;
        }
        rule.apply(own, out.low[cell], out.high[cell], in_order);
      }
    }
  }
}

}  // namespace kernlaw::oracle::intervals
