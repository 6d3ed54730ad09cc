#include "oracle/forks.hpp"

#include "core/dtype.hpp"

namespace kernlaw::oracle {
namespace {

float value_in(const ForkedCell& cell, const std::vector<Tensor>& answers) {
  const Word word = answers[cell.output].cells[cell.position];
  return float_of(cell.half ? halves_of_pair(word)[*cell.half] : word);
}

std::optional<Disagreement> disagreement_at(const Fork& fork, const std::vector<Tensor>& answers) {
  const ForkedCell* witness = nullptr;
  for (const ForkedCell& cell : fork) {
    const std::array fits{cell.fits(0, answers), cell.fits(1, answers)};
    if (!fits[0] && !fits[1]) return Disagreement{.wrong = {cell}};
    if (fits[0] != fits[1] &&
        (witness == nullptr || answers[cell.output].cells.size() < answers[witness->output].cells.size()))
      witness = &cell;
  }
  if (witness == nullptr) return std::nullopt;
  Disagreement found{.way = witness->fits(0, answers) ? 0U : 1U, .witness = *witness};
  for (const ForkedCell& cell : fork) {
    const bool is_listed =
        found.wrong.empty() ? cell.output != witness->output : cell.output == found.wrong[0].output;
    if (is_listed && !cell.fits(found.way, answers)) found.wrong.push_back(cell);
  }
  std::ranges::sort(found.wrong, {}, &ForkedCell::position);
  return found.wrong.empty() ? std::nullopt : std::optional(std::move(found));
}

}  // namespace

bool ForkedCell::Range::holds(float value) const {
  return (low <= value && value <= high) || (low == -HUGE_VALF && high == HUGE_VALF);
}

bool ForkedCell::fits(std::size_t way, const std::vector<Tensor>& answers) const {
  return ranges[way].holds(value_in(*this, answers));
}

Word ForkedCell::nearest_fit(std::size_t way, const std::vector<Tensor>& answers) const {
  const Word nearest =
      word_of(std::fmin(std::fmax(value_in(*this, answers), ranges[way].low), ranges[way].high));
  if (!half) return cut_to(nearest, answers[output].element);
  std::array<Word, 2> halves = halves_of_pair(answers[output].cells[position]);
  halves[*half] = nearest;
  return pair_of(halves[0], halves[1]);
}

std::optional<Disagreement> find_disagreement(std::span<const Fork> forks,
                                              const std::vector<Tensor>& answers) {
  for (const Fork& fork : forks) {
    if (std::optional<Disagreement> found = disagreement_at(fork, answers)) return found;
  }
  return std::nullopt;
}

}  // namespace kernlaw::oracle
