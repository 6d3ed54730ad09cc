#include "oracle/bit_exact/judge/cell_search.hpp"

#include <random>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "oracle/bit_exact/judge/fast/fast_judge.hpp"
#include "oracle/bit_exact/judge/fast/walk.hpp"
#include "oracle/bit_exact/judge/judge.hpp"
#include "oracle/bit_exact/models/evaluate.hpp"
#include "oracle/error_model.hpp"

namespace kernlaw::oracle {
namespace {

/// The exact tier's work is counted in terms. Each cell costs this much on top of its own terms.
constexpr Index cell_cost = 8;
constexpr Index work_to_list = 1 << 12;
constexpr Index work_to_count = 1 << 20;
constexpr Index work_to_explain = 1 << 15;

class CellSearch {
 public:
  CellSearch(const BitExactOutput& output, const Tensor& answer, Freedoms allowed, Search search)
      : output_(output), answer_(answer), allowed_(allowed), search_(search) {}

  WrongCells in_every_cell();
  WrongCells in_bulk();

 private:
  bool stops_at_first() const { return search_ == Search::first || search_ == Search::first_or_undecided; }
  bool is_out_of_patience() const {
    return work_since_verdict_ >
           (search_ == Search::count && !is_mostly_open_ ? work_to_count : work_to_list);
  }
  /// Judges one cell, whose expression is already in `expr_`.
  bool accepts_stated(Index position);
  bool accepts(Index position);
  bool may_give_up(const Bulk& slab) const;
  bool accepts_some_open_cell(const fast::FastJudge& judge, Index first, Index cells);
  bool search_slab(fast::FastJudge& judge, const Bulk& slab, Index first);

