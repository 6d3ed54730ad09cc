// Works out, from a case, everything that a program needs in order to judge a kernel without the oracle.
#include <fmt/format.h>

#include <sstream>

#include "core/dtype.hpp"
#include "core/text.hpp"
#include "formulas/reference.hpp"
#include "laws/memory/frame.hpp"
#include "oracle/accuracy/accuracy_output.hpp"
#include "oracle/freedoms.hpp"
#include "oracle/model.hpp"
#include "runner/export/export.hpp"
#include "runner/formats/packed_words.hpp"

#include "oracle/intervals/rules.hpp"

namespace kernlaw::commands {
namespace {

using oracle::WordRange;

std::vector<Word> own_bits(std::vector<Word> cells, Element element) {
  for (Word& cell : cells) cell = bits_in_program(cell, element);
  return cells;
}

Words words_of(const std::vector<Word>& cells, Element element) {
  Words words;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (i == 0 || cells[i] != cells[i - 1]) words.runs.emplace_back(bits_text(cells[i], element), 0);
    ++words.runs.back().second;
    if (words.runs.size() > most_listed_words) return {{}, packed(own_bits(cells, element))};
  }
  return words;
}

/// An output's ranges are in the order of a float32's bits, and a program compares those of the type.
std::vector<WordRange> in_own_order(const std::vector<WordRange>& ranges, Element element) {
  const DType& format = dtype_of(element);
  if (format.has_infinity()) return ranges;
  std::vector<WordRange> own;
  for (const auto& [first, last] : ranges) {
    if (is_nan(first)) {
      if (format.has_nan()) own.emplace_back(first, last);
      continue;
    }
    Word near = oracle::intervals::stored_word(first, element);
    const Word far = oracle::intervals::stored_word(last, element);
    // Where -0 is no code, the negative ones start after it.
    if (has_sign(far) != has_sign(near)) near = sign_bit | (is_float(element) ? format.least : one);
    own.push_back(is_integer(element) && has_sign(far) ? WordRange(far, near) : WordRange(near, far));
  }
  return own;
}

PlacedCall place_call(const Call& call, oracle::Criterion criterion) {
  Frame frame;
  const Invocation& laid = frame.lay_out(call, recorded_model_of(call, criterion).output_shapes());
  const auto placed = [&](std::string name, Placed::Role role, const View& view) {
    const Index first = (address_of(view) - std::as_bytes(laid.buffer).data()) / dtype_of(view.element).bytes;
    return Placed{std::move(name),
                  role,
                  view.element,
                  first,
                  view.shape,
                  view.strides,
                  words_of(read(view).cells, view.element)};
  };
  using enum Placed::Role;
  PlacedCall whole{.call = &call, .element = frame.unit()};
  for (std::size_t i = 0; i < laid.arguments.size(); ++i) {
    const Parameter& parameter = call.operation->parameters[i];
    if (const auto* view = std::get_if<View>(&laid.arguments[i])) {
      whole.tensors.push_back(placed(label_of(*call.operation, parameter.name),
                                     parameter.kind == Kind::updated ? updated : input, *view));
    }
    const auto* tape = std::get_if<TapeView>(&laid.arguments[i]);
    for (std::size_t id = 0; tape != nullptr && id < tape->size(); ++id) {
      const EntryView& entry = (*tape)[id];
      whole.tensors.push_back(placed(fmt::format("tape[{}].value", id), updated, entry.value));
      if (entry.grad) whole.tensors.push_back(placed(fmt::format("tape[{}].grad", id), input, *entry.grad));
      for (const View& saved : entry.saved)
        whole.tensors.push_back(placed(fmt::format("tape[{}].saved", id), input, saved));
    }
  }
  for (std::size_t i = 0; i < laid.results.size(); ++i)
    whole.results.push_back(placed(output_name(call, i), result, laid.results[i]));
  frame.erase_tensors();
  std::vector<Word> guards;
  for (const std::span<float> segment : laid.segments.empty() ? std::vector{laid.buffer} : laid.segments) {
    whole.segments.emplace_back(segment.data() - laid.buffer.data(), segment.size());
    const auto* words = reinterpret_cast<const Word*>(segment.data());
    guards.insert(guards.end(), words, words + segment.size());
  }
  whole.guards = words_of(guards, Element::float32);
  return whole;
}

/// Where the freedoms can change no more than the sign of a zero.
Words second_words(const oracle::Output& output, const Tensor& right, Freedoms allowed) {
  std::vector<Word> second(right.cells.size(), poison_word);
  for (Index position = 0; position < second.size(); ++position) {
    const Word word = right.cells[position];
    const bool has_twin = is_nan(word) || (is_zero(word) && allowed != freedom::none);
    if (has_twin && output.accepts(position, word ^ sign_bit, allowed))
      second[position] = is_nan(word) ? quiet_nan : word ^ sign_bit;
  }
  return words_of(second, right.element);
}

/// Some of the wrong cells, the first among them, and others from all over the tensor.
std::set<Index> sample_of(Index cells, const std::vector<Index>& wrong, Index count) {
  std::set<Index> sample;
  const Index of_wrong = std::min<Index>(wrong.size(), (count + 1) / 2);
  for (Index i = 0; i < of_wrong; ++i) sample.insert(wrong[wrong.size() * i / of_wrong]);
  // A prime stride keeps to no one column.
  constexpr Index stride = 2'654'435'761;
  for (Index i = 0; sample.size() < count; ++i) sample.insert(cells - 1 - i * stride % cells);
  return sample;
}

RightTensor right_tensor(std::string name, const oracle::Output& output, const Counterexample& example) {
  // The search for one cell's ranges works its terms out about a hundred times.
  constexpr Index most_searched_terms = Index{1} << 18;
  const Tensor right = output.reference();
  const Index cells = right.cells.size();
  const std::optional<Mismatch>& mismatch = example.failure.mismatch;
  const bool is_comparable =
      mismatch && mismatch->actual.shape == right.shape && mismatch->actual.element == right.element;
  const Tensor& recorded = is_comparable ? mismatch->actual : right;
  const auto ranges_at = [&](Index position) {
    return in_own_order(output.accepted_ranges(position, recorded.cells[position], example.allowed),
                        right.element);
  };
  RightTensor tensor{std::move(name), right.element, right.shape, words_of(right.cells, right.element)};
  // A narrow type has so few NaNs that an input may hold its poison, and a right result pass that on.
  if (is_narrow_float(right.element)) {
    for_each_tensor(failing_call(example), [&](const Tensor& input, bool) {
      tensor.input_holds_poison |= std::ranges::count(input.cells, sentinels_of(right.element).poison) > 0;
    });
  }
  tensor.input_holds_poison |= !has_own_poison(right.element);
  if (const std::vector<Word> rows = output.distinct_within(); !rows.empty())
    tensor.rows = words_of(rows, Element::float32);
  if (const auto rule = oracle::accuracy::tolerance_of(output, example.allowed)) {
    tensor.whole = {words_of(rule->truth.cells, Element::float32),
                    words_of(rule->must_be_finite, Element::float32), rule->most};
    return tensor;
  }
  const Index terms = 1 + steps_of(failing_call(example)) / (cells + 1);
  const Index most_searched = std::clamp<Index>(most_searched_terms / terms, 1, most_listed_words);
  if (cells <= most_searched) {
    for (Index position = 0; position < cells; ++position) {
      if (std::vector<WordRange> ranges = ranges_at(position); !ranges.empty())
        tensor.also[position] = std::move(ranges);
    }
    return tensor;
  }
  const bool has_fixed_bits = !is_formula(*failing_call(example).operation) &&
                              (example.allowed & output.relevant_freedoms() & ~freedom::zero_sign) == 0;
  if (has_fixed_bits) {
    if (!output.is_copy()) tensor.second = second_words(output, right, example.allowed);
    return tensor;
  }

  // The mismatch may be of something else that the law compared.
  std::vector<Index> wrong;
  if (&recorded != &right && mismatch->tensor == tensor.name) {
    const Index first = mismatch->shown();
    if (!output.accepts(first, recorded.cells[first], example.allowed)) wrong = mismatch->wrong;
  }
  std::vector<Word> rejected(cells, poison_word);
  for (const Index position : wrong) rejected[position] = recorded.cells[position];
  tensor.rejected = words_of(rejected, right.element);
  for (const Index position : sample_of(cells, wrong, (most_searched + 3) / 4)) {
    std::vector<WordRange> ranges = ranges_at(position);
    if (ranges.empty()) ranges.emplace_back(right.cells[position], right.cells[position]);
    tensor.also[position] = std::move(ranges);
  }
  return tensor;
}

/// A program judges each result alone, so it would pass results that only disagree with each other.
void require_wrong_alone(const Counterexample& example) {
  const std::optional<Mismatch>& mismatch = example.failure.mismatch;
  if (!mismatch || mismatch->permitted != oracle::fork_rule) return;
  throw InputError(
      "this case's results are wrong only together, which an exported program cannot judge; use kernlaw "
      "replay");
}

}  // namespace

