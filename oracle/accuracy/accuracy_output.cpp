#include "oracle/accuracy/accuracy_output.hpp"

#include <fmt/format.h>

#include <map>

#include "core/layout.hpp"
#include "oracle/arithmetic/arithmetic.hpp"
#include "oracle/bit_exact/judge/fast/hardware.hpp"
#include "oracle/error_model.hpp"
#include "oracle/intervals/rules.hpp"

namespace kernlaw::oracle::accuracy {
namespace {

/// The runs of a model kernel, each made once and only when it is needed.
class KeptRuns {
 public:
  explicit KeptRuns(std::shared_ptr<ModelKernel> model) : kernel(std::move(model)) {}

  /// Gives `take` one run's errors after another until it returns true. Runs that were made under fewer
  /// freedoms come first, so that more freedoms never reject an answer. Throws CannotJudge if it needs a run
  /// that cannot be made.
  bool find(std::size_t output, Freedoms allowed, const std::function<bool(const ErrorSizes&)>& take) {
    // `tf32` acts on any sum of products, even where no diagnosis would name it.
    allowed &= noisy_freedoms & (kernel->relevant_freedoms() | freedom::tf32);
    for (const auto& [fewer, runs] : runs_) {
      if (fewer == allowed || (fewer & ~allowed) != 0) continue;
      if (std::ranges::any_of(runs, [&](const auto& errors) { return take(errors.at(output)); })) return true;
    }
    std::vector<std::vector<ErrorSizes>>& runs = runs_[allowed];
    for (Index run = 0; run < model_runs; ++run) {
      if (run == runs.size()) {
        std::optional<std::vector<ErrorSizes>> errors = kernel->errors_in_run(run, allowed);
        if (!errors) throw CannotJudge("the model kernel cannot be run under these freedoms");
        runs.push_back(std::move(*errors));
      }
      if (take(runs[run].at(output))) return true;
    }
    return false;
  }

  const std::shared_ptr<ModelKernel> kernel;

 private:
  std::map<Freedoms, std::vector<std::vector<ErrorSizes>>> runs_;
};

/// An answer's error, and the level that it is held to: the model's largest errors so far.
struct Measured {
  ErrorSizes error;
  ErrorSizes level{};
  /// Of the cells in which the answer and the truth are finite: their number, the true values' root mean
  /// square, and the one with the largest error.
  Index cells = 0;
  double size = 0;
  Index worst = 0;

  void raise_to(const ErrorSizes& other, double times = 1) {
    level = {std::max(level.root_mean_square, times * other.root_mean_square),
             std::max(level.worst, times * other.worst), std::max(level.gain, times * other.gain)};
  }
  /// A result that cancels to the model's noise has no gain to speak of.
  bool has_gain() const { return level.root_mean_square < size; }
  /// Each error as a multiple of its level.
  ErrorSizes ratios() const {
    return {error.root_mean_square / level.root_mean_square, error.worst / level.worst,
            has_gain() ? error.gain / level.gain : 0};
  }
  double excess() const {
    const ErrorSizes times = ratios();
    return std::max({times.root_mean_square, times.worst, times.gain});
  }
  bool is_mostly_gain() const { return 2 * error.gain * size > error.root_mean_square; }
  bool is_cleared() const { return excess() <= margin; }
  /// Some results are 0 whatever the inputs, as is the gradient of a bias before a norm. Float64 leaves far
  /// less of those than a kernel's roundings do.
  bool is_truly_zero() const { return 0x1p20 * size < level.root_mean_square; }
  bool is_sharp() const { return error.worst == 0 || 8 * level.root_mean_square < size || is_truly_zero(); }

  std::string in_words() const {
    const ErrorSizes times = ratios();
    const auto against = [](std::string_view what, double own, double models) {
      return fmt::format("{} is {:.3g}, which is {:.3g} times the model kernel's", what, own, own / models);
    };
    if (times.root_mean_square == excess())
      return against("the root mean square of its error", error.root_mean_square, level.root_mean_square);
    if (times.worst == excess()) return against("its largest error", error.worst, level.worst);
    return fmt::format(
        "its gain, the error that scales all of it, is {:.3g}%, which is {:.3g} times the model kernel's",
        100 * error.gain, times.gain);
  }
};

class AccuracyOutput final : public Output {
 public:
  AccuracyOutput(std::shared_ptr<KeptRuns> runs, std::size_t output, const ResultType& type)
      : Output(type.shape), runs_(std::move(runs)), output_(output) {
    element = type.element;
  }

