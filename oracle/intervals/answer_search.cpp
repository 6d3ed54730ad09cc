// Searches an answer for wrong cells. The inner tier finds the suspects, and a CellJudge decides on them.
#include <boost/container_hash/hash.hpp>
#include <boost/iterator/function_output_iterator.hpp>
#include <utility>

#include "oracle/intervals/cell_judge.hpp"
#include "oracle/intervals/recheck.hpp"

namespace kernlaw::oracle::intervals {
namespace {

/// On a call of so little work, a whole pass of the fast tier costs no more than `ops_to_list` exact ops.
constexpr double small_work = 1 << 15;
/// Past this many multiply-adds, a pass that adds every sum term by term is slow.
constexpr Index many_multiply_adds = 1 << 24;
/// A cell that is off by less than this many times the permitted error is a near miss.
constexpr double gross = 8;

std::vector<Index> positions_of(const CellSet& cells) {
  std::vector<Index> positions;
  positions.reserve(cells.count());
  Index first = 0;
  // Reading 64 bits at a time is three times as quick as find_next.
  to_block_range(cells, boost::make_function_output_iterator([&](std::uint64_t bits) {
                   for (; bits != 0; bits &= bits - 1) positions.push_back(first + std::countr_zero(bits));
                   first += CellSet::bits_per_block;
                 }));
  return positions;
}

struct AnswerSearch {
  const CellJudge& judge;
  const Tensor& answer;
  const Search search;
  Tiers& tiers = *judge.tiers;

  FastTier& inner(SumBound bound) const { return tiers.inner(judge.allowed, bound); }

  /// One pass of `tier`, in which no `excused` cell is a suspect. With `rechecks`, MPFR checks a sample.
  Screening screened(FastTier& tier, bool rechecks, const CellSet* excused = nullptr) const {
    // The sample depends on the case alone, so that the report's count does not depend on the number of jobs.
    std::size_t seed = answer.cells.size();
    for (const Index cell : {Index{0}, seed / 2, seed - 1}) boost::hash_combine(seed, answer.cells[cell]);
    const auto is_excused = [&](Index position) {
      return judge.is_spread_nan(answer.cells[position]) || (excused != nullptr && (*excused)[position]);
    };
    const bool is_given = judge.output.is_given;
    Screening found =
        screen(tier, judge.definition, answer, judge.output.element,
               {.counted = is_given ? CertainNan::sharp : CertainNan::not_judged,
                .is_excused = is_given && excused == nullptr ? nullptr : std::function(is_excused),
                .sampled = seed % answer.cells.size(),
                .recorded = judge.recorded});
    for (const Index position : found.stray_truths) judge.confirm_truth_outside(position);
    if (rechecks && found.worst.empty())
      found.accuracy.rechecked = recheck(tiers.call, tiers.sizes, tier, found.sample, seed, judge.ops_left);
    return found;
  }

  /// Measures a wrong cell against the error that is permitted on its side of the true value.
  WorstCell worst_cell(Index position) const {
    const Word word = answer.cells[position];
    Interval interval = judge.reported_interval(position);
    if (judge.holds(interval, word)) interval = judge.interval_at(position);
    if (judge.holds(interval, word)) judge.fail_on_disagreement(position, word);
    const double truth = float_of(judge.output.reference_at(position));
    if (!is_finite(word) || !std::isfinite(truth)) return {.position = position, .times_permitted = HUGE_VAL};
    const auto [low, high] = judge.stored_ends(interval);
    const double permitted = std::abs(float_of(float_of(word) < truth ? low : high) - truth);
    const double times = std::abs(float_of(word) - truth) /
                         std::max(permitted, half_ulp_at(truth, float_format(judge.output.element)));
    return {.position = position, .times_permitted = times, .is_near_miss = times < gross};
  }

  /// Only a reference's cells are left undecided. They may have been counted as blunt, but sharp ones go
  /// first.
  static void leave_unjudged(Index cells, Accuracy& accuracy) {
    cells = std::min(cells, accuracy.sharp);
    accuracy.sharp -= cells;
    accuracy.not_judged += cells;
  }

