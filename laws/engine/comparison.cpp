#include "laws/engine/comparison.hpp"

#include <fmt/format.h>
#include <cmath>
#include <utility>

#include "core/text.hpp"
#include "core/word.hpp"
#include "laws/engine/failures/counterexample.hpp"
#include "laws/memory/frame.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw {
namespace {

std::string show_numbers(const std::vector<Natural>& numbers) {
  std::vector<std::string> parts;
  parts.reserve(numbers.size());
  for (const Natural& number : numbers) parts.push_back(number.get_str());
  return "[" + join(parts, ", ") + "]";
}

std::string describe_unusual_sums(const std::string& name, const Tensor& tensor,
                                  const oracle::UnusualCells& unusual) {
  std::string text =
      fmt::format("{}{} is {}, which is {:.3g} from the exact value: {:.3g} times the usual error of {:.3g}",
                  name, tensor.shape.empty() ? "" : show(coordinates(unusual.position, tensor.shape)),
                  show_word(tensor.cells[unusual.position], tensor.element), unusual.error,
                  unusual.error / unusual.usual_error, unusual.usual_error);
  if (tensor.cells.size() == 1) return text;
  return text + fmt::format("\n  beyond the usual error: {}{} of {} cells",
                            unusual.is_exact ? "" : "at most ", unusual.count, tensor.cells.size());
}

double root_mean_square(const Tensor& tensor) {
  double squares = 0;
  for (const Word cell : tensor.cells)
    squares += is_finite(cell) ? double{float_of(cell)} * float_of(cell) : 0;
  return std::sqrt(squares / static_cast<double>(tensor.cells.size()));
}

/// Whether an answer is nothing like the right value, among cells whose root mean square is `scale`.
bool is_gross(Word answer, Word right, Element element, double scale, double share) {
  // Among subnormals, a single rounding may be as large as the cell.
  const double underflow = 4.0 * float_of(dtype_of(element).least);
  const double error = std::abs(double{float_of(answer)} - float_of(right));
  return !std::isfinite(error) ||
         error > share * std::max<double>(std::abs(float_of(right)), scale) + underflow;
}

/// The rest of a message about a user's own answer: what is permitted, and which other cells are wrong.
std::string describe_wrong_cells(const Shape& shape, const oracle::WrongCells& wrong,
                                 const std::string& permitted) {
  std::string text = permitted.empty() ? "" : "\n  " + permitted;
  text += fmt::format("\n  wrong cells: {}{} of {}", wrong.is_exact ? "" : "at most ", wrong.positions.size(),
                      cell_count(shape));
  if (is_too_large_to_list(shape) && wrong.positions.size() > 1)
    text += "\n  where: " + where_wrong(shape, wrong.positions);
  return text;
}

Fit fit_of(const oracle::Output& output, const Tensor& actual, const std::vector<Index>& wrong,
           Freedoms wider) {
  if (wrong.empty()) return Fit::good;
  const Tensor right = output.reference();
  const double scale = root_mean_square(right);
  for (const Index position : wrong) {
    if (is_gross(actual.cells[position], right.cells[position], right.element, scale, 1.0 / 8))
      return Fit::gross;
  }
  const oracle::WrongCells usual = output.wrong_cells(actual, wider, oracle::Search::count);
  if (usual.unusual.count > 0) return Fit::blunt;
  // The search has counted a formula's sharp cells. If too few are blunt to matter, no second pass is needed.
  if (2 * (actual.cells.size() - usual.accuracy.sharp) <= wrong.size()) return Fit::good;
  return output.is_blunt_at(wrong, actual, scale, wider) ? Fit::blunt : Fit::good;
}

}  // namespace

std::optional<std::string> refusal_complaint(std::optional<Refusal> actual, std::optional<Refusal> expected,
                                             const oracle::Model& model, Freedoms allowed) {
  if (actual == expected || (expected && actual == Refusal::unnamed)) return std::nullopt;
  if (!actual) return fmt::format("the call was accepted, and should be refused with {}", name_of(*expected));
  const std::string with = *actual == Refusal::unnamed ? "" : fmt::format(" with {}", name_of(*actual));
  if (!expected) return fmt::format("the call was refused{}, and should be accepted", with);
  if (*expected == Refusal::unnamed) return std::nullopt;
  if ((allowed & freedom::check_order) != 0 && std::ranges::count(model.refusals, *actual) > 0)
    return std::nullopt;
  return fmt::format("the call was refused{}, and should be refused with {}", with, name_of(*expected));
}

std::string shape_complaint(std::string_view what, const Shape& actual, const Shape& expected) {
  return fmt::format("{} has shape {}, and should have {}", what, show(actual), show(expected));
}

std::string cell_complaint(std::string_view name, const Tensor& actual, Index position, Word expected) {
  const Word word = actual.cells[position];
  return fmt::format("{}{} {}, and should be {}", name,
                     actual.shape.empty() ? "" : show(coordinates(position, actual.shape)),
                     word == poison_word ? "was never written" : "is " + show_word(word, actual.element),
                     show_word(expected, actual.element));
}

