#include "oracle/pair_output.hpp"

#include <fmt/format.h>

namespace kernlaw::oracle {
namespace {

Shape without_last_axis(Shape shape) {
  shape.erase(shape.size() - 1);
  return shape;
}

class PairOutput final : public Output {
 public:
  explicit PairOutput(std::unique_ptr<Output> halves)
      : Output(without_last_axis(halves->shape)), halves_(std::move(halves)) {
    halves_->element = paired_dtype;
  }

  Index terms_per_cell() const override { return 2 * halves_->terms_per_cell(); }

  Tensor reference() const override {
    const Tensor values = halves().reference();
    Tensor pairs{shape, std::vector<Word>(cell_count(shape)), {}, element};
    for (Index i = 0; i < pairs.cells.size(); ++i)
      pairs.cells[i] = pair_of(values.cells[2 * i], values.cells[2 * i + 1]);
    return pairs;
  }

  Word reference_at(Index position) const override {
    return pair_of(halves().reference_at(2 * position), halves().reference_at(2 * position + 1));
  }

  bool accepts(Index position, Word answer, Freedoms allowed) const override {
    const auto [first, second] = halves_of_pair(answer);
    return halves().accepts(2 * position, first, allowed) &&
           halves().accepts(2 * position + 1, second, allowed);
  }

  WrongCells wrong_cells(const Tensor& answer, Freedoms allowed, Search search) const override {
    WrongCells wrong = halves().wrong_cells(unpacked(answer), allowed, search);
    for (Index& position : wrong.positions) position /= 2;
    wrong.positions.erase(std::unique(wrong.positions.begin(), wrong.positions.end()), wrong.positions.end());
    wrong.unusual.position /= 2;
    if (wrong.worst) wrong.worst->position /= 2;
    return wrong;
  }

  bool is_blunt_at(const std::vector<Index>& positions, const Tensor& answer, double scale,
                   Freedoms allowed) const override {
    std::vector<Index> both;
    for (const Index position : positions) both.insert(both.end(), {2 * position, 2 * position + 1});
    return halves().is_blunt_at(both, unpacked(answer), scale, allowed);
  }

  std::string describe_permitted(Index position, Freedoms allowed) const override {
    const std::string first = halves().describe_permitted(2 * position, allowed);
    const std::string second = halves().describe_permitted(2 * position + 1, allowed);
    return first.empty() || second.empty()
               ? ""
               : fmt::format("in the low half {}, and in the high half {}", first, second);
  }

  std::vector<WordRange> accepted_ranges(Index position, Word /*seen*/, Freedoms allowed) const override {
    std::array<std::vector<Word>, 2> values;
    for (const Index half : {0, 1}) {
      for (Word code = 0; code < 16; ++code) {
        const Word value = word_from_bits(code, paired_dtype);
        if (halves().accepts(2 * position + half, value, allowed)) values[half].push_back(value);
      }
    }
    std::vector<WordRange> ranges;
    for (const Word first : values[0]) {
      for (const Word second : values[1]) ranges.emplace_back(pair_of(first, second), pair_of(first, second));
    }
    return ranges;
  }

  Freedoms relevant_freedoms() const override { return halves_->relevant_freedoms(); }
  bool is_copy() const override { return false; }
  void confirm() const override { halves().confirm(); }

 private:
  const Output& halves() const {
    halves_->is_given = is_given;
    return *halves_;
  }

  Tensor unpacked(const Tensor& pairs) const {
    Tensor values{halves_->shape, {}, {}, paired_dtype};
    values.cells.reserve(2 * pairs.cells.size());
    for (const Word pair : pairs.cells)
      std::ranges::copy(halves_of_pair(pair), std::back_inserter(values.cells));
    return values;
  }

  const std::unique_ptr<Output> halves_;
};

}  // namespace

std::unique_ptr<Output> in_pairs(std::unique_ptr<Output> halves) {
  return std::make_unique<PairOutput>(std::move(halves));
}

}  // namespace kernlaw::oracle
