#include "oracle/intervals/screening.hpp"

#include "oracle/intervals/fast/simd/compare.hpp"

namespace kernlaw::oracle::intervals {
namespace {

/// Calls visit(part, intervals, those rounded to `element`, length, first position, stride) on each run of
/// cells.
template <class Visit>
void for_each_interval(FastTier& tier, std::size_t definition, const Shape& shape, Element element,
                       Visit visit) {
  Box whole;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) whole[axis].count = shape[axis];
  const Indices own = first_indices(shape.size());
  const IndexStrides strides = strides_over(whole, own);
  tier.for_each_tile_of(definition, [&](Index part, const Box& tile, IntervalArray& values) {
    IntervalArray stored(own, values.cells);
    if (is_quantised(element)) {
      op_loops().quantise(tier.errors(), element, values.ends, values.cells, stored.ends);
    } else {
      op_loops().round_ends(float_format(element), values.ends, values.cells, stored.ends);
    }
    Index first = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) first += tile[axis].first * strides[axis];
    for_each_run(tile, own, strides, {}, [&](const BoxRun& run) {
      visit(part, values.ends.from(run.cell), stored.ends.from(run.cell), run.length, first + run.offset[0],
            run.stride[0]);
    });
  });
}

class Screener {
 public:
  Screener(const Tensor& answer, Element element, Freedoms allowed, const ScreeningOptions& options)
      : answer_(answer),
        allowed_(allowed),
        type_(float_format(element)),
        options_(options),
        found_{CellSet(answer.cells.size())} {}

  void take(Ends exact, Ends stored, Index length, Index first, Index stride) {
    if (const Index offset = options_.sampled - first;
        offset == 0 || (offset < length * stride && offset % stride == 0)) {
      const Index i = offset == 0 ? 0 : offset / stride;
      found_.sample = {.position = options_.sampled, .low = exact.low[i], .high = exact.high[i]};
      has_sample_ = true;
    }
    for (Index done = 0; done < length; done += most_compared_cells)
      take_some(exact.from(done), stored.from(done), std::min(length - done, most_compared_cells),
                first + done * stride, stride);
  }

  /// Whether the cells that may be NaN need a second pass, to find which numbers they may be instead.
  bool needs_numbers() const {
    const bool may_be_certain = options_.recorded == nullptr || !options_.recorded->has_finite_inputs;
    return has_number_for_nan_ ||
           (options_.counted == CertainNan::sharp && may_be_certain && !may_be_nan_.empty());
  }

  void take_numbers(Ends /*exact*/, Ends stored, Index length, Index first, Index stride) {
    for (Index i = 0; i < length && !may_be_nan_.empty(); ++i) {
      const Index position = first + i * stride;
      if (!may_be_nan_[position] || (!unjudged_.empty() && unjudged_[position])) continue;
      const Word word = answer_.cells[position];
      const double answer = float_of(word);
      double low = stored.low[i];
      double high = stored.high[i];
      if (options_.recorded != nullptr) {
        const Word own = options_.recorded->own.cells[position];
        if (is_finite(own) || own == word) {
          low = std::fmin(low, float_of(own));
          high = std::fmax(high, float_of(own));
        }
      }
      if (!found_.suspects[position] &&
          (word == poison_word || !(is_nan(word) || (low <= answer && answer <= high))))
        add_suspect(position, answer, low, high);
      if (options_.counted != CertainNan::sharp || !std::isnan(stored.low[i])) continue;
      may_be_nan_[position] = false;
      --found_.accuracy.not_judged;
      ++found_.accuracy.sharp;
    }
  }

  /// Takes in what another has found in other cells.
  void add(const Screener& other) {
    const auto append = [](auto& to, const auto& from) { to.insert(to.end(), from.begin(), from.end()); };
    found_.suspects |= other.found_.suspects;
    found_.accuracy += other.found_.accuracy;
    if (other.has_sample_) found_.sample = other.found_.sample;
    append(found_.worst, other.found_.worst);
    append(wide_, other.wide_);
    append(stray_truths_, other.stray_truths_);
    keep_the_furthest_truths();
    if (!other.may_be_nan_.empty()) {
      may_be_nan_.resize(answer_.cells.size());
      may_be_nan_ |= other.may_be_nan_;
    }
    squares_ += other.squares_;
    finite_ += other.finite_;
  }

  Screening finish() {
    const double root_mean_square = finite_ == 0 ? 0 : std::sqrt(squares_ / static_cast<double>(finite_));
    for (const auto& [position, width] : wide_) {
      if (8 * double{width} > root_mean_square) found_.not_sharp.push_back(position);
    }
    found_.accuracy.blunt = found_.not_sharp.size();
    found_.accuracy.sharp += wide_.size() - found_.not_sharp.size();
    for (std::uint32_t position = 0; position < may_be_nan_.size(); ++position) {
      if (may_be_nan_[position]) found_.not_sharp.push_back(position);
    }
    keep_the_worst();
    for (const auto& [distance, position] : stray_truths_) found_.stray_truths.push_back(position);
    return std::move(found_);
  }