/// An answer that conforms under some freedoms conforms under any larger set.
bool Comparison::is_known_to_conform(Freedoms allowed) const {
  return conforms_under_ && (*conforms_under_ & ~allowed) == 0;
}

std::optional<Failure> Comparison::wrong_reply(Freedoms allowed) const {
  std::optional<Refusal> due;
  if (model_.refused()) due = model_.refusals.front();
  if (const auto complaint = refusal_complaint(answer_.refusal, due, model_, allowed))
    return Failure{FailureKind::wrong_refusal, *complaint};
  for (std::size_t i = 0; i < std::min(model_.outputs.size(), answer_.tensors.size()); ++i) {
    const Element given = answer_.tensors[i].element;
    if (given == model_.outputs[i]->element) continue;
    return Failure{FailureKind::error, fmt::format("{} is {}, and should be {}", output_name(call_, i),
                                                   name_of(given), name_of(model_.outputs[i]->element))};
  }
  if (answer_.numbers == model_.numbers) return std::nullopt;
  return Failure{FailureKind::wrong_value,
                 fmt::format("the answer is {}, and should be {}", show_numbers(answer_.numbers),
                             show_numbers(model_.numbers))};
}

std::optional<Failure> Comparison::disagreement(Freedoms allowed) const {
  const std::optional<oracle::Disagreement> found =
      model_.disagreement ? model_.disagreement(answer_.tensors, allowed) : std::nullopt;
  if (!found) return std::nullopt;
  const oracle::ForkedCell& first = found->wrong.front();
  const Tensor& actual = answer_.tensors[first.output];
  Mismatch mismatch{.tensor = output_name(call_, first.output),
                    .expected = actual,
                    .actual = actual,
                    .permitted = std::string(oracle::fork_rule)};
  for (const oracle::ForkedCell& cell : found->wrong) {
    if (mismatch.wrong.empty() || mismatch.wrong.back() != cell.position)
      mismatch.wrong.push_back(cell.position);
    mismatch.expected.cells[cell.position] = cell.nearest_fit(found->way, answer_.tensors);
  }
  std::string message =
      cell_complaint(mismatch.tensor, actual, first.position, mismatch.expected.cells[first.position]);
  if (const std::optional<oracle::ForkedCell>& witness = found->witness) {
    const Tensor& other = answer_.tensors[witness->output];
    message += fmt::format(", since {}{} is {}", output_name(call_, witness->output),
                           other.shape.empty() ? "" : show(coordinates(witness->position, other.shape)),
                           show_word(other.cells[witness->position], other.element));
  } else {
    message +=
        fmt::format(" or {}", show_word(first.nearest_fit(1 - found->way, answer_.tensors), actual.element));
  }
  return Failure{.message = std::move(message), .mismatch = std::move(mismatch)};
}

std::vector<Failure> Comparison::failures(Freedoms allowed, bool is_given) {
  if (is_known_to_conform(allowed)) return {};
  if (std::optional<Failure> failure = wrong_reply(allowed)) return {std::move(*failure)};
  std::vector<Failure> found;
  const bool is_first_list = accuracy_.empty() && is_formula(*call_.operation);
  for (std::size_t i = 0; i < model_.outputs.size(); ++i) {
    const oracle::Output& output = *model_.outputs[i];
    const Tensor& actual = answer_.tensors.at(i);
    if (actual.shape != output.shape) {
      found.push_back(
          {FailureKind::wrong_shape, shape_complaint(output_name(call_, i), actual.shape, output.shape)});
      continue;
    }
    oracle::WrongCells wrong =
        output.wrong_cells(actual, allowed, is_given ? oracle::Search::count : oracle::Search::list);
    if (wrong.unusual.count > 0)
      unusual_sums_.push_back(describe_unusual_sums(output_name(call_, i), actual, wrong.unusual));
    if (is_first_list) {
      accuracy_.resize(model_.outputs.size());
      accuracy_[i] = wrong.accuracy;
    }
    if (wrong.positions.empty()) continue;
    const Index first = wrong.worst ? wrong.worst->position : wrong.positions.front();
    suspects_.emplace_back(i, first);
    const Word expected = output.reference_at(first);
    const std::string permitted = output.describe_permitted(first, allowed);
    Failure& failure =
        found.emplace_back(Failure{.message = cell_complaint(output_name(call_, i), actual, first, expected),
                                   .is_near_miss = wrong.worst && wrong.worst->is_near_miss});
    if (wrong.worst && std::isfinite(wrong.worst->times_permitted))
      failure.message +=
          fmt::format(": off by {:.3g} times the permitted error", wrong.worst->times_permitted);
    if (wrong.inaccuracy) {
      failure.message = fmt::format("{} is inaccurate: {}\nat its worst, {}", output_name(call_, i),
                                    wrong.inaccuracy->in_words, failure.message);
      failure.excess = wrong.inaccuracy->excess;
    }
    if (is_given && !wrong.inaccuracy) {
      // Nothing stores this failure, so it needs no copy of the tensors and no other right cell.
      failure.message += describe_wrong_cells(actual.shape, wrong, permitted);
    } else if (!is_given) {
      failure.mismatch = {output_name(call_, i), output.reference(), actual, wrong.positions, permitted};
      failure.mismatch->expected.cells[first] = expected;
      if (wrong.worst) failure.mismatch->worst = first;
    }
    if (!fails_under_) listed_[{i, allowed}] = std::move(wrong.positions);
    fails_under_ = allowed;
  }
  std::ranges::stable_sort(found, {}, &Failure::is_near_miss);
  if (!found.empty()) return found;
  if (std::optional<Failure> failure = disagreement(allowed)) {
    if (is_given) failure->message += "\n  " + std::exchange(failure->mismatch, std::nullopt)->permitted;
    return {std::move(*failure)};
  }
  conforms_under_ = allowed;
  return {};
}

