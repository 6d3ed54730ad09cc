#include "laws/engine/comparison.hpp"

#include <fmt/format.h>
#include <cmath>

#include "core/text.hpp"
#include "core/word.hpp"
#include "laws/memory/frame.hpp"

namespace kernlaw {
namespace {

std::string show_numbers(const std::vector<Natural>& numbers) {
  std::vector<std::string> parts;
  parts.reserve(numbers.size());
  for (const Natural& number : numbers) parts.push_back(number.get_str());
  return "[" + join(parts, ", ") + "]";
}

std::string doubt_about(const std::string& name, const Tensor& tensor, const oracle::UnusualCells& unusual) {
  std::string text =
      fmt::format("{}{} is {}, which is {:.3g} from the exact value: {:.3g} times the usual error of {:.3g}",
                  name, tensor.shape.empty() ? "" : show(coordinates(unusual.position, tensor.shape)),
                  show_word(tensor.cells[unusual.position], tensor.element), unusual.error,
                  unusual.error / unusual.usual_error, unusual.usual_error);
  if (tensor.cells.size() == 1) return text;
  return text + fmt::format("\n  beyond the usual error: {} of {} cells", unusual.count, tensor.cells.size());
}

double root_mean_square(const Tensor& tensor) {
  double squares = 0;
  for (const Word cell : tensor.cells) squares += is_finite(cell) ? std::pow(float_of(cell), 2) : 0;
  return std::sqrt(squares / static_cast<double>(tensor.cells.size()));
}

Fit fit_of(const oracle::Output& output, const Tensor& actual, const std::vector<Index>& wrong,
           Freedoms wider) {
  if (wrong.empty()) return Fit::good;
  const Tensor right = output.reference();
  const double scale = root_mean_square(right);
  // Among subnormals, a single rounding may be as large as the cell.
  const double underflow = 4.0 * float_of(dtype_of(right.element).least);
  for (const Index position : wrong) {
    const double value = float_of(right.cells[position]);
    const double error = std::abs(float_of(actual.cells[position]) - value);
    if (!std::isfinite(error) || error > std::max(std::abs(value), scale) / 8 + underflow) return Fit::gross;
  }
  const oracle::WrongCells usual = output.wrong_cells(actual, wider, oracle::Search::count);
  if (usual.unusual.count > 0) return Fit::blunt;
  // A formula has counted its sharp cells on the way, which mostly settles it.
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

std::string cell_complaint(const Mismatch& mismatch) {
  const Index first = mismatch.shown();
  const Word actual = mismatch.actual.cells[first];
  const Shape& shape = mismatch.actual.shape;
  return fmt::format(
      "{}{} {}, and should be {}", mismatch.tensor, shape.empty() ? "" : show(coordinates(first, shape)),
      actual == poison_word ? "was never written" : "is " + show_word(actual, mismatch.actual.element),
      show_word(mismatch.expected.cells[first], mismatch.expected.element));
}

/// More freedom never hurts.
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

std::vector<Failure> Comparison::failures(Freedoms allowed, bool is_counted) {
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
        output.wrong_cells(actual, allowed, is_counted ? oracle::Search::count : oracle::Search::list);
    if (wrong.unusual.count > 0) doubts_.push_back(doubt_about(output_name(call_, i), actual, wrong.unusual));
    if (is_first_list) {
      accuracy_.resize(model_.outputs.size());
      accuracy_[i] = wrong.accuracy;
    }
    if (wrong.positions.empty()) continue;
    const Index first = wrong.worst ? wrong.worst->position : wrong.positions.front();
    suspects_.emplace_back(i, first);
    if (!fails_under_) listed_[{i, allowed}] = wrong.positions;
    fails_under_ = allowed;
    Mismatch mismatch{output_name(call_, i), output.reference(), actual, std::move(wrong.positions),
                      output.permitted_in_words(first, allowed)};
    mismatch.expected.cells[first] = output.reference_at(first);
    mismatch.is_count_exact = wrong.is_exact;
    if (wrong.worst) mismatch.worst = first;
    std::string message = cell_complaint(mismatch);
    if (wrong.worst && std::isfinite(wrong.worst->times_permitted))
      message += fmt::format(": off by {:.3g} times the permitted error", wrong.worst->times_permitted);
    found.push_back({FailureKind::wrong_value, std::move(message), {}, std::move(mismatch)});
    found.back().is_near_miss = wrong.worst && wrong.worst->is_near_miss;
  }
  std::ranges::stable_sort(found, {}, &Failure::is_near_miss);
  if (found.empty()) conforms_under_ = allowed;
  return found;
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

bool Comparison::has_wrong_cell(std::size_t output, Freedoms allowed) {
  const Tensor& actual = answer_.tensors[output];
  const oracle::Output& judge = *model_.outputs[output];
  // The exact tier is slower on one very long sum than the fast judge is on the whole answer.
  constexpr Index most_suspect_terms = 1 << 12;
  for (const auto& [owner, position] : suspects_) {
    if (owner != output || judge.terms_per_cell() > most_suspect_terms) continue;
    if (!judge.accepts(position, actual.cells[position], allowed)) return true;
  }
  const bool is_diagnosis = fails_under_ && (*fails_under_ & ~allowed) == 0;
  const oracle::WrongCells wrong = judge.wrong_cells(
      actual, allowed, is_diagnosis ? oracle::Search::first_or_doubtful : oracle::Search::first);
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
  conforms_under_ = allowed;
  return std::nullopt;
}

}  // namespace kernlaw