oracle::Model recorded_model_of(const Call& call, oracle::Criterion criterion) {
  oracle::Model model = oracle::model_of(call, criterion);
  if (model.is_discarded)
    throw InputError(
        "the case lacks a recording of its reference on this call, so nothing says what is right");
  return model;
}

const Call& failing_call(const Counterexample& example) {
  const Call& call = example.failure.call ? *example.failure.call : example.input;
  if (!call.arrangement.repeats.empty())
    throw InputError(
        "this case is too large to export, and holds only its distinct rows; use kernlaw replay");
  if (!call.operation->inner) return call;
  throw InputError(fmt::format(
      "this case fails in {}, an inner definition of the specification, which no C or Python subject "
      "offers, so it cannot be exported; use kernlaw replay",
      call.operation->name));
}

std::vector<const Call*> earlier_calls(const Counterexample& example) {
  std::vector<const Call*> calls;
  for (const std::vector<Call>* list : {&example.before, &example.failure.before}) {
    for (const Call& call : *list) {
      if (!call.operation->inner) calls.push_back(&call);
    }
  }
  return calls;
}

std::vector<std::string> fence_notes(const Counterexample& example) {
  const FailureKind kind = example.failure.kind;
  if ((kind != FailureKind::crash && kind != FailureKind::stray_write) ||
      !failing_call(example).arrangement.fence)
    return {};
  return {"The kernel failed with a tensor against an unmapped page. No page is unmapped here, so a read",
          "out of bounds may go unseen and the kernel seem right. kernlaw replay repeats the failure."};
}

