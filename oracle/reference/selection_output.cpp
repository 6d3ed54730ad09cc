#include "oracle/reference/selection_output.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace kernlaw::oracle {
namespace {

/// The cell of some rank lies between the lower end of that rank and the upper end of that rank.
struct RankedRow {
  std::span<const float> low;
  std::span<const float> high;
  /// The largest ends, in falling order: one more than are chosen, with -inf for any that the row lacks.
  std::vector<float> floors;
  std::vector<float> ceilings;

  RankedRow(const Selection& selection, Index row) {
    const Index n = selection.low.shape[1];
    const auto ranked = [&](const Tensor& ends, std::span<const float>& own) {
      own = {reinterpret_cast<const float*>(ends.cells.data()) + row * n, n};
      std::vector<float> largest(selection.count + 1, -HUGE_VALF);
      std::ranges::partial_sort_copy(own, largest, std::greater());
      return largest;
    };
    floors = ranked(selection.low, low);
    ceilings = ranked(selection.high, high);
  }
};

class SelectionOutput final : public Output {
 public:
  SelectionOutput(std::shared_ptr<const Recording> recording, const Selection& selection)
      : Output(recording->own[selection.output].shape),
        recording_(std::move(recording)),
        selection_(selection) {
    element = own().element;
  }

  Index terms_per_cell() const override { return selection_.low.shape[1]; }
  Tensor reference() const override { return own(); }
  Word reference_at(Index position) const override { return own().cells[position]; }

  bool accepts(Index position, Word answer, Freedoms /*allowed*/) const override {
    return could_have_rank(RankedRow(selection_, row_of(position)), position, answer);
  }

  WrongCells wrong_cells(const Tensor& answer, Freedoms /*allowed*/, Search /*search*/) const override {
    std::vector<std::vector<Index>> positions_in(selection_.low.shape[0]);
    for (Index position = 0; position < answer.cells.size(); ++position)
      positions_in[row_of(position)].push_back(position);
    WrongCells wrong;
    for (Index row = 0; row < positions_in.size(); ++row) {
      if (!positions_in[row].empty()) judge_row(RankedRow(selection_, row), positions_in[row], answer, wrong);
    }
    std::ranges::sort(wrong.positions);
    if (!wrong.positions.empty()) wrong.worst = {.position = wrong.positions[0], .times_permitted = HUGE_VAL};
    return wrong;
  }

  bool is_blunt_at(const std::vector<Index>& /*positions*/, const Tensor& /*answer*/, double /*scale*/,
                   Freedoms /*allowed*/) const override {
    return false;
  }

  std::string describe_permitted(Index position, Freedoms allowed) const override {
    constexpr std::size_t most_shown = 8;
    std::vector<std::string> indices;
    const std::vector<WordRange> ranges = accepted_ranges(position, 0, allowed);
    for (const auto& [first, last] : std::span(ranges).first(std::min(ranges.size(), most_shown)))
      indices.push_back(first == last ? decimal(first) : decimal(first) + " to " + decimal(last));
    if (ranges.size() > most_shown) indices.emplace_back("...");
    if (ranges.size() == 1 && ranges[0].first == ranges[0].second)
      return "only that index could have this rank";
    return fmt::format("the indices that could have this rank are {}{}", join(indices, ", "),
                       selection_.count == 1  ? ""
                       : selection_.is_sorted ? ", and none may come twice"
                                              : "; none may come twice, and no larger cell may be left out");
  }

  std::vector<WordRange> accepted_ranges(Index position, Word /*seen*/, Freedoms /*allowed*/) const override {
    const RankedRow row(selection_, row_of(position));
    std::vector<WordRange> ranges;
    for (std::int64_t index = 0; index < std::ssize(row.low); ++index) {
      const Word word = word_of_integer(index);
      if (!could_have_rank(row, position, word)) continue;
      if (ranges.empty() || ranges.back().second != word_of_integer(index - 1))
        ranges.emplace_back(word, word);
      ranges.back().second = word;
    }
    return ranges;
  }

  std::vector<Word> distinct_within() const override {
    std::vector<Word> rows(own().cells.size());
    for (Index position = 0; position < rows.size(); ++position) rows[position] = row_of(position);
    return rows;
  }

  /// The bounds were worked out under the freedoms of the run that recorded them.
  Freedoms relevant_freedoms() const override { return freedom::none; }
  bool is_copy() const override { return false; }
  void confirm() const override {}

 private:
  const Tensor& own() const { return recording_->own[selection_.output]; }
  Index place_of(Index position) const {
    return static_cast<Index>(float_of(selection_.places.cells[position]));
  }
  Index row_of(Index position) const { return place_of(position) / selection_.count; }

  /// The least and the largest value of the cell that an index at this position points at.
  std::pair<float, float> values_at(const RankedRow& row, Index position) const {
    const Index rank = place_of(position) % selection_.count;
    return selection_.is_sorted ? std::pair(row.floors[rank], row.ceilings[rank])
                                : std::pair(row.floors[selection_.count - 1], row.ceilings[0]);
  }

  bool could_have_rank(const RankedRow& row, Index position, Word answer) const {
    if (!(float_of(answer) >= 0 && float_of(answer) < static_cast<float>(row.low.size()))) return false;
    const auto index = static_cast<Index>(float_of(answer));
    const auto [floor, ceiling] = values_at(row, position);
    return row.high[index] >= floor && row.low[index] <= ceiling;
  }

  /// Whether the permitted error, and not just ties, lets many more cells be chosen than are.
  bool is_blunt(const RankedRow& row) const {
    const float floor = row.floors[selection_.count - 1];
    Index doubtful = 0;
    for (Index i = 0; i < row.low.size(); ++i) {
      const bool is_wide =
          !(8 * (row.high[i] - row.low[i]) <= std::abs(row.low[i])) && row.low[i] != row.high[i];
      doubtful += row.high[i] >= floor && is_wide ? 1 : 0;
    }
    return doubtful > std::max(selection_.count, row.low.size() / 2);
  }

  void judge_row(const RankedRow& row, const std::vector<Index>& positions, const Tensor& answer,
                 WrongCells& wrong) const {
    (is_blunt(row) ? wrong.accuracy.blunt : wrong.accuracy.sharp) += positions.size();
    // Some cells must be chosen, so only so many places are left for the others.
    const auto is_certain = [&](float low) { return low > row.ceilings[selection_.count]; };
    auto places_left =
        static_cast<std::int64_t>(selection_.count) - std::ranges::count_if(row.low, is_certain);
    // An output may hold one place of the selection several times.
    std::vector<std::optional<Index>> place_that_has(row.low.size());
    for (const Index position : positions) {
      if (!could_have_rank(row, position, answer.cells[position])) {
        wrong.positions.push_back(position);
        continue;
      }
      const auto index = static_cast<Index>(float_of(answer.cells[position]));
      if (place_that_has[index] == place_of(position)) continue;
      if (place_that_has[index] || (!is_certain(row.low[index]) && places_left-- <= 0))
        wrong.positions.push_back(position);
      place_that_has[index] = place_of(position);
    }
  }

  const std::shared_ptr<const Recording> recording_;
  const Selection& selection_;
};

}  // namespace

std::unique_ptr<Output> selection_output(std::shared_ptr<const Recording> recording,
                                         const Selection& selection) {
  return std::make_unique<SelectionOutput>(std::move(recording), selection);
}

}  // namespace kernlaw::oracle