  /// Once the exact tier has spent its budget, one pass of the outer tier is quicker than many probes.
  void keep_those_that_doubles_reject(Screening& found) const {
    const Index before = found.suspects.count();
    if (before <= 256) return;
    try {
      found.suspects &= screened(tiers.outer(judge.allowed), false).suspects;
    } catch (const InputError&) {
      // A wider interval made the outer tier read out of range, so it can reject nothing.
      found.suspects.reset();
    }
    leave_unjudged(before - found.suspects.count(), found.accuracy);
  }

  /// Judges the suspects, the worst first, until one is wrong. Those found right are removed from `found`.
  WrongCells first_wrong_cell(Screening& found) const {
    const Index most_ops = search == Search::first_or_undecided ? ops_to_explain : UINT64_MAX;
    Index next = found.suspects.find_first();
    bool has_asked_outer = false;
    for (std::size_t turn = 0; next != CellSet::npos; ++turn) {
      const Index position = turn < found.worst.size() ? found.worst[turn].position : next;
      const std::optional<bool> wrong = judge.is_wrong(position, answer.cells[position], most_ops);
      if (wrong.value_or(search == Search::first_or_undecided))
        return {.positions = {position}, .is_exact = wrong.has_value(), .accuracy = found.accuracy};
      if (!wrong && found.suspects[position]) leave_unjudged(1, found.accuracy);
      found.suspects.reset(position);
      if (!wrong && !std::exchange(has_asked_outer, true)) keep_those_that_doubles_reject(found);
      if (!found.suspects[next]) next = found.suspects.find_next(next);
    }
    return {.accuracy = found.accuracy};
  }

  /// Whether a second pass, of the outer tier, is worth its time for an exact count of the wrong cells.
  bool is_worth_an_outer_pass(const CellSet& suspects) const {
    // The outer tier goes through every term of such a scatter-add, for every cell.
    bool scatters = false;
    tiers.program.for_each_live_node([&](const auto&, const formulas::Node& node) {
      scatters = scatters || (node.op == formulas::Op::scatter_add && !is_zero_elsewhere(node));
    });
    return suspects.count() > 1 && (tiers.work <= small_work || (search == Search::count && !scatters));
  }

  /// Removes the right cells from the suspects. Returns false if the budget ran out before all were judged.
  bool clear_right_cells(CellSet& suspects) const {
    CellSet undecided = suspects;
    try {
      if (is_worth_an_outer_pass(suspects)) undecided -= screened(tiers.outer(judge.allowed), false).suspects;
    } catch (const InputError&) {
      // A wider interval made the outer tier read out of range, so every suspect is left to the definition.
    }
    const ExactTier& exact = tiers.exact(judge.allowed);
    Index left = search == Search::count ? ops_to_count : ops_to_list;
    for (Index cell = undecided.find_first(); cell != CellSet::npos; cell = undecided.find_next(cell)) {
      const std::optional<Interval> interval = judge.exact_interval(cell, left);
      if (!interval || left == 0) return false;
      left -= std::min(left, exact.ops() + 1);
      if (judge.holds(*interval, answer.cells[cell])) suspects.reset(cell);
    }
    return true;
  }

  /// Searches with the worst-case bound on sums. `suspects`, if given, gets the inner tier's suspects.
  WrongCells by_worst_case(CellSet* suspects = nullptr) const {
    const bool lists = search == Search::list || search == Search::count;
    Screening found = screened(inner(SumBound::worst_case), lists);
    if (suspects != nullptr) *suspects = found.suspects;
    WrongCells wrong = first_wrong_cell(found);
    if (!lists || wrong.positions.empty()) return wrong;
    wrong.worst = worst_cell(wrong.positions[0]);
    wrong.is_exact = clear_right_cells(found.suspects.reset(wrong.worst->position));
    wrong.positions = positions_of(found.suspects.set(wrong.worst->position));
    return wrong;
  }

  /// Whether most cells of a large answer are suspects, and doubles reject both the worst and a typical one.
  bool is_wholly_wrong(const Screening& found) const {
    if (answer.cells.size() <= 256 || 2 * found.suspects.count() <= answer.cells.size()) return false;
    return std::ranges::all_of(
        std::array{found.worst[0].position, found.suspects.find_next(answer.cells.size() / 4)},
        [&](Index cell) { return judge.doubles_reject(cell, answer.cells[cell]); });
  }