Reproducer reproducer_of(const Counterexample& example) {
  const Call& call = failing_call(example);
  Reproducer reproducer{example};
  for (const Call* earlier : earlier_calls(example))
    reproducer.calls.push_back(place_call(*earlier, example.law->criterion));
  reproducer.calls.push_back(place_call(call, example.law->criterion));
  const oracle::Model model = oracle::model_of(call, example.law->criterion);
  require_wrong_alone(example);
  reproducer.refusals = model.refusals;
  if (model.refused() && (example.allowed & freedom::check_order) == 0) reproducer.refusals.resize(1);
  reproducer.may_refuse = model.unusual && (example.allowed & freedom::refuse_unusual) != 0;
  const auto right_by = [&](const oracle::Model& judge) {
    std::vector<RightTensor> right;
    for (std::size_t i = 0; i < judge.outputs.size(); ++i)
      right.push_back(right_tensor(output_name(call, i), *judge.outputs[i], example));
    return right;
  };
  try {
    reproducer.right = right_by(model);
  } catch (const oracle::CannotJudge&) {
    // A stored case has only the runs that its failure needed, and a crash needs none.
    if (example.failure.kind == FailureKind::wrong_value && is_accuracy_law(*example.law)) throw;
    reproducer.right = right_by(recorded_model_of(call, oracle::Criterion::cells));
  }
  return reproducer;
}