 private:
  using Lanes = std::array<double, most_compared_cells + lane_padding>;

  void note_truth(Index position, double low, double high) {
    const double distance = options_.recorded->truth_outside_by(position, low, high);
    if (distance == 0) return;
    const double width = std::isfinite(high - low) ? high - low : 0;
    stray_truths_.emplace_back(distance / (width + ulp * std::min(std::abs(low), ceiling) + DBL_MIN),
                               position);
    keep_the_furthest_truths();
  }

  void keep_the_furthest_truths() {
    std::ranges::sort(stray_truths_, std::greater());
    if (stray_truths_.size() > most_stray_truths) stray_truths_.resize(most_stray_truths);
  }

  /// Makes one cell's ends what its reference permits. Returns whether its answer is settled without them.
  bool apply_recording(Index position, Ends exact, Ends stored) {
    const RecordedCells& recorded = *options_.recorded;
    const Word word = answer_.cells[position];
    const Demand demand = recorded.demand(position, allowed_);
    const bool is_unjudged =
        demand == Demand::nothing || (demand == Demand::interval_with_nan && !std::isnan(*exact.low));
    if (is_unjudged) {
      *exact.low = *exact.high = *stored.low = *stored.high = NAN;
      unjudged_.resize(answer_.cells.size());
      unjudged_[position] = true;
    } else if (!std::isnan(*exact.low)) {
      note_truth(position, *exact.low, *exact.high);
      const double own = float_of(recorded.own.cells[position]);
      if (std::isfinite(own) && own < *stored.low) *exact.low = *stored.low = own;
      if (std::isfinite(own) && own > *stored.high) *exact.high = *stored.high = own;
    }
    if (word != poison_word && (demand != Demand::finite_and_interval || is_finite(word)))
      return is_unjudged || recorded.is_own(position, word);
    add_suspect(position, NAN, *stored.low, *stored.high);
    return true;
  }

  /// The same for a run, which then has copies of its ends. Returns a bit for each cell that is settled.
  std::uint64_t apply_recording(Ends& exact, Ends& stored, Index length, Index first, Index stride) {
    std::uint64_t settled = 0;
    for (Index i = 0; i < length; ++i) {
      const Index position = first + i * stride;
      const double own = float_of(options_.recorded->own.cells[position]);
      const double truth = float_of(options_.recorded->truth.cells[position]);
      if (std::isfinite(answers_[i] + truth) && stored.low[i] <= own && own <= stored.high[i] &&
          exact.low[i] <= truth && truth <= exact.high[i])
        continue;
      if (exact.low != copies_[0].data()) {
        Lanes* copy = copies_.data();
        for (double** ends : {&exact.low, &exact.high, &stored.low, &stored.high}) {
          std::copy_n(*ends, length, copy->data());
          *ends = copy++->data();
        }
      }
      if (apply_recording(position, exact.from(i), stored.from(i))) settled |= std::uint64_t{1} << i;
    }
    return settled;
  }

  void take_some(Ends exact, Ends stored, Index length, Index first, Index stride) {
    if (stride == 1) {
      op_loops().widen(reinterpret_cast<const float*>(&answer_.cells[first]), length, answers_.data());
    } else {
      for (Index i = 0; i < length; ++i) answers_[i] = float_of(answer_.cells[first + i * stride]);
    }
    const std::uint64_t settled =
        options_.recorded != nullptr ? apply_recording(exact, stored, length, first, stride) : 0;
    ComparedCells cells = compare_cells(exact, stored, answers_.data(), length, type_, least_kept_);
    cells.outside &= ~settled;
    cells.far_outside &= ~settled;
    const auto for_each_in = [&](std::uint64_t bits, const auto& visit) {
      for (; bits != 0; bits &= bits - 1)
        visit(std::countr_zero(bits), first + std::countr_zero(bits) * stride);
    };
    if (cells.outside == UINT64_MAX && stride == 1 && !options_.is_excused) {
      found_.suspects.set(first, length, true);
    } else {
      for_each_in(cells.outside,
                  [&](Index, Index position) { found_.suspects[position] = !is_excused(position); });
    }
    for_each_in(cells.far_outside, [&](Index i, Index position) {
      add_suspect(position, answers_[i], stored.low[i], stored.high[i]);
    });
    for_each_in(cells.wide, [&](Index i, Index position) {
      wide_.emplace_back(position, static_cast<float>(stored.high[i] - stored.low[i]));
    });
    for_each_in(cells.may_be_nan, [&](Index i, Index position) {
      may_be_nan_.resize(answer_.cells.size());
      may_be_nan_[position] = true;
      const Word word = answer_.cells[position];
      if ((settled >> i & 1U) == 0 && (!is_nan(word) || word == poison_word)) has_number_for_nan_ = true;
    });
    found_.accuracy += cells.accuracy;
    found_.accuracy.not_judged += std::popcount(cells.may_be_nan);
    found_.accuracy.sharp += length - std::popcount(cells.may_be_nan | cells.wide);
    squares_ += cells.squares;
    finite_ += cells.finite;
  }

