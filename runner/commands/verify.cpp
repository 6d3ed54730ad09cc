#include <fmt/core.h>

#include "core/text.hpp"
#include "laws/frame.hpp"
#include "oracle/evaluate.hpp"
#include "oracle/freedoms.hpp"
#include "oracle/judge.hpp"
#include "runner/argument_values.hpp"
#include "runner/case_file.hpp"
#include "runner/commands/tools.hpp"
#include "runner/diagnosis.hpp"

namespace kernlaw::commands {
namespace {

/// One of the user's results beside the model of it.
struct Judged {
  std::string name;
  const oracle::Output& output;
  const Tensor& answer;
  std::vector<Index> wrong;

  const oracle::Formula& formula(Index position) const {
    output.formula(coordinates(position, output.shape), scratch);
    return scratch;
  }
  bool admits(Index position, Freedoms allowed) const {
    const Word word = answer.cells[position];
    return word != poison_word && oracle::admits(formula(position), word, allowed);
  }

  mutable oracle::Formula scratch;
};

std::vector<Tensor> read_results(const Call& call, const std::vector<std::string>& texts) {
  std::size_t count = call.operation->results.size();
  for_each_tensor(call, [&](const Tensor&, bool written) { count += written ? 1 : 0; });
  if (texts.size() != count) {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < count; ++i) names.push_back(output_name(call, i));
    throw InputError(fmt::format("this call of {} needs {} --result ({}), and has {}", call.operation->name,
                                 count, join(names, ", then "), texts.size()));
  }
  std::vector<Tensor> results;
  for (const std::string& text : texts)
    results.push_back(std::get<Tensor>(parse_value({"--result", Kind::tensor}, text)));
  return results;
}

void find_wrong_cells(Judged& result, Freedoms allowed) {
  result.wrong = oracle::wrong_cells(result.output, result.answer, allowed);
  // Once it has a verdict, wrong_cells stops trying the uncommon freedoms. Here the count must be exact.
  if ((allowed & ~freedom::common) != 0)
    std::erase_if(result.wrong, [&](Index position) { return result.admits(position, allowed); });
}

/// The sets within `freedoms`, the preferred first.
std::vector<Freedoms> subsets_in_order(Freedoms freedoms) {
  std::vector<Freedoms> sets;
  for (Freedoms set = freedoms; set != 0; set = (set - 1) & freedoms) sets.push_back(set);
  std::ranges::sort(sets, is_preferred);
  return sets;
}

Freedoms smallest_explanation(const std::vector<Judged>& results, Freedoms allowed, Freedoms relevant) {
  // A cell that ruled one set out usually rules out the next, which then costs no pass over the rest.
  std::vector<std::pair<const Judged*, Index>> witnesses;
  const auto explains = [&](Freedoms set) {
    for (const auto& [result, position] : witnesses) {
      if (!result->admits(position, allowed | set)) return false;
    }
    for (const Judged& result : results) {
      for (const Index position : result.wrong) {
        if (result.admits(position, allowed | set)) continue;
        witnesses.emplace_back(&result, position);
        return false;
      }
    }
    return true;
  };
  for (const Freedoms set : subsets_in_order(relevant & ~allowed)) {
    if (explains(set)) return set;
  }
  return freedom::none;
}

void print_wrong_cells(const Judged& result, Freedoms allowed) {
  const Index first = result.wrong.front();
  const Shape& shape = result.output.shape;
  fmt::print("{}{} is {}, and should be {}\n", result.name,
             shape.empty() ? "" : show(coordinates(first, shape)), show_word(result.answer.cells[first]),
             show_word(oracle::evaluate(result.formula(first), oracle::integer_arithmetic)));
  const std::string permitted = oracle::permitted_in_words(result.output, first, allowed);
  if (!permitted.empty()) fmt::print("  {}\n", permitted);
  fmt::print("  wrong cells: {} of {}\n", result.wrong.size(), result.answer.cells.size());
}

}  // namespace

int verify(const VerifyOptions& options) {
  const Call call = parse_call(options.operation, options.arguments);
  const oracle::Model model = oracle::model_of(call);
  const Index largest = cells_of(call);
  if (largest > max_cells) throw InputError("the result is past the limit of 2^28 cells");
  const std::vector<Tensor> answers = read_results(call, options.results);
  if (model.refused()) {
    fmt::print("does not conform\nthe specification refuses this call with {}, so no result is right\n",
               name_of(model.refusals.front()));
    return 1;
  }
  if (largest <= most_confirmed_cells) oracle::confirm(call);

  std::vector<std::string> wrong_shapes;
  std::vector<Judged> failed;
  Index cells = 0;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const oracle::Output& output = model.outputs.at(i);
    if (answers[i].shape != output.shape) {
      wrong_shapes.push_back(fmt::format("{} has shape {}, and should have {}", output_name(call, i),
                                         show(answers[i].shape), show(output.shape)));
      continue;
    }
    Judged result{"", output, answers[i]};
    find_wrong_cells(result, options.allowed);
    cells += answers[i].cells.size();
    if (!result.wrong.empty()) failed.emplace_back(std::move(result)).name = output_name(call, i);
  }
  if (failed.empty() && wrong_shapes.empty()) {
    fmt::print("conforms: {} {} checked{}\n", cells, cells == 1 ? "cell" : "cells",
               options.allowed == freedom::none ? "" : ", allowing " + join(names_of(options.allowed), ", "));
    return 0;
  }

  fmt::print("does not conform\n");
  for (const std::string& complaint : wrong_shapes) fmt::print("{}\n", complaint);
  for (const Judged& result : failed) print_wrong_cells(result, options.allowed);
  const Freedoms explanation =
      wrong_shapes.empty() ? smallest_explanation(failed, options.allowed, oracle::relevant_freedoms(model))
                           : freedom::none;
  if (explanation == freedom::none) {
    fmt::print("no freedom explains it\n");
  } else {
    fmt::print("explained by {}: it conforms with --allow {}\n", join(names_of(explanation), ", "),
               join(names_of(options.allowed | explanation), ","));
  }
  return 1;
}

}  // namespace kernlaw::commands
