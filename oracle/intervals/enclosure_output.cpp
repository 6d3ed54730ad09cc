#include "oracle/intervals/enclosure_output.hpp"

#include <fmt/format.h>

#include <random>
#include <utility>

#include "core/layout.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "oracle/bit_exact/judge/fast/hardware.hpp"
#include "oracle/intervals/exact_tier.hpp"
#include "oracle/intervals/survey.hpp"

namespace kernlaw::oracle::enclosure {
namespace {

// In steps of the exact tier, of which it takes a few million in a second.
constexpr Index steps_to_list = 1 << 11;
constexpr Index steps_to_count = 1 << 20;
constexpr Index steps_to_explain = 1 << 13;
constexpr Index steps_for_a_true_value = 1 << 16;
/// A failure is gross from so many times the permitted error.
constexpr double gross = 8;

std::vector<bool> marks_of(const std::vector<OpenCell>& some, Index cells) {
  std::vector<bool> marks(cells);
  for (const OpenCell& cell : some) marks[cell.position] = true;
  return marks;
}

/// What the outputs of one call share. Each tier remembers what it has worked out, for as long as it is asked
/// with the same errors.
class Tiers {
 public:
  Tiers(const Call& call, formulas::Sizes sizes)
      : call(call), sizes(std::move(sizes)), element(element_of(call)) {}

  ExactTier& exact(Freedoms allowed) {
    if (!exact_ || exact_->errors().allowed != allowed) exact_.emplace(call, sizes, Errors{element, allowed});
    return *exact_;
  }
  ExactTier& true_values() {
    if (!true_values_) true_values_.emplace(call, sizes, Errors{element, freedom::none, 0});
    return *true_values_;
  }
  FastTier& fast(Freedoms allowed, SumBound bound = SumBound::worst_case, double share = fast_share) {
    const Errors errors{element, allowed, share};
    if (!fast_ || fast_->errors() != errors || fast_->bound() != bound)
      fast_.emplace(call, sizes, errors, bound);
    return *fast_;
  }
  bool has_stray_nan() {
    if (!has_stray_nan_) has_stray_nan_ = kernlaw::has_stray_nan(call);
    return *has_stray_nan_;
  }
  const formulas::Program& program() const { return formulas::program_of(*call.operation); }
  double work() const { return formulas::work_of(program(), sizes); }

  const Call& call;
  const formulas::Sizes sizes;
  const Element element;

 private:
  std::optional<ExactTier> exact_;
  std::optional<ExactTier> true_values_;
  std::optional<FastTier> fast_;
  std::optional<bool> has_stray_nan_;
};

class EnclosureOutput final : public Output {
 public:
  EnclosureOutput(std::shared_ptr<Tiers> tiers, std::size_t definition)
      : Output(tiers->sizes.shape_of(tiers->program().definitions[definition])),
        tiers_(std::move(tiers)),
        definition_(definition) {}

  Index terms_per_cell() const override {
    if (formulas::longest_reduction(tiers_->program(), tiers_->sizes) <= 1) return 1;
    return static_cast<Index>(std::min(tiers_->work(), 0x1p62));
  }

  Tensor reference() const override {
    const fast::DefaultFloatMode mode;
    if (true_values_.empty())
      true_values_ =
          upper_ends_of(tiers_->fast(freedom::none, SumBound::worst_case, 0), definition_, shape, element);
    return {shape, true_values_, {}, element};
  }

  Word reference_at(Index position) const override {
    const fast::DefaultFloatMode mode;
    const std::optional<Interval> exact =
        tiers_->true_values().cell(definition_, position, steps_for_a_true_value);
    if (!exact) return reference().cells[position];
    if (exact->may_be_nan) return quiet_nan;
    return nearest_word(exact->holds_zero() && !exact->reaches_infinity() ? Real() : exact->high, element);
  }

  bool accepts(Index position, Word answer, Freedoms allowed) const override {
    const fast::DefaultFloatMode mode;
    return holds(interval_at(position, allowed), answer);
  }

  WrongCells wrong_cells(const Tensor& answer, Freedoms allowed, Search search) const override {
    const fast::DefaultFloatMode mode;
    return search == Search::count ? judge_given(answer, allowed) : judge(answer, allowed, search);
  }

