#include "oracle/intervals/interval_output.hpp"

#include <fmt/format.h>

#include <boost/container_hash/hash.hpp>
#include <boost/iterator/function_output_iterator.hpp>

#include "core/text.hpp"
#include "oracle/bit_exact/judge/fast/hardware.hpp"
#include "oracle/intervals/recheck.hpp"
#include "oracle/intervals/tiers.hpp"

namespace kernlaw::oracle::intervals {
namespace {

// In steps of the exact tier, of which it takes a few million in a second.
constexpr Index steps_to_list = 1 << 11;
constexpr Index steps_to_count = 1 << 20;
constexpr Index steps_to_explain = 1 << 13;
constexpr Index steps_for_a_true_value = 1 << 16;
/// The fast tier goes through a call with so little work about as quickly as the exact tier lists its cells.
constexpr double small_work = 1 << 15;
/// A failure is gross from so many times the permitted error.
constexpr double gross = 8;

std::vector<Index> positions_of(const CellSet& cells) {
  std::vector<Index> positions;
  positions.reserve(cells.count());
  Index first = 0;
  // A block at a time is three times as quick as find_next.
  to_block_range(cells, boost::make_function_output_iterator([&](std::uint64_t bits) {
                   for (; bits != 0; bits &= bits - 1) positions.push_back(first + std::countr_zero(bits));
                   first += CellSet::bits_per_block;
                 }));
  return positions;
}

class IntervalOutput final : public Output {
 public:
  IntervalOutput(std::shared_ptr<Tiers> tiers, std::size_t definition)
      : Output(tiers->sizes.shape_of(tiers->program.definitions[definition])),
        tiers_(std::move(tiers)),
        definition_(definition) {}

  Index terms_per_cell() const override {
    if (formulas::longest_reduction(tiers_->program, tiers_->sizes) <= 1) return 1;
    return static_cast<Index>(std::min(tiers_->work, 0x1p62));
  }

  Tensor reference() const override {
    const fast::DefaultFloatMode mode;
    if (true_values_.empty())
      true_values_ = upper_ends_of(tiers_->fast_values(), definition_, shape, element);
    return {shape, true_values_, {}, element};
  }

  Word reference_at(Index position) const override {
    const fast::DefaultFloatMode mode;
    const std::optional<Interval> exact = tiers_->exact_values().cell(
        definition_, position, is_given ? steps_to_report() : steps_for_a_true_value);
    if (!exact) {
      const double value = tiers_->probe(definition_, position, freedom::none, 0).second;
      return std::isnan(value) ? quiet_nan : nearest_word(value, element);
    }
    if (exact->may_be_nan) return quiet_nan;
    return nearest_word(exact->holds_zero() && !exact->reaches_infinity() ? Real() : exact->high, element);
  }

  bool accepts(Index position, Word answer, Freedoms allowed) const override {
    const fast::DefaultFloatMode mode;
    return !doubles_reject(position, answer, allowed) && holds(interval_at(position, allowed), answer);
  }

  bool is_plainly_wrong(Index position, Word answer, Freedoms allowed) const override {
    const fast::DefaultFloatMode mode;
    return is_wrong(position, answer, allowed, steps_to_list).value_or(false);
  }

  WrongCells wrong_cells(const Tensor& answer, Freedoms allowed, Search search) const override {
    const fast::DefaultFloatMode mode;
    return search == Search::count ? judge_given(answer, allowed) : judge(answer, allowed, search);
  }

  bool is_blunt_at(const std::vector<Index>& positions, const Tensor& answer, double /*scale*/,
                   Freedoms allowed) const override {
    const fast::DefaultFloatMode mode;
    const Screening found = screen(tiers_->inner(allowed, SumBound::usual), definition_, answer, element);
    const auto is_among = [&](Index position) { return std::ranges::binary_search(positions, position); };
    return 2 * std::ranges::count_if(found.untold, is_among) > std::ssize(positions);
  }

  std::string permitted_in_words(Index position, Freedoms allowed) const override {
    const fast::DefaultFloatMode mode;
    const Interval interval = reported_interval(position, allowed);
    if (interval.is_nan()) return "every evaluation of the formula gives NaN there";
    const auto [low, high] = stored_ends(interval);
    const char* or_nan = interval.may_be_nan ? ", or NaN" : "";
    const char* under = (relevant_freedoms() & ~allowed) == 0 ? "even with every freedom, " : "";
    if (float_of(low) == float_of(high))
      return fmt::format("{}the formula permits only {}{}", under, decimal(low), or_nan);
    if (std::isinf(float_of(low)) && std::isinf(float_of(high)))
      return interval.may_be_nan ? "" : fmt::format("{}the formula permits no NaN", under);
    return fmt::format("{}the formula permits {} to {}{}", under, decimal(low), decimal(high), or_nan);
  }