Fit Comparison::fit(Freedoms allowed, Freedoms wider) const {
  Fit worst = Fit::good;
  if (is_known_to_conform(allowed) || wrong_reply(wider)) return worst;
  for (std::size_t i = 0; i < model_.outputs.size() && worst != Fit::gross; ++i) {
    const oracle::Output& output = *model_.outputs[i];
    const Tensor& actual = answer_.tensors.at(i);
    const auto listed = listed_.find({i, allowed});
    worst = std::max(worst, fit_of(output, actual,
                                   listed != listed_.end()
                                       ? listed->second
                                       : output.wrong_cells(actual, allowed, oracle::Search::list).positions,
                                   wider));
  }
  return worst;
}

bool Comparison::is_beyond_explaining(Freedoms allowed, Freedoms widest) const {
  if (listed_.empty()) return false;
  const auto& [key, wrong] = *listed_.begin();
  const oracle::Output& output = *model_.outputs[key.first];
  const Tensor& actual = answer_.tensors[key.first];
  // The answer's scale stands in for that of the right cells, so the test is twice as strict as `fit`.
  constexpr Index most_sampled = 1024;
  Tensor sample;
  Index largest = wrong[0];
  for (Index i = 0; i < most_sampled; ++i) {
    sample.cells.push_back(actual.cells[i * actual.cells.size() / most_sampled]);
    const Index position = wrong[i * wrong.size() / most_sampled];
    if (magnitude(actual.cells[position]) > magnitude(actual.cells[largest])) largest = position;
  }
  const double scale = root_mean_square(sample);
  return std::ranges::any_of(std::array{suspects_.front().second, largest}, [&](Index position) {
    const Word word = actual.cells[position];
    if (!is_gross(word, output.reference_at(position), actual.element, scale, 1.0 / 4) ||
        !output.is_plainly_wrong(position, word, allowed | (widest & ~fault_hiding_freedoms)))
      return false;
    // A cell that only an overflow of float16 permits gets a hint of its own.
    return (output.relevant_freedoms() & freedom::half_overflow) == 0 ||
           output.is_plainly_wrong(position, word, widest) ||
           !output.is_plainly_wrong(position, word, widest & ~freedom::half_overflow);
  });
}

bool Comparison::has_wrong_cell(std::size_t output, Freedoms allowed) {
  const Tensor& actual = answer_.tensors[output];
  const oracle::Output& judge = *model_.outputs[output];
  for (const auto& [owner, position] : suspects_) {
    if (owner == output && judge.is_plainly_wrong(position, actual.cells[position], allowed)) return true;
  }
  const bool is_diagnosis = fails_under_ && (*fails_under_ & ~allowed) == 0;
  const oracle::WrongCells wrong = judge.wrong_cells(
      actual, allowed, is_diagnosis ? oracle::Search::first_or_undecided : oracle::Search::first);
  if (wrong.positions.empty()) return false;
  if (wrong.is_exact) suspects_.emplace_back(output, wrong.positions.front());
  if (!fails_under_) fails_under_ = allowed;
  return true;
}

std::optional<FailureKind> Comparison::first_kind(Freedoms allowed) {
  if (is_known_to_conform(allowed)) return std::nullopt;
  if (const std::optional<Failure> failure = wrong_reply(allowed)) return failure->kind;
  for (std::size_t i = 0; i < model_.outputs.size(); ++i) {
    if (answer_.tensors.at(i).shape != model_.outputs[i]->shape) return FailureKind::wrong_shape;
    if (has_wrong_cell(i, allowed)) return FailureKind::wrong_value;
  }
  if (disagreement(allowed)) return FailureKind::wrong_value;
  conforms_under_ = allowed;
  return std::nullopt;
}

}  // namespace kernlaw