  /// Whether the cell is past the usual error even with that of adding its terms in order.
  bool is_plainly_unusual(Index position) const {
    const auto [low, high] = tiers.usual_or_in_order(judge.definition, position, judge.allowed);
    const double value = float_of(answer.cells[position]);
    const double step = 2 * half_ulp_at(value, float_format(judge.output.element));
    // A reference's interval reaches out to its own answer.
    const double own = judge.recorded != nullptr ? float_of(judge.recorded->own.cells[position]) : NAN;
    return !std::isnan(low) && (value + step < std::fmin(low, own) || value - step > std::fmax(high, own));
  }

  /// For `verify`. The usual error of a sum is under its worst case, so an answer within it needs one pass.
  WrongCells by_usual_error() const {
    FastTier& sampled = inner(SumBound::sampled);
    Screening usual = screened(sampled, true);
    if (sampled.has_sampled && !usual.worst.empty() && !is_wholly_wrong(usual))
      usual = screened(inner(SumBound::usual), true);
    if (usual.worst.empty()) return {.accuracy = usual.accuracy};
    if (is_wholly_wrong(usual)) {
      return {.positions = positions_of(usual.suspects),
              .is_exact = false,
              .worst = worst_cell(usual.worst[0].position),
              .accuracy = usual.accuracy};
    }
    CellSet in_worst_case;
    WrongCells wrong = by_worst_case(&in_worst_case);
    if (!wrong.positions.empty()) return wrong;
    if (judge.ops_left == 0 && wrong.accuracy.sharp < usual.accuracy.sharp) usual.accuracy = wrong.accuracy;
    // A cell that is a suspect even in the worst case owes that to something other than its sums.
    if (usual.suspects.is_subset_of(in_worst_case)) return {.accuracy = usual.accuracy};
    const Index furthest = usual.worst[0].position;
    const bool is_settled = formulas::multiply_adds_like(tiers.program, tiers.sizes) > many_multiply_adds &&
                            !in_worst_case[furthest] && is_plainly_unusual(furthest);
    if (!is_settled) usual = screened(inner(SumBound::usual_or_in_order), false, &in_worst_case);
    if (usual.worst.empty()) return {.accuracy = usual.accuracy};
    const Suspect& worst = usual.worst[0];
    wrong.unusual = {usual.suspects.count(), worst.position, double{worst.times_permitted} * worst.permitted,
                     worst.permitted, !is_settled};
    return wrong;
  }
};

/// For a reference's output that has no intervals.
WrongCells search_without_graph(const CellJudge& judge, const Tensor& answer, Search search) {
  const RecordedCells& recorded = *judge.recorded;
  const bool lists = search == Search::list || search == Search::count;
  WrongCells wrong;
  for (Index cell = 0; recorded.is_exact() && cell < answer.cells.size(); ++cell)
    wrong.accuracy.sharp += recorded.is_pinned(cell) ? 1 : 0;
  wrong.accuracy.not_judged = answer.cells.size() - wrong.accuracy.sharp;
  for (Index cell = 0; cell < answer.cells.size() && (lists || wrong.positions.empty()); ++cell) {
    const Word word = answer.cells[cell];
    if (recorded.is_own(cell, word) || judge.is_spread_nan(word)) continue;
    if (word == poison_word || recorded.is_pinned(cell) ||
        (!is_finite(word) && recorded.demand(cell, judge.allowed) == Demand::finite_and_interval))
      wrong.positions.push_back(cell);
  }
  if (lists && !wrong.positions.empty())
    wrong.worst = {.position = wrong.positions[0], .times_permitted = HUGE_VAL};
  return wrong;
}

}  // namespace

WrongCells search_answer(const CellJudge& judge, const Tensor& answer, Search search) {
  if (judge.tiers == nullptr) return search_without_graph(judge, answer, search);
  const AnswerSearch cells{judge, answer, search};
  return search == Search::count ? cells.by_usual_error() : cells.by_worst_case();
}

}  // namespace kernlaw::oracle::intervals