  std::vector<WordRange> accepted_ranges(Index position, Word /*seen*/, Freedoms allowed) const override {
    const fast::DefaultFloatMode mode;
    const Interval interval = interval_at(position, allowed);
    const auto [low, high] = stored_ends(interval);
    std::vector<WordRange> ranges;
    if (holds(interval, quiet_nan)) ranges.emplace_back(quiet_nan, quiet_nan);
    if (float_of(high) >= 0) ranges.emplace_back(float_of(low) > 0 ? low : 0, magnitude(high));
    if (float_of(low) <= 0) ranges.emplace_back(float_of(high) < 0 ? high : sign_bit, low | sign_bit);
    return ranges;
  }

  Freedoms relevant_freedoms() const override {
    using formulas::Op;
    Freedoms relevant = freedom::flush;
    if (has_short_range(tiers_->element)) relevant |= freedom::half_overflow;
    // Where every argument has 16 bits, an operand that loses bits was stored in 16 bits too.
    bool has_float32_argument = false;
    for_each_tensor(tiers_->call, [&](const Tensor& tensor, bool) {
      has_float32_argument = has_float32_argument || tensor.element == accumulator_dtype;
    });
    tiers_->program.for_each_step([&](const formulas::Definition&, const formulas::Node& node) {
      if (node.op == Op::divide || node.op == Op::mean) relevant |= freedom::approx_div;
      if (info_of(node.op).is_math()) relevant |= freedom::approx_math;
      if (node.adds_products()) relevant |= freedom::truncate;
      if (node.is_matrix_product() && has_float32_argument) relevant |= freedom::tf32;
      if (is_narrow_float(tiers_->element))
        relevant |= node.is_sum() ? freedom::half_sums : freedom::half_steps;
    });
    return relevant;
  }

  bool is_copy() const override { return false; }

  void confirm() const override {
    const fast::DefaultFloatMode mode;
    const Tensor true_values = reference();
    const Index cells = true_values.cells.size();
    const Index count = std::min<Index>(cells, 8);
    for (Index i = 0; i < count; ++i) {
      const Index position = i * cells / count;
      const std::optional<Interval> due =
          tiers_->exact(freedom::none).cell(definition_, position, steps_to_explain);
      if (due && !holds(*due, true_values.cells[position]))
        fail_on_disagreement(position, true_values.cells[position]);
    }
  }

 private:
  Interval interval_at(Index position, Freedoms allowed) const {
    return *tiers_->exact(allowed).cell(definition_, position);
  }

  WordRange stored_ends(const Interval& interval) const {
    return {nearest_word(interval.low, element), nearest_word(interval.high, element)};
  }

  /// A right kernel may carry the NaN that we put in a case to cells that do not depend on it, as a scan does
  /// that multiplies by a triangle of ones.
  bool is_spread_nan(Word answer) const {
    return is_nan(answer) && answer != poison_word && !is_given && tiers_->has_stray_nan();
  }

  /// With `rechecks`, the definition also rechecks a sample. `excused` cells are no suspects.
  Screening screened(const Tensor& answer, FastTier& tier, bool rechecks,
                     const CellSet* excused = nullptr) const {
    // The sample depends on the case alone, so that the report's count does not depend on the number of jobs.
    std::size_t seed = answer.cells.size();
    for (const Index cell : {Index{0}, seed / 2, seed - 1}) boost::hash_combine(seed, answer.cells[cell]);
    const auto is_excused = [&](Index position) {
      return is_spread_nan(answer.cells[position]) || (excused != nullptr && (*excused)[position]);
    };
    Screening found =
        screen(tier, definition_, answer, element,
               {.counted = is_given ? CertainNan::sharp : CertainNan::not_judged,
                .is_excused = is_given && excused == nullptr ? nullptr : std::function(is_excused),
                .sampled = seed % answer.cells.size()});
    if (rechecks && found.worst.empty())
      found.accuracy.rechecked = recheck(tiers_->call, tiers_->sizes, tier, found.sample, seed);
    return found;
  }