  bool is_blunt_at(const std::vector<Index>& positions, const Tensor& answer, double /*scale*/,
                   Freedoms allowed) const override {
    const fast::DefaultFloatMode mode;
    const Survey survey = survey_of(tiers_->fast(allowed, SumBound::usual), definition_, answer, element);
    const auto is_among = [&](Index position) { return std::ranges::binary_search(positions, position); };
    return 2 * std::ranges::count_if(survey.untold, is_among) > std::ssize(positions);
  }

  std::string permitted_in_words(Index position, Freedoms allowed) const override {
    const fast::DefaultFloatMode mode;
    const Interval interval = interval_at(position, allowed);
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
    using formulas::Step;
    Freedoms relevant = freedom::flush;
    if (has_short_range(tiers_->element)) relevant |= freedom::half_overflow;
    // Where every argument has 16 bits, an operand that loses bits was stored in 16 bits too.
    bool has_float32_argument = false;
    for_each_tensor(tiers_->call, [&](const Tensor& tensor, bool) {
      has_float32_argument = has_float32_argument || tensor.element == accumulator_dtype;
    });
    tiers_->program().for_each_step([&](const formulas::Definition&, const formulas::Node& node) {
      if (node.step == Step::divide || node.step == Step::mean) relevant |= freedom::approx_div;
      if (node.step >= Step::sqrt && node.step <= Step::cos) relevant |= freedom::approx_math;
      if (node.adds_products()) relevant |= freedom::truncate;
      if (node.is_matrix_product() && has_float32_argument) relevant |= freedom::tf32;
      if (is_narrow_float(tiers_->element))
        relevant |=
            node.step == Step::sum || node.step == Step::mean ? freedom::half_sums : freedom::half_steps;
    });
    return relevant;
  }

  bool is_copy() const override { return false; }