std::set<Element> Reproducer::dtypes() const {
  std::set<Element> types{element_of(*calls.back().call)};
  for (const PlacedCall& placed : calls) {
    types.insert(placed.element);
    for (const Placed& tensor : placed.tensors) types.insert(tensor.element);
    for (const Placed& tensor : placed.results) types.insert(tensor.element);
  }
  return types;
}

std::vector<std::string> Reproducer::notes() const {
  constexpr std::size_t most_message_lines = 12;
  constexpr std::size_t most_line_length = 200;
  std::vector<std::string> lines{fmt::format("{} failed on {} ({}):", label_of(*example.law, example.element),
                                             string_literal(example.subject), name_of(example.failure.kind))};
  for (std::string_view rest = example.failure.message;
       !rest.empty() && lines.size() <= most_message_lines;) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    lines.push_back("  " + string_literal(line.substr(0, most_line_length)));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  std::ranges::move(fence_notes(example), std::back_inserter(lines));
  lines.emplace_back(
      "Exit status: 1 while the kernel is wrong, 0 once it is right, 2 if it could not be called.");
  const auto is_whole = [](const RightTensor& tensor) { return tensor.whole.has_value(); };
  const Operation& operation = *failing_call(example).operation;
  if (formulas::reference_of(operation) != nullptr) {
    lines.push_back(fmt::format(
        "MODULE.py must have the kernel as `{}`, which is called as the reference was.", operation.name));
    lines.emplace_back(std::ranges::any_of(right, is_whole)
                           ? "Each result's errors must be within its listed limits, which come from the "
                             "reference's model kernel."
                           : "Each cell must lie in one of its listed ranges of bits, which follow from the "
                             "reference's steps.");
  } else if (is_formula(operation)) {
    lines.emplace_back(
        std::ranges::any_of(right, is_whole)
            ? "Each result's errors must be within its listed limits, which come from a model kernel of:"
            : "Each cell must lie in one of its listed ranges of bits, which follow from this formula:");
    // As it is printed, it holds only names, numbers and operators.
    std::istringstream text(formulas::program_of(operation).text);
    for (std::string line; std::getline(text, line);) lines.push_back("  " + line);
  } else {
    lines.emplace_back(
        "Each cell is compared with the specification's bits; any NaN stands for a computed NaN.");
  }
  if (example.allowed != freedom::none)
    lines.push_back(fmt::format("The check allowed {}.", join(names_of(example.allowed), ", ")));
  if (example.allowed != freedom::none && !is_formula(operation)) {
    lines.emplace_back("So a cell may also lie in one of its listed ranges of bits, which kernlaw found by");
    lines.emplace_back("searching what those freedoms permit. At the margins, kernlaw replay decides.");
  }
  if (std::ranges::any_of(right, [](const RightTensor& tensor) { return tensor.rejected.has_value(); })) {
    lines.emplace_back(
        "Only a sample of this many cells has ranges. Any other is wrong if it is unwritten or holds");
    lines.emplace_back(
        "the value that the check rejected. The program counts the cells that it cannot judge.");
  }
  if (example.explained_by() != freedom::none) {
    lines.push_back(fmt::format("The failure is explained by {}, which this program does not allow.",
                                join(names_of(example.explained_by()), ", ")));
    if (const std::string warning(warning_about(example.explained_by())); !warning.empty())
      lines.push_back(warning);
  }
  return lines;
}

}  // namespace kernlaw::commands