  bool holds(const Interval& interval, Word answer) const {
    if (is_nan(answer)) return (interval.may_be_nan && answer != poison_word) || is_spread_nan(answer);
    const auto [low, high] = stored_ends(interval);
    return float_of(low) <= float_of(answer) && float_of(answer) <= float_of(high);
  }

  [[noreturn]] void fail_on_disagreement(Index position, Word word) const {
    throw std::logic_error(fmt::format("the fast tier and the definition disagree on {} in cell {}, for {}",
                                       hex(word), position, show(tiers_->call)));
  }

  /// An interval that holds the definition's.
  Interval outer_interval(Index position, Freedoms allowed) const {
    const auto [low, high] = tiers_->probe(definition_, position, allowed, outer_share);
    return std::isnan(low) ? Interval::everything_or_nan() : Interval{low, high};
  }

  bool doubles_reject(Index position, Word answer, Freedoms allowed) const {
    return tiers_->work > steps_to_list && !holds(outer_interval(position, allowed), answer);
  }

  /// Nothing if doubles cannot tell, and the definition would take more steps than that.
  std::optional<bool> is_wrong(Index position, Word answer, Freedoms allowed, Index most_steps) const {
    if (doubles_reject(position, answer, allowed)) return true;
    const std::optional<Interval> interval = tiers_->exact(allowed).cell(definition_, position, most_steps);
    return interval ? std::optional(!holds(*interval, answer)) : std::nullopt;
  }

  /// A few per cent of the time that the fast tier takes for the whole call.
  Index steps_to_report() const { return steps_to_list + static_cast<Index>(tiers_->work / 8192); }

  /// The definition's interval, or the outer one where the definition would take long.
  Interval reported_interval(Index position, Freedoms allowed) const {
    if (auto exact = tiers_->exact(allowed).cell(definition_, position, steps_to_report())) return *exact;
    const Interval outer = outer_interval(position, allowed);
    return outer.may_be_nan ? interval_at(position, allowed) : outer;
  }

  /// Of a cell that is wrong.
  WorstCell worst_cell(const Tensor& answer, Index position, Freedoms allowed) const {
    Interval interval = reported_interval(position, allowed);
    if (holds(interval, answer.cells[position])) interval = interval_at(position, allowed);
    if (holds(interval, answer.cells[position])) fail_on_disagreement(position, answer.cells[position]);
    const double times = times_permitted(position, answer.cells[position], interval);
    return {position, times, times < gross};
  }

  /// Against the error that is permitted on the answer's side of the true value.
  double times_permitted(Index position, Word answer, const Interval& interval) const {
    const double truth = float_of(reference_at(position));
    if (!is_finite(answer) || !std::isfinite(truth)) return HUGE_VAL;
    const auto [low, high] = stored_ends(interval);
    const double permitted = std::abs(float_of(float_of(answer) < truth ? low : high) - truth);
    return std::abs(float_of(answer) - truth) /
           std::max(permitted, half_step_at(truth, float_format(element)));
  }

  /// Goes through the suspects, the worst first, up to one that is wrong. Those that are right are taken off.
  WrongCells first_wrong_cell(const Tensor& answer, Screening& found, Freedoms allowed,
                              Index most_steps) const {
    Index next = found.suspects.find_first();
    for (std::size_t turn = 0; next != CellSet::npos; ++turn) {
      const Index position = turn < found.worst.size() ? found.worst[turn].position : next;
      const std::optional<bool> wrong = is_wrong(position, answer.cells[position], allowed, most_steps);
      if (wrong != false)
        return {.positions = {position}, .is_exact = wrong.has_value(), .accuracy = found.accuracy};
      found.suspects.reset(position);
      if (position == next) next = found.suspects.find_next(next);
    }
    return {.accuracy = found.accuracy};
  }

  /// Whether a second pass, of the outer tier, is worth its time for an exact count of the wrong cells.
  bool is_worth_an_outer_pass(const CellSet& suspects, Search search) const {
    if (tiers_->work <= small_work) return suspects.count() > 1;
    // The outer tier goes through every term of a scatter-add, for every cell.
    bool scatters = false;
    tiers_->program.for_each_step([&](const auto&, const formulas::Node& node) {
      scatters = scatters || node.op == formulas::Op::scatter_add;
    });
    return search == Search::count && !scatters && suspects.count() > 1;
  }

