#include <fmt/format.h>

#include "core/advice.hpp"
#include "core/room.hpp"
#include "core/text.hpp"
#include "formulas/folding.hpp"
#include "laws/engine/failures/counterexample.hpp"
#include "laws/engine/failures/diagnosis.hpp"
#include "laws/engine/pass_rule.hpp"
#include "laws/memory/frame.hpp"
#include "oracle/cores.hpp"
#include "oracle/freedoms.hpp"
#include "oracle/model.hpp"
#include "runner/cli/argument_values.hpp"
#include "runner/cli/commands/tools.hpp"
#include "runner/export/export.hpp"

namespace kernlaw::commands {
namespace {

std::vector<Tensor> read_results(const Call& call, const VerifyOptions& options) {
  const std::vector<std::string>& texts = options.results;
  std::size_t count = call.operation->results.size();
  for_each_tensor(call, [&](const Tensor&, bool written) { count += written ? 1 : 0; });
  if (texts.size() != count) {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < count; ++i) names.push_back(output_name(call, i));
    throw InputError(fmt::format("this call of {} needs {} --result ({}), and has {}", call.operation->name,
                                 count, join(names, ", then "), texts.size()));
  }
  std::vector<Tensor> results;
  for (std::size_t i = 0; i < count; ++i) {
    const Element dtype = output_element(call, i);
    const bool has_own_type = dtype != element_of(call);
    results.push_back(parse_result(output_name(call, i), texts[i], dtype,
                                   has_own_type ? dtype : options.dtype, options.read_array));
  }
  return results;
}

std::pair<Call, Outcome> read_case_and_results(const VerifyOptions& options) {
  if (!options.arguments.empty())
    throw InputError("a case file has its own arguments, so give only --result");
  const Call call = failing_call(read_case_file(options.operation, Carried::replaces));
  recorded_model_of(call, oracle::Criterion::cells);
  VerifyOptions typed = options;
  typed.dtype = element_of(call);
  return {call, {.tensors = read_results(call, typed)}};
}

std::pair<Call, Outcome> read_call_and_results(const VerifyOptions& options) {
  if (options.names_a_case()) return read_case_and_results(options);
  bool reads_a_file = false;
  Call call = parse_call(options.operation, options.arguments, options.dtype, [&](const auto&... file) {
    reads_a_file = true;
    return options.read_array(file...);
  });
  const std::vector<Shape> unfolded = formulas::fold_arguments(call);
  require_room(cells_of(call), "the result");
  Outcome answer{.tensors = read_results(call, options)};
  // Lists and numbers have no type of their own, so only a result's file can give one.
  if (!options.dtype && !reads_a_file && !answer.tensors.empty() &&
      answer.tensors[0].element != output_element(call, 0)) {
    call = parse_call(options.operation, options.arguments, answer.tensors[0].element);
    formulas::fold_arguments(call);
  }
  for (std::size_t i = 0; i < unfolded.size(); ++i) {
    const std::size_t rank = signature_of(*call.operation).outputs[i].get<Axes>()->size();
    if (answer.tensors[i].shape == unfolded[i]) answer.tensors[i].shape = formulas::folded(unfolded[i], rank);
  }
  return {std::move(call), std::move(answer)};
}

std::string conformance_text(const Call& call, const Outcome& answer, const AnswerVerdict& verdict,
                             Freedoms allowed) {
  Index cells = 0;
  for (const Tensor& tensor : answer.tensors) cells += tensor.cells.size();
  const Element dtype = element_of(call);
  return fmt::format("conforms: {} checked{}{}\n{}{}",
                     counted(cells - verdict.unjudged_cells, "cell", "cells"),
                     dtype != default_dtype ? fmt::format(" in {}", name_of(dtype)) : "",
                     allowed == freedom::none ? "" : ", allowing " + join(names_of(allowed), ", "),
                     verdict.accuracy.cells() > 0 ? accuracy_in_words(verdict.accuracy) + "\n" : "",
                     verdict.grounds.empty() ? "" : verdict.grounds + "\n");
}

std::string nonconformance_text(const AnswerVerdict& verdict, Freedoms allowed) {
  std::string text = "does not conform\n";
  for (const Failure& failure : verdict.failures) text += failure.message + "\n";
  const Freedoms explained_by = verdict.cause.explained_by();
  text += cause_in_words(verdict.cause);
  text += explained_by == freedom::none
              ? "\n"
              : ": it conforms with " + advise("allow", allow_text(allowed | explained_by)) + "\n";
  for (const std::string& line : {warning_about(explained_by), verdict.advice})
    text += line.empty() ? "" : line + "\n";
  return text;
}

}  // namespace

Verification verified(const Call& call, const Outcome& answer, Freedoms allowed, bool worst_case) {
  const oracle::UsingEveryCore every_core;
  const AnswerVerdict verdict = judge_answer(
      call, answer, allowed, worst_case ? AcceptedSumError::worst_case : AcceptedSumError::usual);
  if (!verdict.failures.empty())
    return {1, nonconformance_text(verdict, allowed),
            oracle::is_refused(call) ? oracle::answer(call).refusal : std::nullopt};
  if (!verdict.unusual_sums.empty()) {
    return {2, fmt::format(
                   "inconclusive: only a very unlucky order of the sums gives this result\n{}\n"
                   "kernlaw check chooses inputs that can tell; {} accepts whatever the worst order could "
                   "give\n",
                   join(verdict.unusual_sums, "\n"), advise("worst-case", "true"))};
  }
  if (!verdict.inaccurate_results.empty()) {
    return {2,
            fmt::format("inconclusive: the result is within the worst-case bound, but further off than a "
                        "model kernel\n{}\nThat law is statistical, and sure only of ordinary inputs, which "
                        "kernlaw check draws; {} turns it off\n",
                        join(verdict.inaccurate_results, "\n"), advise("worst-case", "true"))};
  }
  if (!verdict.blunt_results.empty()) {
    return {2, fmt::format("inconclusive: on these inputs the formula tells little of most cells\n{}\n",
                           join(verdict.blunt_results, "\n"))};
  }
  return {0, conformance_text(call, answer, verdict, allowed)};
}

Verification verified(const VerifyOptions& options) {
  const auto [call, answer] = read_call_and_results(options);
  if (cells_of(call) <= most_confirmed_cells) oracle::confirm(call);
  return verified(call, answer, options.allowed, options.worst_case);
}

int verify(const VerifyOptions& options) {
  const Verification verification = verified(options);
  fmt::print("{}", verification.text);
  return verification.status;
}

}  // namespace kernlaw::commands
