// Works out, from a case, everything that a program needs in order to judge a kernel without the oracle.
#include <fmt/core.h>

#include "core/text.hpp"
#include "laws/frame.hpp"
#include "oracle/evaluate.hpp"
#include "oracle/freedoms.hpp"
#include "oracle/judge.hpp"
#include "oracle/reach.hpp"
#include "runner/commands/export.hpp"

namespace kernlaw::commands {
namespace {

using oracle::Formula;
using oracle::WordRange;

std::vector<std::pair<Word, Index>> runs_of(const std::vector<Word>& words) {
  std::vector<std::pair<Word, Index>> runs;
  for (const Word word : words) {
    if (runs.empty() || runs.back().first != word) runs.emplace_back(word, 0);
    ++runs.back().second;
  }
  return runs;
}

PlacedCall place(const Call& call) {
  Frame frame;
  const Invocation& laid = frame.lay_out(call, oracle::model_of(call).output_shapes());
  const auto placed = [&](std::string name, Placed::Role role, const View& view) {
    return Placed{std::move(name), role,         static_cast<Index>(view.data - laid.buffer.data()),
                  view.shape,      view.strides, runs_of(read(view).cells)};
  };
  using enum Placed::Role;
  PlacedCall whole{&call, laid.buffer.size()};
  for (std::size_t i = 0; i < laid.arguments.size(); ++i) {
    const Parameter& parameter = call.operation->parameters[i];
    if (const auto* view = std::get_if<View>(&laid.arguments[i])) {
      whole.tensors.push_back(
          placed(std::string(parameter.name), parameter.kind == Kind::updated ? updated : input, *view));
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
  return whole;
}

/// How far the admitted words go on from an admitted one, by at most `room` steps of `direction`.
Word end_of_run(const Formula& formula, Freedoms allowed, Word from, int direction, Word room) {
  const auto at = [&](Index steps) { return static_cast<Word>(direction > 0 ? from + steps : from - steps); };
  const auto admitted = [&](Index steps) {
    return steps <= room && oracle::admits(formula, at(steps), allowed);
  };
  Index reached = 0;
  Index stride = 1;
  for (; admitted(reached + stride); stride *= 2) reached += stride;
  while ((stride /= 2) > 0) reached += admitted(reached + stride) ? stride : 0;
  return at(reached);
}

/// The judge only says yes or no, so this asks it about the likely words and then about their neighbours.
std::vector<WordRange> other_words(const Formula& formula, Word right, Word recorded, Freedoms allowed) {
  std::vector<WordRange> ranges;
  if (formula.form == Formula::Form::copy) return ranges;
  if (oracle::admits(formula, quiet_nan, allowed)) ranges.emplace_back(quiet_nan, quiet_nan);
  if (allowed == freedom::none) return ranges;
  std::vector<Word> seeds{right, recorded, 0, sign_bit, infinity, infinity | sign_bit};
  const oracle::Reach reach = oracle::evaluate_in(oracle::Reaches{allowed}, formula);
  seeds.insert(seeds.end(), reach.members().begin(), reach.members().end());
  for (const Word seed : seeds) {
    const auto holds_seed = [seed](WordRange range) { return range.first <= seed && seed <= range.second; };
    if (is_nan(seed) || std::ranges::any_of(ranges, holds_seed) || !oracle::admits(formula, seed, allowed))
      continue;
    const Word low = end_of_run(formula, allowed, seed, -1, magnitude(seed));
    const Word high = end_of_run(formula, allowed, seed, 1, infinity - magnitude(seed));
    // The search strides, so it may have stepped over the very word that failed.
    if (low < recorded && recorded < high && !oracle::admits(formula, recorded, allowed)) {
      ranges.insert(ranges.end(), {{low, recorded - 1}, {recorded + 1, high}});
    } else {
      ranges.emplace_back(low, high);
    }
  }
  if (!is_nan(right)) std::erase(ranges, WordRange{right, right});
  return ranges;
}

RightTensor right_tensor(std::string name, const oracle::Output& output, const Counterexample& example) {
  const Tensor right = oracle::evaluate(output, oracle::integer_arithmetic);
  const std::optional<Mismatch>& mismatch = example.failure.mismatch;
  const Tensor& recorded = mismatch && mismatch->actual.shape == right.shape ? mismatch->actual : right;
  RightTensor tensor{std::move(name), right.shape, runs_of(right.cells)};
  Formula formula;
  for (Index position = 0; position < right.cells.size(); ++position) {
    output.formula(coordinates(position, right.shape), formula);
    std::vector<WordRange> ranges =
        other_words(formula, right.cells[position], recorded.cells[position], example.allowed);
    if (!ranges.empty()) tensor.also[position] = std::move(ranges);
  }
  return tensor;
}

}  // namespace

const Call& failing_call(const Counterexample& example) {
  const Call& call = example.failure.call ? *example.failure.call : example.input;
  if (!call.operation->inner) return call;
  throw InputError(fmt::format(
      "this case fails in {}, an inner definition of the specification, which no C or Python subject "
      "offers, so it cannot be exported; use kernlaw replay",
      call.operation->name));
}

Reproducer reproducer_of(const Counterexample& example) {
  const Call& call = failing_call(example);
  Reproducer reproducer{example};
  for (const Call& earlier : example.before) {
    if (!earlier.operation->inner) reproducer.calls.push_back(place(earlier));
  }
  reproducer.calls.push_back(place(call));
  const oracle::Model model = oracle::model_of(call);
  reproducer.refusals = model.refusals;
  if (model.refused() && (example.allowed & freedom::check_order) == 0) reproducer.refusals.resize(1);
  reproducer.may_refuse = model.unusual && (example.allowed & freedom::refuse_unusual) != 0;
  for (std::size_t i = 0; i < model.outputs.size(); ++i)
    reproducer.right.push_back(right_tensor(output_name(call, i), model.outputs[i], example));
  return reproducer;
}

std::set<std::string_view> Reproducer::features() const {
  std::set<std::string_view> needed{name_of(example.failure.kind)};
  if (calls.size() > 1) needed.insert("before");
  if (may_refuse) needed.insert("may-refuse");
  for (const PlacedCall& placed : calls) {
    for (const Parameter& parameter : placed.call->operation->parameters) {
      if (parameter.kind == Kind::tape) needed.insert("tape");
      if (parameter.kind == Kind::rational) needed.insert("rational");
    }
  }
  return needed;
}

std::vector<std::string> Reproducer::notes() const {
  constexpr std::size_t most_message_lines = 12;
  constexpr std::size_t most_line_length = 200;
  std::vector<std::string> lines{fmt::format("{} failed on {} ({}):", example.law->name,
                                             string_literal(example.subject), name_of(example.failure.kind))};
  for (std::string_view rest = example.failure.message;
       !rest.empty() && lines.size() <= most_message_lines;) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    lines.push_back("  " + string_literal(line.substr(0, most_line_length)));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  lines.emplace_back(
      "Exit status: 1 while the kernel is wrong, 0 once it is right, 2 if it could not be called.");
  lines.emplace_back(
      "Each cell is compared with the specification's word; any NaN stands for a computed NaN.");
  if (example.allowed != freedom::none) {
    lines.push_back(fmt::format("The check allowed {}.", join(names_of(example.allowed), ", ")));
    lines.emplace_back("So a cell may also lie in one of its listed ranges of words, which kernlaw found by");
    lines.emplace_back("searching what those freedoms permit. At the margins, kernlaw replay decides.");
  }
  if (example.explained_by != freedom::none) {
    lines.push_back(fmt::format("The failure is explained by {}, which this program does not allow.",
                                join(names_of(example.explained_by), ", ")));
  }
  return lines;
}

}  // namespace kernlaw::commands