  bool is_excused(Index position) const { return options_.is_excused && options_.is_excused(position); }

  void add_suspect(Index position, double answer, double low, double high) {
    if (is_excused(position)) return;
    found_.suspects.set(position);
    const double passed = answer < low ? low : high;
    const double permitted =
        std::max(std::isfinite(high - low) ? (high - low) / 2 : std::abs(passed), half_ulp_at(passed, type_));
    const double times = 1 + std::abs(answer - passed) / permitted;
    const float ranked = std::isnan(times) ? HUGE_VALF : static_cast<float>(times);
    if (ranked <= least_kept_) return;
    found_.worst.push_back({position, ranked, static_cast<float>(permitted)});
    if (found_.worst.size() == 4 * most_ranked) keep_the_worst();
  }

  void keep_the_worst() {
    std::ranges::sort(found_.worst, {},
                      [](const Suspect& cell) { return std::pair(-cell.times_permitted, cell.position); });
    if (found_.worst.size() < most_ranked) return;
    found_.worst.resize(most_ranked);
    least_kept_ = found_.worst.back().times_permitted;
  }

  static constexpr std::size_t most_ranked = 64;
  static constexpr std::size_t most_stray_truths = 4;

  const Tensor& answer_;
  const Freedoms allowed_;
  const FloatFormat type_;
  const ScreeningOptions& options_;
  Screening found_;
  /// A suspect joins `worst` only if it is off by more than this many times the permitted error.
  float least_kept_ = 0;
  alignas(64) Lanes answers_{};
  std::array<Lanes, 4> copies_{};
  /// Each with how far it is outside, beside its interval's width. The furthest is first.
  std::vector<std::pair<double, Index>> stray_truths_;
  /// The cells of which a reference demands nothing. The set has size 0 until there is one.
  CellSet unjudged_;
  /// The position and width of each interval that is wider than an eighth of its midpoint's magnitude.
  std::vector<std::pair<std::uint32_t, float>> wide_;
  /// The cells whose interval is NaN. The set has size 0 until there is one.
  CellSet may_be_nan_;
  bool has_number_for_nan_ = false;
  bool has_sample_ = false;
  double squares_ = 0;
  Index finite_ = 0;
};

}  // namespace

double half_ulp_at(double value, const FloatFormat& type) {
  const auto binade =
      std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & std::bit_cast<std::uint64_t>(HUGE_VAL));
  return std::clamp(binade, type.least_normal, type.largest) * type.ulp_at_one() / 2;
}

Screening screen(FastTier& tier, std::size_t definition, const Tensor& answer, Element element,
                 const ScreeningOptions& options) {
  std::deque<Screener> parts;
  const auto pass = [&](FastTier& by, auto take) {
    while (parts.size() < by.parts_of(definition))
      parts.emplace_back(answer, element, tier.errors().allowed, options);
    for_each_interval(by, definition, answer.shape, element,
                      [&](Index part, auto... run) { (parts[part].*take)(run...); });
  };
  pass(tier, &Screener::take);
  // Both passes have the same parts, so each screener meets its own cells again.
  if (std::ranges::any_of(parts, &Screener::needs_numbers) && !tier.errors().is_outer())
    pass(tier.preferring_numbers(), &Screener::take_numbers);
  Screener& screener = parts.front();
  for (; parts.size() > 1; parts.pop_back()) screener.add(parts.back());
  Screening found = screener.finish();
  found.sample.definition = definition;
  return found;
}

std::vector<Word> upper_ends_of(FastTier& tier, std::size_t definition, const Shape& shape, Element element) {
  std::vector<Word> cells(cell_count(shape));
  for_each_interval(tier, definition, shape, element,
                    [&](Index, Ends, Ends stored, Index length, Index first, Index stride) {
                      for (Index i = 0; i < length; ++i)
                        cells[first + i * stride] =
                            stored_word(word_of(static_cast<float>(stored.high[i])), element);
                    });
  return cells;
}

std::array<Tensor, 2> ends_of(FastTier& tier, std::size_t definition, const Shape& shape, Element element) {
  const Tensor empty{shape, std::vector<Word>(cell_count(shape))};
  std::array ends{empty, empty};
  const auto outward = [](double end, float limit) {
    const auto nearest = std::isnan(end) ? limit : static_cast<float>(end);
    return word_of((limit < 0 ? nearest > end : nearest < end) ? std::nextafter(nearest, limit) : nearest);
  };
  for_each_interval(tier, definition, shape, element,
                    [&](Index, Ends exact, Ends stored, Index length, Index first, Index stride) {
                      if (element != Element::float32) exact = stored;
                      for (Index i = 0; i < length; ++i) {
                        ends[0].cells[first + i * stride] = outward(exact.low[i], -HUGE_VALF);
                        ends[1].cells[first + i * stride] = outward(exact.high[i], HUGE_VALF);
                      }
                    });
  return ends;
}

}  // namespace kernlaw::oracle::intervals