  void confirm() const override {
    const fast::DefaultFloatMode mode;
    const Tensor true_values = reference();
    const Index cells = true_values.cells.size();
    const Index count = std::min<Index>(cells, 8);
    for (Index i = 0; i < count; ++i)
      recheck(true_values, i * cells / count, freedom::none, steps_to_explain);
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

  Survey surveyed(const Tensor& answer, Freedoms allowed, SumBound bound) const {
    Survey survey = survey_of(tiers_->fast(allowed, bound), definition_, answer, element,
                              is_given ? CertainNan::sharp : CertainNan::not_judged);
    std::erase_if(survey.open,
                  [&](const OpenCell& cell) { return is_spread_nan(answer.cells[cell.position]); });
    return survey;
  }

  bool holds(const Interval& interval, Word answer) const {
    if (is_nan(answer)) return (interval.may_be_nan && answer != poison_word) || is_spread_nan(answer);
    const auto [low, high] = stored_ends(interval);
    return float_of(low) <= float_of(answer) && float_of(answer) <= float_of(high);
  }

  /// Gives the steps that it took.
  Index recheck(const Tensor& accepted, Index position, Freedoms allowed, Index most_steps) const {
    ExactTier& exact = tiers_->exact(allowed);
    const std::optional<Interval> interval = exact.cell(definition_, position, most_steps);
    if (interval && !holds(*interval, accepted.cells[position])) {
      throw std::logic_error(
          fmt::format("the fast tier accepts {} in cell {}, and the enclosure's definition does not, for {}",
                      hex(accepted.cells[position]), position, show(tiers_->call)));
    }
    return exact.steps();
  }

  /// The exact tier gets a small share of the time for cells that the fast one has accepted.
  void recheck_sample(const Tensor& accepted, Freedoms allowed) const {
    constexpr double work_in_a_step = 4096;
    constexpr Index steps_for_a_call = 8;
    thread_local Index credit = steps_to_explain;
    thread_local std::minstd_rand random;
    credit += steps_for_a_call + static_cast<Index>(tiers_->work() / work_in_a_step);
    if (credit >= steps_to_explain)
      credit -= std::min(credit, recheck(accepted, random() % accepted.cells.size(), allowed, credit));
  }

  /// Against the error that is permitted on the answer's side of the true value.
  double times_permitted(Index position, Word answer, const Interval& interval) const {
    const double truth = float_of(reference_at(position));
    if (!is_finite(answer) || !std::isfinite(truth)) return HUGE_VAL;
    const auto [low, high] = stored_ends(interval);
    const double permitted = std::abs(float_of(float_of(answer) < truth ? low : high) - truth);
    return std::abs(float_of(answer) - truth) /
           std::max(permitted, half_step_at(truth, narrowing_to(element)));
  }

  /// The exact tier takes the open cells from the worst down, since one cell may need most of the call.
  /// It stops early only once one is wrong.
  WrongCells judge(const Tensor& answer, Freedoms allowed, Search search,
                   std::vector<bool>* was_open = nullptr) const {
    Survey survey = surveyed(answer, allowed, SumBound::worst_case);
    if (was_open != nullptr) *was_open = marks_of(survey.open, answer.cells.size());
    WrongCells wrong{.accuracy = survey.accuracy};
    std::vector<OpenCell>& open = survey.open;
    if (open.empty()) recheck_sample(answer, allowed);
    const auto is_milder = [](const OpenCell& a, const OpenCell& b) {
      return std::pair(a.times_permitted, b.position) < std::pair(b.times_permitted, a.position);
    };
    std::ranges::make_heap(open, is_milder);
    ExactTier& exact = tiers_->exact(allowed);
    const bool lists = search == Search::list || search == Search::count;
    for (Index left = UINT64_MAX; !open.empty() && left > 0; open.pop_back()) {
      std::ranges::pop_heap(open, is_milder);
      const Index position = open.back().position;
      const Index most = search == Search::first_or_doubtful ? steps_to_explain : left;
      const std::optional<Interval> interval = exact.cell(definition_, position, most);
      left -= std::min(left, exact.steps() + 1);
      if (interval && holds(*interval, answer.cells[position])) continue;
      wrong.positions.push_back(position);
      wrong.is_exact = wrong.is_exact && interval;
      if (!lists) return wrong;
      if (wrong.worst) continue;
      const double times = times_permitted(position, answer.cells[position], *interval);
      wrong.worst = {position, times, times < gross};
      left = search == Search::count ? steps_to_count : steps_to_list;
    }
    if (wrong.positions.empty()) return wrong;
    wrong.is_exact = wrong.is_exact && open.empty();
    // There may be millions, which would be slow to sort.
    std::vector<bool> is_listed = marks_of(open, answer.cells.size());
    for (const Index position : std::exchange(wrong.positions, {})) is_listed[position] = true;
    for (Index position = 0; position < is_listed.size(); ++position) {
      if (is_listed[position]) wrong.positions.push_back(position);
    }
    return wrong;
  }

  /// The usual error is the narrower, so an answer within it needs no other pass.
  WrongCells judge_given(const Tensor& answer, Freedoms allowed) const {
    Survey usual = surveyed(answer, allowed, SumBound::usual);
    if (usual.open.empty()) return {.accuracy = usual.accuracy};
    std::vector<bool> is_open_anyway;
    WrongCells wrong = judge(answer, allowed, Search::count, &is_open_anyway);
    if (!wrong.positions.empty()) return wrong;
    // A cell that was open even in the worst case owes that to something other than its sums.
    const auto drop_those_open_anyway = [&] {
      std::erase_if(usual.open, [&](const OpenCell& cell) -> bool { return is_open_anyway[cell.position]; });
    };
    drop_those_open_anyway();
    if (!usual.open.empty()) usual = surveyed(answer, allowed, SumBound::usual_or_in_order);
    drop_those_open_anyway();
    if (usual.open.empty()) return {.accuracy = usual.accuracy};
    const OpenCell worst = std::ranges::max(usual.open, {}, &OpenCell::times_permitted);
    wrong.unusual = {usual.open.size(), worst.position, double{worst.times_permitted} * worst.permitted,
                     worst.permitted};
    return wrong;
  }

  const std::shared_ptr<Tiers> tiers_;
  const std::size_t definition_;
  mutable std::vector<Word> true_values_;
};

}  // namespace

Model formula_model(const Call& call) {
  std::variant<formulas::Sizes, formulas::Misfit> sizes = formulas::sizes_of(call);
  if (const auto* misfit = std::get_if<formulas::Misfit>(&sizes)) return {.refusals = {misfit->refusal}};
  const auto tiers = std::make_shared<Tiers>(call, std::move(std::get<formulas::Sizes>(sizes)));
  Model model;
  for (const std::size_t definition : tiers->program().outputs)
    model.outputs.push_back(std::make_unique<EnclosureOutput>(tiers, definition));
  return model;
}

}  // namespace kernlaw::oracle::enclosure