  Index terms_per_cell() const override { return max_cells; }

  Tensor reference() const override {
    Tensor right{shape, std::vector<Word>(cell_count(shape)), {}, element};
    for (Index i = 0; i < right.cells.size(); ++i) right.cells[i] = reference_at(i);
    return right;
  }

  Word reference_at(Index position) const override {
    if (!is_float(element) && own() != nullptr) return own()->cells[position];
    const Word value = truth().cells[position];
    if (!is_quantised(element))
      return is_narrow_float(element) ? integer_arithmetic.round_to_half(value, element) : value;
    return intervals::stored_word(is_nan(value) ? value : intervals::nearest_word(float_of(value), element),
                                  element);
  }

  bool accepts(Index position, Word answer, Freedoms allowed) const override {
    if (is_plainly_wrong(position, answer, allowed)) return false;
    if (!is_measured() || !is_finite(answer) || !is_finite(truth().cells[position])) return true;
    Tensor alone = truth();
    alone.cells[position] = answer;
    return measured(alone, allowed).ratios().worst <= margin;
  }

  bool is_plainly_wrong(Index position, Word answer, Freedoms allowed) const override {
    if (answer == poison_word) return true;
    return !is_finite(answer) && must_be_finite(position) && !may_overflow(allowed);
  }

  WrongCells wrong_cells(const Tensor& answer, Freedoms allowed, Search search) const override {
    const fast::DefaultFloatMode float_mode;
    WrongCells wrong;
    const Index cells = answer.cells.size();
    bool has_overflowed = false;
    for (Index i = 0; i < cells; ++i) {
      const Word word = answer.cells[i];
      if (is_finite(word)) continue;
      if (is_plainly_wrong(i, word, allowed)) wrong.positions.push_back(i);
      has_overflowed = has_overflowed || must_be_finite(i);
    }
    if (!wrong.positions.empty()) wrong.worst = {wrong.positions.front(), HUGE_VAL};
    if (wrong.worst || !is_measured()) {
      (wrong.worst ? wrong.accuracy.sharp : wrong.accuracy.not_judged) = cells;
      return wrong;
    }
    try {
      const Measured found = measured(answer, allowed);
      (found.is_sharp() && !has_overflowed ? wrong.accuracy.sharp : wrong.accuracy.blunt) = found.cells;
      wrong.accuracy.not_judged = cells - found.cells;
      if (!found.is_cleared()) blame_cells(answer, found, wrong);
      // Rounding to 16 bits scales a result only in rare sums, so it is a poor account of a gain.
      const bool has_half_freedom = (allowed & (freedom::half_steps | freedom::half_sums)) != 0;
      if (search == Search::count && has_half_freedom && found.is_mostly_gain())
        wrong.unusual = {found.cells, found.worst, found.error.worst, found.level.worst};
    } catch (const CannotJudge&) {
      if (search != Search::first_or_undecided) throw;
      return {.positions = {0}, .is_exact = false};
    }
    return wrong;
  }

  bool is_blunt_at(const std::vector<Index>& /*positions*/, const Tensor& answer, double /*scale*/,
                   Freedoms allowed) const override {
    return wrong_cells(answer, allowed, Search::first).accuracy.is_mostly_blunt();
  }

  std::string describe_permitted(Index /*position*/, Freedoms /*allowed*/) const override { return {}; }

  /// The cells are judged together. See `tolerance`.
  std::vector<WordRange> accepted_ranges(Index /*position*/, Word /*seen*/,
                                         Freedoms /*allowed*/) const override {
    return {};
  }

  Freedoms relevant_freedoms() const override {
    return runs_->kernel->relevant_freedoms() | (may_overflow(all_freedoms) ? freedom::half_overflow : 0);
  }

  bool is_copy() const override { return false; }
  /// The model kernel has no second arithmetic to be held to.
  void confirm() const override {}

  Tolerance tolerance(Freedoms allowed) const {
    const fast::DefaultFloatMode float_mode;
    Tolerance rule{truth(), {}, {DBL_MAX, DBL_MAX, DBL_MAX}};
    for (Index i = 0; i < rule.truth.cells.size(); ++i)
      rule.must_be_finite.push_back(is_plainly_wrong(i, infinity, allowed) ? 1 : 0);
    if (!is_measured()) return rule;
    Measured found = at_floor(truth());
    found.error.worst = HUGE_VAL;
    raise_until_cleared(found, allowed);
    const auto most = [](double level) { return std::min(margin * level, DBL_MAX); };
    rule.most = {most(found.level.root_mean_square), most(found.level.worst),
                 found.has_gain() ? most(found.level.gain) : DBL_MAX};
    return rule;
  }