  const BitExactOutput& output_;
  const Tensor& answer_;
  Freedoms allowed_;
  Search search_;
  CellExpr expr_;
  WrongCells wrong_;
  std::vector<Index> sample_;
  /// The fast judge has left most cells of a large slab open, so an exact count would tell little.
  bool is_mostly_open_ = false;
  Index work_ = 0;
  Index work_since_verdict_ = 0;
};

inline bool CellSearch::accepts_stated(Index position) {
  constexpr unsigned sample_period = 4093;
  constexpr std::size_t most_sampled_terms = 256;
  thread_local unsigned until_sample = 1;
  const Word got = answer_.cells[position];
  if (expr_.form == CellExpr::Form::copy) return got == expr_.a;
  const Word right = integer_arithmetic.evaluate(expr_);
  if (expr_.terms.size() <= most_sampled_terms && --until_sample == 0) {
    confirm_in_rationals(expr_, right);
    until_sample = sample_period;
  }
  return got == right || is_accepted(expr_, got, right, allowed_);
}

bool CellSearch::accepts(Index position) {
  output_.state_cell(coordinates(position, output_.shape), expr_);
  return accepts_stated(position);
}

WrongCells CellSearch::in_every_cell() {
  Shape at = Shape::filled(output_.shape.size(), 0);
  const Index count = answer_.cells.size();
  for (Index position = 0; position < count; ++position, advance(at, output_.shape)) {
    output_.state_cell(at, expr_);
    if (accepts_stated(position)) continue;
    wrong_.positions.push_back(position);
    if (stops_at_first()) break;
    work_since_verdict_ += 1 + expr_.terms.size();
    // The answer has already failed. The slow freedoms would only shorten the list, so they are dropped.
    if (is_out_of_patience() && (allowed_ & ~freedom::common) != 0) {
      allowed_ &= freedom::common;
      wrong_.is_exact = false;
    }
  }
  return std::move(wrong_);
}

/// Without `reorder`, the exact tier must follow a long sum term by term. A diagnosis may skip that.
bool CellSearch::may_give_up(const Bulk& slab) const {
  return search_ == Search::first_or_undecided && slab.form == CellExpr::Form::sum &&
         (allowed_ & freedom::reorder) == 0;
}

bool CellSearch::accepts_some_open_cell(const fast::FastJudge& judge, Index first, Index cells) {
  constexpr Index tries = 8;
  Index cell = judge.next_open(0);
  for (Index part = 1; part <= tries && cell < cells; ++part) {
    if (accepts(first + cell)) return true;
    if (stops_at_first()) return false;
    cell = judge.next_open(std::max(cell + 1, cells * part / tries));
  }
  return false;
}

/// Returns whether the search goes on.
bool CellSearch::search_slab(fast::FastJudge& judge, const Bulk& slab, Index first) {
  constexpr Index most_confirmed_terms = 1 << 12;
  const Word* answer = &answer_.cells[first];
  const Index cells = slab.cells();
  const Index cost = cell_cost + output_.terms_per_cell();
  judge.settle(slab, answer);
  is_mostly_open_ = judge.open_count() > std::max<Index>(cells / 2, work_to_list);
  if (is_mostly_open_ && !stops_at_first()) wrong_.positions.reserve(answer_.cells.size());
  // Unusual cells matter only in an answer that has no wrong one.
  if (search_ == Search::count && wrong_.positions.empty() &&
      (!is_mostly_open_ || cost > work_to_list || accepts(first + judge.next_open(0))))
    judge.find_unusual(slab, first, answer, wrong_.unusual);
  // A fast pass over the slab costs about as much as the exact tier on a thousandth of its cells.
  const Index few = may_give_up(slab) ? 0 : cells / 1024;
  if (judge.has_uncommon_modes() && judge.open_count() > few &&
      (cost > work_to_list || accepts_some_open_cell(judge, first, cells))) {
    judge.settle_uncommon(slab, answer, few);
  }

  for (const Index position : sample_) {
    if (position < first || position >= first + cells || judge.is_open(position - first)) continue;
    if (accepts(position)) continue;
    throw std::logic_error("the fast judge accepts " + hex(answer_.cells[position]) + " in cell " +
                           std::to_string(position) + ", and the exact tier does not");
  }

  for (Index cell = judge.next_open(0); cell < cells; cell = judge.next_open(cell + 1)) {
    const Index position = first + cell;
    work_ += cost;
    if (is_out_of_patience() || (may_give_up(slab) && work_ > work_to_explain)) {
      wrong_.is_exact = false;
    } else {
      if (!wrong_.positions.empty()) work_since_verdict_ += cost;
      if (accepts(position)) continue;
      // This is the cell that a report shows.
      if (wrong_.positions.empty() && !stops_at_first() && cost <= most_confirmed_terms)
        confirm_in_rationals(expr_, evaluate(expr_, integer_arithmetic));
    }
    wrong_.positions.push_back(position);
    if (stops_at_first()) return false;
  }
  return true;
}

WrongCells CellSearch::in_bulk() {
  const Bulk whole = output_.bulk();
  allowed_ = with_implied(allowed_, whole.term);
  sample_ = recheck_sample(output_);
  fast::FastJudge judge(whole, allowed_);
  fast::for_each_slab(whole, [&](const Bulk& slab, Index first) { return search_slab(judge, slab, first); });
  return std::move(wrong_);
}

}  // namespace

bool is_accepted(const CellExpr& expr, Word answer, Word reference, Freedoms allowed) {
  if (answer == reference) return true;
  if (expr.form == CellExpr::Form::copy || answer == poison_word) return false;
  return same_number(answer, reference) || (allowed != freedom::none && admits(expr, answer, allowed));
}

void confirm_in_rationals(const CellExpr& expr, Word value) {
  const Word defined = evaluate(expr, rational_arithmetic);
  if (defined != value)
    throw std::logic_error("the oracle's integers give " + hex(value) + " where its rationals give " +
                           hex(defined));
}

std::vector<Index> recheck_sample(const BitExactOutput& output) {
  constexpr Index share_of_work = 256;
  constexpr Index most_cells = 32;
  constexpr Index most_work = 1 << 13;
  thread_local Index credit = most_work;
  thread_local std::minstd_rand random;
  const Index cells = cell_count(output.shape);
  const Index cost = cell_cost + output.terms_per_cell();
  credit += cells * output.terms_per_cell() / share_of_work;
  const Index count = std::min({credit / cost, most_cells, 1 + most_work / cost});
  // The credit is capped, so that a large product does not pay for rechecks of later outputs.
  if (count > 0) credit = std::min(credit - count * cost, most_work);
  std::vector<Index> sample(count);
  for (Index& position : sample) position = random() % cells;
  std::ranges::sort(sample);
  return sample;
}

WrongCells search_cells(const BitExactOutput& output, const Tensor& answer, Freedoms allowed, Search search) {
  CellSearch cells(output, answer, allowed, search);
  // Only the bulk path computes the usual error, so it is taken even for a few cells.
  const bool may_be_unusual = search == Search::count && output.has_bulk() && !answer.cells.empty() &&
                              output.terms_per_cell() > usual_error_min_terms;
  return output.is_judged_in_bulk() || may_be_unusual ? cells.in_bulk() : cells.in_every_cell();
}

}  // namespace kernlaw::oracle
