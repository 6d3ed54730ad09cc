#include "oracle/intervals/interval_output.hpp"

#include <fmt/format.h>

#include "core/layout.hpp"
#include "core/operations.hpp"
#include "core/text.hpp"
#include "oracle/intervals/formula_forks.hpp"
#include "oracle/intervals/formula_output.hpp"
#include "oracle/intervals/half_flush.hpp"
#include "oracle/intervals/screening.hpp"
#include "oracle/pair_output.hpp"

namespace kernlaw::oracle::intervals {

Index IntervalOutput::terms_per_cell() const {
  if (!tiers_ || formulas::longest_reduction(tiers_->program, tiers_->sizes) <= 1) return 1;
  return static_cast<Index>(std::min(tiers_->work, 0x1p62));
}

Tensor IntervalOutput::reference() const {
  const fast::DefaultFloatMode float_mode;
  if (true_values_.empty()) true_values_ = upper_ends_of(tiers_->fast_values(), definition_, shape, element);
  return {shape, true_values_, {}, element};
}

Word IntervalOutput::reference_at(Index position) const {
  const fast::DefaultFloatMode mode;
  // A given answer's failure only prints this value, for which doubles will do unless the call is tiny.
  const Index most_ops = is_given && tiers_->work > ops_to_explain ? 0 : ops_for_a_true_value;
  const std::optional<Interval> exact = tiers_->exact_values().cell(definition_, position, most_ops);
  if (!exact) {
    const double value = tiers_->probe(definition_, position, freedom::none, 0).second;
    return stored_word(std::isnan(value) ? quiet_nan : nearest_word(value, element), element);
  }
  if (exact->may_be_nan) return stored_word(quiet_nan, element);
  return stored_word(
      nearest_word(exact->holds_zero() && !exact->reaches_infinity() ? Real() : exact->high, element),
      element);
}

bool IntervalOutput::accepts(Index position, Word answer, Freedoms allowed) const {
  return !judge_under(allowed).is_wrong(position, answer).value_or(false);
}

bool IntervalOutput::is_plainly_wrong(Index position, Word answer, Freedoms allowed) const {
  return judge_under(allowed).is_wrong(position, answer, ops_to_list).value_or(false);
}

WrongCells IntervalOutput::wrong_cells(const Tensor& answer, Freedoms allowed, Search search) const {
  return search_answer(judge_under(allowed), answer, search);
}

bool IntervalOutput::is_blunt_at(const std::vector<Index>& positions, const Tensor& answer, double /*scale*/,
                                 Freedoms allowed) const {
  if (!tiers_) return !recorded_->is_exact();
  const fast::DefaultFloatMode float_mode;
  const Screening found =
      screen(tiers_->inner(allowed, SumBound::usual), definition_, answer, element, {.recorded = recorded_});
  const auto is_among = [&](Index position) { return std::ranges::binary_search(positions, position); };
  return 2 * std::ranges::count_if(found.not_sharp, is_among) > std::ssize(positions);
}

std::string IntervalOutput::describe_permitted(Index position, Freedoms allowed) const {
  const CellJudge judge = judge_under(allowed);
  const Interval interval = judge.reported_interval(position);
  const char* source = recorded_ != nullptr ? "the reference" : "the formula";
  const auto [low, high] = judge.stored_ends(interval);
  std::string besides = interval.may_be_nan ? ", or NaN" : "";
  if (const Word own = recorded_ != nullptr ? recorded_->own.cells[position] : 0;
      std::isinf(float_of(own)) && !judge.holds(interval, own))
    besides += ", or its own " + decimal(own);
  if (interval.is_nan())
    return fmt::format("every evaluation of {} gives NaN there{}", source, besides.substr(8));
  const std::string permits = fmt::format(
      "{}{} permits", (relevant_freedoms() & ~allowed) == 0 ? "even with every freedom, " : "", source);
  if (float_of(low) == float_of(high)) return fmt::format("{} only {}{}", permits, decimal(low), besides);
  if (std::isinf(float_of(low)) && std::isinf(float_of(high)))
    return interval.may_be_nan ? "" : permits + " no NaN";
  if (recorded_ != nullptr && high == dtype_of(element).largest && low == (high | sign_bit) &&
      besides.empty())
    return permits + " no NaN or infinity, since its own answer is finite";
  return fmt::format("{} {} to {}{}", permits, decimal(low), decimal(high), besides);
}

std::vector<WordRange> IntervalOutput::accepted_ranges(Index position, Word /*seen*/,
                                                       Freedoms allowed) const {
  const CellJudge judge = judge_under(allowed);
  const Interval interval = judge.interval_at(position);
  const auto [low, high] = judge.stored_ends(interval);
  std::vector<WordRange> ranges;
  if (judge.holds(interval, quiet_nan)) ranges.emplace_back(quiet_nan, quiet_nan);
  if (float_of(high) >= 0) ranges.emplace_back(float_of(low) > 0 ? low : 0, magnitude(high));
  if (float_of(low) <= 0) ranges.emplace_back(float_of(high) < 0 ? high : sign_bit, low | sign_bit);
  if (const Word own = recorded_ != nullptr ? recorded_->own.cells[position] : 0;
      std::isinf(float_of(own)) && !judge.holds(interval, own))
    ranges.emplace_back(own, own);
  return ranges;
}

Freedoms freedoms_acting_on(const formulas::Node& node) {
  using formulas::Op;
  Freedoms acting = freedom::none;
  if (node.op == Op::divide || node.op == Op::mean) acting |= freedom::approx_div;
  if (info_of(node.op).is_math()) acting |= freedom::approx_math;
  if (node.op == Op::tanh || node.op == Op::by_tanh) acting |= freedom::approx_tanh;
  if (node.is_sum() && node.operands[0].op == Op::multiply) acting |= freedom::half_flush;
  if (node.is_sum()) acting |= freedom::half_sums;
  if (node.adds_products()) acting |= freedom::truncate;
  if (node.is_matrix_product()) acting |= freedom::tf32;
  return acting;
}

Freedoms IntervalOutput::relevant_freedoms() const {
  // Where every argument has 16 bits, an operand that loses bits was stored in 16 bits too.
  bool has_float32_argument = false;
  for_each_tensor(tiers_->call, [&](const Tensor& tensor, bool) {
    has_float32_argument = has_float32_argument || tensor.element == accumulator_dtype;
  });
  Freedoms relevant = freedom::flush | freedom::half_steps;
  bool has_roundoff = false;
  SumKinds sum_kinds(tiers_->call, freedom::fp8_sums);
  const auto may_be_flushed = [&](const formulas::Node& factor) {
    return flushed_below(tiers_->call, {tiers_->element, freedom::half_flush}, factor) > 0;
  };
  tiers_->program.for_each_live_node([&](const formulas::Definition&, const formulas::Node& node) {
    Freedoms acting = freedoms_acting_on(node);
    if ((acting & freedom::half_flush) != 0 &&
        std::ranges::none_of(node.operands[0].operands, may_be_flushed))
      acting &= ~freedom::half_flush;
    relevant |= acting;
    if (node.is_sum() && sum_kinds.of(node).fp8_factors != Fp8Factors::none) relevant |= freedom::fp8_sums;
    has_roundoff = has_roundoff || node.op == formulas::Op::roundoff;
  });
  if (!has_float32_argument) relevant &= ~freedom::tf32;
  if (has_roundoff) relevant |= freedom::tf32;
  if (!is_narrow_float(tiers_->element)) relevant &= ~(freedom::half_steps | freedom::half_sums);
  return has_short_range(tiers_->element) ? relevant | freedom::half_overflow : relevant;
}

void IntervalOutput::confirm() const {
  const CellJudge judge = judge_under(freedom::none);
  const Tensor true_values = reference();
  const Index cells = true_values.cells.size();
  const Index count = std::min<Index>(cells, 8);
  for (Index i = 0; i < count; ++i) {
    const Index position = i * cells / count;
    const std::optional<Interval> due = judge.exact_interval(position, ops_to_explain);
    if (due && !judge.holds(*due, true_values.cells[position]))
      judge.fail_on_disagreement(position, true_values.cells[position]);
  }
}

Model formula_model(const Call& call, double accepting_scale) {
  std::variant<formulas::Sizes, formulas::Misfit> sizes = formulas::sizes_of(call);
  if (const auto* misfit = std::get_if<formulas::Misfit>(&sizes)) return {.refusals = {misfit->refusal}};
  const auto tiers = std::make_shared<Tiers>(call, std::move(std::get<formulas::Sizes>(sizes)),
                                             element_of(call), accepting_scale);
  Model model;
  for (const std::size_t definition : tiers->program.outputs) {
    std::unique_ptr<Output> output = std::make_unique<IntervalOutput>(
        tiers->sizes.shape_of(tiers->program.definitions[definition]), tiers, definition);
    if (is_pair(output_element(call, model.outputs.size()))) output = in_pairs(std::move(output));
    model.outputs.push_back(std::move(output));
  }
  model.disagreement = [tiers](const std::vector<Tensor>& answers, Freedoms allowed) {
    return find_disagreement(forks_of(*tiers, answers, allowed), answers);
  };
  return model;
}

}  // namespace kernlaw::oracle::intervals
