#include "oracle/intervals/interval_output.hpp"

#include <fmt/format.h>

#include "oracle/intervals/cell_judge.hpp"
#include "oracle/intervals/screening.hpp"

namespace kernlaw::oracle::intervals {
namespace {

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
    const fast::DefaultFloatMode float_mode;
    if (true_values_.empty())
      true_values_ = upper_ends_of(tiers_->fast_values(), definition_, shape, element);
    return {shape, true_values_, {}, element};
  }

  Word reference_at(Index position) const override {
    const fast::DefaultFloatMode mode;
    // A given answer's failure only prints this value, for which doubles will do unless the call is tiny.
    const Index most_ops = is_given && tiers_->work > ops_to_explain ? 0 : ops_for_a_true_value;
    const std::optional<Interval> exact = tiers_->exact_values().cell(definition_, position, most_ops);
    if (!exact) {
      const double value = tiers_->probe(definition_, position, freedom::none, 0).second;
      return std::isnan(value) ? quiet_nan : nearest_word(value, element);
    }
    if (exact->may_be_nan) return quiet_nan;
    return nearest_word(exact->holds_zero() && !exact->reaches_infinity() ? Real() : exact->high, element);
  }

  bool accepts(Index position, Word answer, Freedoms allowed) const override {
    return !*judge_under(allowed).is_wrong(position, answer);
  }

  bool is_plainly_wrong(Index position, Word answer, Freedoms allowed) const override {
    return judge_under(allowed).is_wrong(position, answer, ops_to_list).value_or(false);
  }

  WrongCells wrong_cells(const Tensor& answer, Freedoms allowed, Search search) const override {
    return search_answer(judge_under(allowed), answer, search);
  }

  bool is_blunt_at(const std::vector<Index>& positions, const Tensor& answer, double /*scale*/,
                   Freedoms allowed) const override {
    const fast::DefaultFloatMode float_mode;
    const Screening found = screen(tiers_->inner(allowed, SumBound::usual), definition_, answer, element);
    const auto is_among = [&](Index position) { return std::ranges::binary_search(positions, position); };
    return 2 * std::ranges::count_if(found.not_sharp, is_among) > std::ssize(positions);
  }

  std::string describe_permitted(Index position, Freedoms allowed) const override {
    const CellJudge judge = judge_under(allowed);
    const Interval interval = judge.reported_interval(position);
    if (interval.is_nan()) return "every evaluation of the formula gives NaN there";
    const auto [low, high] = judge.stored_ends(interval);
    const char* or_nan = interval.may_be_nan ? ", or NaN" : "";
    const char* under = (relevant_freedoms() & ~allowed) == 0 ? "even with every freedom, " : "";
    if (float_of(low) == float_of(high))
      return fmt::format("{}the formula permits only {}{}", under, decimal(low), or_nan);
    if (std::isinf(float_of(low)) && std::isinf(float_of(high)))
      return interval.may_be_nan ? "" : fmt::format("{}the formula permits no NaN", under);
    return fmt::format("{}the formula permits {} to {}{}", under, decimal(low), decimal(high), or_nan);
  }

  std::vector<WordRange> accepted_ranges(Index position, Word /*seen*/, Freedoms allowed) const override {
    const CellJudge judge = judge_under(allowed);
    const Interval interval = judge.interval_at(position);
    const auto [low, high] = judge.stored_ends(interval);
    std::vector<WordRange> ranges;
    if (judge.holds(interval, quiet_nan)) ranges.emplace_back(quiet_nan, quiet_nan);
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
    tiers_->program.for_each_live_node([&](const formulas::Definition&, const formulas::Node& node) {
      if (node.op == Op::divide || node.op == Op::mean) relevant |= freedom::approx_div;
      if (info_of(node.op).is_math()) relevant |= freedom::approx_math;
      if (node.adds_products()) relevant |= freedom::truncate;
      if (node.is_matrix_product() && has_float32_argument) relevant |= freedom::tf32;
      if (node.op == Op::roundoff) relevant |= freedom::tf32;
      if (is_narrow_float(tiers_->element))
        relevant |= node.is_sum() ? freedom::half_sums : freedom::half_steps;
    });
    return relevant;
  }

  bool is_copy() const override { return false; }

  void confirm() const override {
    const CellJudge judge = judge_under(freedom::none);
    const Tensor true_values = reference();
    const Index cells = true_values.cells.size();
    const Index count = std::min<Index>(cells, 8);
    for (Index i = 0; i < count; ++i) {
      const Index position = i * cells / count;
      const std::optional<Interval> due =
          tiers_->exact(freedom::none).cell(definition_, position, ops_to_explain);
      if (due && !judge.holds(*due, true_values.cells[position]))
        judge.fail_on_disagreement(position, true_values.cells[position]);
    }
  }

 private:
  CellJudge judge_under(Freedoms allowed) const { return {*tiers_, definition_, *this, allowed}; }

  const std::shared_ptr<Tiers> tiers_;
  const std::size_t definition_;
  mutable std::vector<Word> true_values_;
};

}  // namespace

Model formula_model(const Call& call, double accepting_scale) {
  std::variant<formulas::Sizes, formulas::Misfit> sizes = formulas::sizes_of(call);
  if (const auto* misfit = std::get_if<formulas::Misfit>(&sizes)) return {.refusals = {misfit->refusal}};
  const auto tiers =
      std::make_shared<Tiers>(call, std::move(std::get<formulas::Sizes>(sizes)), accepting_scale);
  Model model;
  for (const std::size_t definition : tiers->program.outputs)
    model.outputs.push_back(std::make_unique<IntervalOutput>(tiers, definition));
  return model;
}

}  // namespace kernlaw::oracle::intervals