  /// Takes the right cells off the suspects, once one is known to be wrong. False if some are left unjudged.
  bool clear_right_cells(const Tensor& answer, CellSet& suspects, Freedoms allowed, Search search) const {
    CellSet doubtful = suspects;
    try {
      if (is_worth_an_outer_pass(suspects, search))
        doubtful -= screened(answer, tiers_->outer(allowed), false).suspects;
    } catch (const InputError&) {
      // As in Tiers::probe. Every suspect is left to the definition.
    }
    ExactTier& exact = tiers_->exact(allowed);
    Index left = search == Search::count ? steps_to_count : steps_to_list;
    for (Index cell = doubtful.find_first(); cell != CellSet::npos; cell = doubtful.find_next(cell)) {
      const std::optional<Interval> interval = exact.cell(definition_, cell, left);
      if (!interval || left == 0) return false;
      left -= std::min(left, exact.steps() + 1);
      if (holds(*interval, answer.cells[cell])) suspects.reset(cell);
    }
    return true;
  }

  WrongCells judge(const Tensor& answer, Freedoms allowed, Search search, CellSet* suspects = nullptr) const {
    const bool lists = search == Search::list || search == Search::count;
    Screening found = screened(answer, tiers_->inner(allowed, SumBound::worst_case), lists);
    if (suspects != nullptr) *suspects = found.suspects;
    WrongCells wrong = first_wrong_cell(answer, found, allowed,
                                        search == Search::first_or_doubtful ? steps_to_explain : UINT64_MAX);
    if (!lists || wrong.positions.empty()) return wrong;
    wrong.worst = worst_cell(answer, wrong.positions[0], allowed);
    found.suspects.reset(wrong.worst->position);
    wrong.is_exact = clear_right_cells(answer, found.suspects, allowed, search);
    wrong.positions = positions_of(found.suspects.set(wrong.worst->position));
    return wrong;
  }

  /// Whether most cells of a large answer are suspects, and doubles reject both the worst and an ordinary
  /// one.
  bool is_wholly_wrong(const Tensor& answer, const Screening& found, Freedoms allowed) const {
    if (answer.cells.size() <= 256 || 2 * found.suspects.count() <= answer.cells.size()) return false;
    return std::ranges::all_of(
        std::array{found.worst[0].position, found.suspects.find_next(answer.cells.size() / 4)},
        [&](Index cell) { return doubles_reject(cell, answer.cells[cell], allowed); });
  }

  /// The usual error is the narrower, so an answer within it needs no other pass.
  WrongCells judge_given(const Tensor& answer, Freedoms allowed) const {
    Screening usual = screened(answer, tiers_->inner(allowed, SumBound::usual), true);
    if (usual.worst.empty()) return {.accuracy = usual.accuracy};
    if (is_wholly_wrong(answer, usual, allowed)) {
      return {.positions = positions_of(usual.suspects),
              .is_exact = false,
              .worst = worst_cell(answer, usual.worst[0].position, allowed),
              .accuracy = usual.accuracy};
    }
    CellSet in_worst_case;
    WrongCells wrong = judge(answer, allowed, Search::count, &in_worst_case);
    if (!wrong.positions.empty()) return wrong;
    // A cell that is a suspect even in the worst case owes that to something other than its sums.
    if (usual.suspects.is_subset_of(in_worst_case)) return {.accuracy = usual.accuracy};
    usual = screened(answer, tiers_->inner(allowed, SumBound::usual_or_in_order), false, &in_worst_case);
    if (usual.worst.empty()) return {.accuracy = usual.accuracy};
    const Suspect& worst = usual.worst[0];
    wrong.unusual = {usual.suspects.count(), worst.position, double{worst.times_permitted} * worst.permitted,
                     worst.permitted};
    return wrong;
  }

  const std::shared_ptr<Tiers> tiers_;
  const std::size_t definition_;
  mutable std::vector<Word> true_values_;
};

}  // namespace

Model formula_model(const Call& call, double accepting_share) {
  std::variant<formulas::Sizes, formulas::Misfit> sizes = formulas::sizes_of(call);
  if (const auto* misfit = std::get_if<formulas::Misfit>(&sizes)) return {.refusals = {misfit->refusal}};
  const auto tiers =
      std::make_shared<Tiers>(call, std::move(std::get<formulas::Sizes>(sizes)), accepting_share);
  Model model;
  for (const std::size_t definition : tiers->program.outputs)
    model.outputs.push_back(std::make_unique<IntervalOutput>(tiers, definition));
  return model;
}

}  // namespace kernlaw::oracle::intervals
