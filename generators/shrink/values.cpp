// Edits that leave shapes and layouts alone: smaller integers, and words nearer 0 and 1.
#include <memory>
#include <set>

#include "core/layout.hpp"
#include "core/word.hpp"
#include "generators/shrink/shrink.hpp"

namespace kernlaw::gen {
namespace {

/// Every edit of a word lowers this, so shrinking ends.
int complexity(Word word) {
  if (word == 0) return 0;
  if (word == one) return 1;
  const int exponent = static_cast<int>(magnitude(word) >> 23) - 127;
  const int fraction_bits = 23 - std::countr_zero(word | smallest_normal);
  return 2 + (has_sign(word) ? 1 : 0) + (is_zero(word) ? 0 : std::abs(exponent) + fraction_bits);
}

std::vector<Word> simpler_words(Word word, Element element) {
  const Word exponent = magnitude(word) >> 23;
  const Word rest = word & ~infinity;
  std::vector<Word> words{0, one, magnitude(word), rest | one, rest | (exponent + 127) / 2 << 23};
  for (const int kept : {0, 1, 3, 6, 12, 18}) words.push_back(word & ~((smallest_normal >> kept) - 1));
  words.push_back(word & (word - 1));
  std::erase_if(words, [&](Word other) {
    return complexity(other) >= complexity(word) || !is_value_of(element, other);
  });
  return words;
}

void add_cell_edits(const Tensor& tensor, std::size_t which, std::vector<Edit>& edits) {
  constexpr std::size_t most_single_cells = 32;
  auto nonzero = std::make_shared<std::vector<Index>>();
  for (Index position = 0; position < tensor.cells.size(); ++position) {
    if (tensor.cells[position] != 0) nonzero->push_back(position);
  }
  for (std::size_t parts = 1; parts <= 8 && parts < nonzero->size(); parts *= 2) {
    for (std::size_t part = 0; part < 2 * parts; ++part) {
      edits.push_back(on_tensor(which, [=](Tensor& plain) {
        for (std::size_t i = nonzero->size() * (part / 2) / parts;
             i < nonzero->size() * (part / 2 + 1) / parts; ++i) {
          plain.cells[(*nonzero)[i]] = part % 2 == 0 ? 0 : one;
        }
      }));
    }
  }
  for (std::size_t i = 0; nonzero->size() <= most_single_cells && i < nonzero->size(); ++i) {
    const Index position = (*nonzero)[i];
    for (const Word word : simpler_words(tensor.cells[position], tensor.element)) {
      edits.push_back(on_tensor(which, [=](Tensor& plain) { plain.cells[position] = word; }));
    }
  }
}

template <class Number>
std::set<Number> smaller_numbers(const Number& number) {
  std::set<Number> numbers{0, 1, 2, 3, 4, Number(1U << 31U)};
  int steps = 0;
  for (Number part = number / 2; part > 0 && steps < 32; part /= 2, ++steps) numbers.insert(number - part);
  numbers.erase(numbers.lower_bound(number), numbers.end());
  return numbers;
}

std::vector<Rational> simpler_rationals(const Rational& number) {
  const auto size = [](const Rational& value) { return Natural(abs(value.get_num()) + value.get_den()); };
  std::vector<Rational> numbers{0, 1, {1, 2}, {9, 10}, -1};
  for (const Index scale : {10UL, 1000UL, 1000000UL, 1000000000000UL}) {
    numbers.emplace_back(Natural(number.get_num() * scale / number.get_den()), scale).canonicalize();
  }
  numbers.emplace_back(number * 1024);
  numbers.emplace_back(number / 1024);
  std::erase_if(numbers, [&](const Rational& other) { return size(other) >= size(number); });
  return numbers;
}

void add_argument_edits(const Value& value, std::size_t i, Index least, std::vector<Edit>& edits) {
  const auto replace_with_each = [&](const auto& candidates) {
    for (const auto& other : candidates) edits.emplace_back([=](Call& call) { call.arguments[i] = other; });
  };
  if (const auto* index = std::get_if<Index>(&value)) {
    for (const Index above : smaller_numbers(*index - least)) replace_with_each(std::array{least + above});
  }
  if (const auto* natural = std::get_if<Natural>(&value)) replace_with_each(smaller_numbers(*natural));
  if (const auto* rational = std::get_if<Rational>(&value)) replace_with_each(simpler_rationals(*rational));
  if (const auto* scalar = std::get_if<Scalar>(&value)) {
    for (const Word word : simpler_words(scalar->word, Element::float32))
      replace_with_each(std::array{Scalar{word}});
  }
  if (const auto* ids = std::get_if<Ids>(&value)) {
    for (std::size_t place = 0; place < ids->size(); ++place) {
      for (const Index id : smaller_numbers((*ids)[place])) {
        edits.emplace_back([=](Call& call) { std::get<Ids>(call.arguments[i])[place] = id; });
      }
    }
  }
}

/// Halves all numbers at once, or moves each run of rows to the start: a premise may tie them to each other.
void add_joint_edits(std::vector<Edit>& edits) {
  edits.emplace_back([](Call& call) {
    for (Value& value : call.arguments) {
      if (auto* number = std::get_if<Natural>(&value)) *number /= 2;
    }
  });
  edits.emplace_back([](Call& call) {
    for (const Operand& parameter : signature_of(*call.operation).parameters) {
      const auto* run = parameter.get<EndOfRun>();
      if (run == nullptr) continue;
      call.get<Index>(parameter.name) -= std::min(call.index(run->start), call.index(parameter.name));
      call.get<Index>(run->start) = 0;
    }
  });
}

}  // namespace

void add_number_edits(const Call& call, std::vector<Edit>& edits) {
  add_joint_edits(edits);
  const std::vector<Operand>& parameters = signature_of(*call.operation).parameters;
  for (std::size_t i = 0; i < parameters.size(); ++i)
    add_argument_edits(call.arguments[i], i, parameters[i].range().least, edits);
}

void add_value_edits(const Call& call, std::vector<Edit>& edits) {
  add_layout_edits(call, edits);
  add_number_edits(call, edits);
  std::size_t which = 0;
  for_each_tensor(call, [&](const Tensor& tensor, bool) { add_cell_edits(tensor, which++, edits); });
}

}  // namespace kernlaw::gen
