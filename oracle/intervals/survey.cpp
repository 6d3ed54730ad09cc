#include "oracle/intervals/survey.hpp"

namespace kernlaw::oracle::enclosure {
namespace {

/// Calls visit(intervals, their ends in the type, how many, the first one's row-major position, the step).
template <class Visit>
void for_each_interval(FastTier& tier, std::size_t definition, const Shape& shape, Element element,
                       Visit visit) {
  Box whole;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) whole[axis].count = shape[axis];
  const Indices own = first_indices(shape.size());
  const Steps steps = steps_over(whole, own);
  tier.for_each_tile_of(definition, [&](const Box& tile, Block& values) {
    Block stored(own, values.cells);
    step_loops().round_ends(narrowing_to(element), values.ends, values.cells, stored.ends);
    Index first = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) first += tile[axis].first * steps[axis];
    for_each_run(tile, own, steps, {}, [&](const Run& run) {
      visit(values.ends.from(run.cell), stored.ends.from(run.cell), run.length, first + run.offset[0],
            run.step[0]);
    });
  });
}

class Surveyor {
 public:
  Surveyor(const Tensor& answer, Element element) : answer_(answer), type_(narrowing_to(element)) {}

  void take(Ends exact, Ends stored, Index length, Index first, Index step) {
    // Kept apart from the members, which the compiler would store at every cell.
    Accuracy accuracy;
    double squares = 0;
    Index finite = 0;
    for (Index i = 0; i < length; ++i) {
      const Word word = answer_.cells[first + i * step];
      const double answer = float_of(word);
      const double low = stored.low[i];
      const double high = stored.high[i];
      const double middle = (exact.low[i] + exact.high[i]) / 2;
      const double radius = (exact.high[i] - exact.low[i]) / 2;
      const bool is_inside = low <= answer && answer <= high;
      const auto position = static_cast<std::uint32_t>(first + i * step);
      if (!is_inside && !std::isnan(low)) add_open(position, answer, low, high);
      if (std::isfinite(high - low)) {
        // The least that the cell can be, so that one blunt cell does not make the rest look sharp.
        const double least = std::max(std::abs(middle) - radius, 0.0);
        squares += least * least;
        ++finite;
      }
      if (std::isnan(low)) {
        if (may_be_nan_.empty()) may_be_nan_.resize(answer_.cells.size());
        may_be_nan_[position] = true;
        ++accuracy.not_judged;
        has_number_for_nan_ = has_number_for_nan_ || !is_nan(word) || word == poison_word;
      } else if (low != high && !(8 * (high - low) <= std::abs(middle) && std::isfinite(radius))) {
        wide_.emplace_back(position, static_cast<float>(high - low));
      } else {
        ++accuracy.sharp;
        if (!is_inside || !(radius > 0 && 16 * radius <= std::abs(middle) && std::isfinite(answer + radius)))
          continue;
        // The least error that, with the last rounding, explains the answer.
        const double error = std::abs(answer - middle) - half_step_at(answer, type_);
        const auto used =
            static_cast<std::int64_t>(std::clamp(error / radius, 0.0, 1.0) * Accuracy::whole_share);
        ++accuracy.measured;
        accuracy.total_used += used;
        accuracy.most_used = std::max<Index>(accuracy.most_used, used);
      }
    }
    survey_.accuracy += accuracy;
    squares_ += squares;
    finite_ += finite;
  }

  /// Whether the cells that may be NaN need a second pass, to tell which numbers they may be instead.
  bool needs_numbers(CertainNan counted) const {
    return has_number_for_nan_ || (counted == CertainNan::sharp && !may_be_nan_.empty());
  }

  void take_numbers(CertainNan counted, Ends /*exact*/, Ends stored, Index length, Index first, Index step) {
    for (Index i = 0; i < length; ++i) {
      const Index position = first + i * step;
      if (!may_be_nan_[position]) continue;
      const Word word = answer_.cells[position];
      const double answer = float_of(word);
      const bool is_inside = stored.low[i] <= answer && answer <= stored.high[i];
      if (word == poison_word || !(is_nan(word) || is_inside))
        add_open(position, answer, stored.low[i], stored.high[i]);
      if (counted != CertainNan::sharp || !std::isnan(stored.low[i])) continue;
      may_be_nan_[position] = false;
      --survey_.accuracy.not_judged;
      ++survey_.accuracy.sharp;
    }
  }

  Survey finish() {
    const double root_mean_square = finite_ == 0 ? 0 : std::sqrt(squares_ / static_cast<double>(finite_));
    for (const auto& [position, width] : wide_) {
      if (8 * double{width} > root_mean_square) survey_.untold.push_back(position);
    }
    survey_.accuracy.blunt = survey_.untold.size();
    survey_.accuracy.sharp += wide_.size() - survey_.untold.size();
    for (std::uint32_t position = 0; position < may_be_nan_.size(); ++position) {
      if (may_be_nan_[position]) survey_.untold.push_back(position);
    }
    return std::move(survey_);
  }

 private:
  void add_open(Index position, double answer, double low, double high) {
    const double passed = answer < low ? low : high;
    const double permitted = std::max(std::isfinite(high - low) ? (high - low) / 2 : std::abs(passed),
                                      half_step_at(passed, type_));
    const double times = 1 + std::abs(answer - passed) / permitted;
    survey_.open.push_back(
        {position, std::isnan(times) ? HUGE_VALF : static_cast<float>(times), static_cast<float>(permitted)});
  }

  const Tensor& answer_;
  const Narrowing type_;
  Survey survey_;
  /// The positions and widths of the cells that are wider than an eighth of themselves.
  std::vector<std::pair<std::uint32_t, float>> wide_;
  /// By position. Empty if no cell may be.
  std::vector<bool> may_be_nan_;
  bool has_number_for_nan_ = false;
  double squares_ = 0;
  Index finite_ = 0;
};

}  // namespace

double half_step_at(double value, const Narrowing& type) {
  const auto binade =
      std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & std::bit_cast<std::uint64_t>(HUGE_VAL));
  return std::clamp(binade, type.least_normal, type.largest) * type.step_at_one() / 2;
}

Survey survey_of(FastTier& tier, std::size_t definition, const Tensor& answer, Element element,
                 CertainNan counted) {
  Surveyor surveyor(answer, element);
  for_each_interval(tier, definition, answer.shape, element, std::bind_front(&Surveyor::take, &surveyor));
  if (surveyor.needs_numbers(counted)) {
    FastTier numbers = tier.preferring_numbers();
    for_each_interval(numbers, definition, answer.shape, element,
                      std::bind_front(&Surveyor::take_numbers, &surveyor, counted));
  }
  return surveyor.finish();
}

std::vector<Word> upper_ends_of(FastTier& tier, std::size_t definition, const Shape& shape, Element element) {
  std::vector<Word> cells(cell_count(shape));
  for_each_interval(
      tier, definition, shape, element, [&](Ends, Ends stored, Index length, Index first, Index step) {
        for (Index i = 0; i < length; ++i)
          cells[first + i * step] =
              std::isnan(stored.high[i]) ? quiet_nan : word_of(static_cast<float>(stored.high[i]));
      });
  return cells;
}

}  // namespace kernlaw::oracle::enclosure
