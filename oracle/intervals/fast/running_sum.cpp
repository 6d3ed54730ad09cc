// A sum such as cumsum's, whose cells add ever longer runs of the same terms. One running total serves them
// all.
#include "oracle/intervals/fast/sums.hpp"

namespace kernlaw::oracle::intervals {
namespace {

/// A running total for each line of terms, which are added from the first on, or from the last back.
class RunningTallies {
 public:
  RunningTallies(FastTier& tier, const formulas::Node& sum, FastTier::Place place, bool is_backward,
                 Index most)
      : tier_(tier),
        term_(sum.operands[0].operands[1]),
        place_(std::move(place)),
        reduced_(sum.reduced),
        length_(cells_in(place_.box, reduced_)),
        is_backward_(is_backward),
        most_(most) {
    place_.reducing |= reduced_;
    tallies.resize(cells_in(place_.box, term_.uses & ~reduced_));
    in_order.resize(tallies.size(), tier.bound() == SumBound::usual_or_in_order ? 0 : NAN);
  }

  void advance_to(Index count) {
    while (taken_ < count) {
      if (taken_ == held_.end()) hold_next_terms();
      const Index run = std::min(count, held_.end()) - taken_;
      const Index first = is_backward_ ? held_.end() - taken_ - run : taken_ - held_.first;
      for (Index line = 0; line < tallies.size(); ++line)
        take(line, terms_.ends.from(line * held_.count + first), run);
      taken_ += run;
    }
  }

  std::vector<TermTotals> tallies;
  std::vector<float> in_order;

 private:
  void hold_next_terms() {
    held_ = {taken_, std::clamp<Index>(tile_cells / tallies.size(), 1, most_ - taken_)};
    place_.box[std::countr_zero(reduced_)] = is_backward_ ? Range{length_ - held_.end(), held_.count} : held_;
    terms_ = spread(tier_.evaluate(term_, place_), term_.uses | reduced_, place_.box);
  }

  void take(Index line, Ends terms, Index run) {
    if (run == 1) {
      add_term(tallies[line], terms.low[0], terms.high[0]);
    } else {
      op_loops().tally(terms, 1, run, &tallies[line]);
    }
    for (Index i = 0; i < run && !std::isnan(in_order[line]); ++i)
      in_order[line] += static_cast<float>(terms.low[i] / 2 + terms.high[i] / 2);
  }

  FastTier& tier_;
  const formulas::Node& term_;
  FastTier::Place place_;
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

void running_sum(FastTier& tier, const formulas::Node& sum, FastTier::Place place, const IntervalArray& start,
                 SumRule& rule, Ends out) {
  const formulas::Node& condition = sum.operands[0].operands[0];
  const bool is_backward = &sum.running_end() == condition.operands.data();
  const double with_end = condition.op == formulas::Op::less_or_equal ? 1 : 0;
  const auto length = static_cast<double>(cells_in(place.box, sum.reduced));
  const IntervalArray ends = tier.evaluate(sum.running_end(), place);
  const IndexSteps steps = steps_over(place.box, sum.uses);

  // For each end of a sum: how many terms it takes, and what it adds to a cell's offset in the result.
  std::vector<std::pair<Index, Index>> counts;
  for (const Index offset : offsets_over(place.box, ends.uses, steps)) {
    const double end = ends.ends.low[counts.size()];
    const double count = (is_backward ? length - 1 - end : end) + with_end;
    counts.emplace_back(count > 0 ? static_cast<Index>(std::min(count, length)) : 0, offset);
  }
  if (!std::ranges::is_sorted(counts)) std::ranges::sort(counts);

  const Indices of_lines = sum.operands[0].operands[1].uses & ~sum.reduced;
  const std::vector<Index> lines = offsets_over(place.box, of_lines, steps);
  const std::vector<Index> of_start_alone = offsets_over(place.box, sum.uses & ~of_lines & ~ends.uses, steps);
  RunningTallies running(tier, sum, std::move(place), is_backward, counts.back().first);
  for (const auto& [count, offset] : counts) {
    running.advance_to(count);
    for (Index line = 0; line < lines.size(); ++line) {
      for (const Index rest : of_start_alone) {
        const Index cell = offset + lines[line] + rest;
        TermTotals tally = running.tallies[line];
        double in_order = running.in_order[line];
        if (start.cells != 0) {
          add_term(tally, start.ends.low[cell], start.ends.high[cell]);
          in_order += start.ends.low[cell] / 2 + start.ends.high[cell] / 2;
        }
        rule.apply(tally, out.low[cell], out.high[cell], in_order);
      }
    }
  }
}

}  // namespace kernlaw::oracle::intervals