 private:
  const Tensor& truth() const { return runs_->kernel->truth(output_); }
  const Tensor* own() const { return runs_->kernel->own_answer(output_); }
  /// A reference's integers are rounded in its noisy runs too, and a formula's are not.
  bool is_measured() const { return dtype_of(element).bits >= 16 && (is_float(element) || own() != nullptr); }

  bool must_be_finite(Index position) const {
    return std::abs(float_of(truth().cells[position])) < float_of(dtype_of(element).largest) / 4 &&
           (own() == nullptr || is_finite(own()->cells[position]));
  }

  bool may_overflow(Freedoms allowed) const {
    return (allowed & freedom::half_overflow) != 0 &&
           (is_short_half(element) || is_short_half(runs_->kernel->working_dtype()));
  }

  /// The answer's error, at the level that the noise of the last step alone would give.
  Measured at_floor(const Tensor& answer) const {
    const Tensor& values = truth();
    Measured found{error_sizes(answer, values)};
    double largest = 0;
    double squares = 0;
    for (Index i = 0; i < values.cells.size(); ++i) {
      if (!is_finite(answer.cells[i]) || !is_finite(values.cells[i])) continue;
      const double value = float_of(values.cells[i]);
      ++found.cells;
      squares += value * value;
      largest = std::max(largest, std::abs(value));
      if (std::abs(float_of(answer.cells[i]) - value) == found.error.worst) found.worst = i;
    }
    if (found.cells > 0) found.size = std::sqrt(squares / static_cast<double>(found.cells));
    const double noise = noise_of(element);
    // `flush` may lose any subnormal float32.
    const double underflow = std::max<double>(float_of(dtype_of(element).least), least_full_value);
    found.level = {std::max(noise * found.size, underflow), std::max(noise * largest, underflow),
                   std::max({noise, noise_of(runs_->kernel->working_dtype()),
                             found.size > 0 ? underflow / found.size : 0})};
    return found;
  }

  /// The answer's error, at the first level that clears it or else at the last.
  Measured measured(const Tensor& answer, Freedoms allowed) const {
    Measured found = at_floor(answer);
    raise_until_cleared(found, allowed);
    return found;
  }

  void raise_until_cleared(Measured& found, Freedoms allowed) const {
    if (!found.is_cleared() && own() != nullptr) found.raise_to(error_sizes(*own(), truth()), 2);
    if (found.is_cleared()) return;
    runs_->find(output_, allowed, [&](const ErrorSizes& errors) {
      found.raise_to(errors);
      return found.is_cleared();
    });
  }

  /// Lists the cells that are too far off by themselves or, if none is, those that raise the whole error.
  void blame_cells(const Tensor& answer, const Measured& found, WrongCells& wrong) const {
    const double most = found.ratios().worst > margin              ? margin * found.level.worst
                        : found.ratios().root_mean_square > margin ? margin * found.level.root_mean_square
                                                                   : 0;
    const Tensor& values = truth();
    for (Index i = 0; i < answer.cells.size(); ++i) {
      const double error = std::abs(double{float_of(answer.cells[i])} - float_of(values.cells[i]));
      if (i == found.worst || (std::isfinite(error) && error > most)) wrong.positions.push_back(i);
    }
    wrong.worst = {found.worst, HUGE_VAL, found.excess() < plain_excess};
    wrong.inaccuracy = {found.in_words(), found.excess()};
  }

  const std::shared_ptr<KeptRuns> runs_;
  const std::size_t output_;
};

}  // namespace

Model model_of(std::shared_ptr<ModelKernel> kernel, const std::vector<ResultType>& results) {
  const auto runs = std::make_shared<KeptRuns>(std::move(kernel));
  Model model;
  for (std::size_t i = 0; i < results.size(); ++i)
    model.outputs.push_back(std::make_unique<AccuracyOutput>(runs, i, results[i]));
  return model;
}

std::optional<Tolerance> tolerance_of(const Output& output, Freedoms allowed) {
  const auto* own = dynamic_cast<const AccuracyOutput*>(&output);
  return own != nullptr ? std::optional(own->tolerance(allowed)) : std::nullopt;
}

}  // namespace kernlaw::oracle::accuracy
