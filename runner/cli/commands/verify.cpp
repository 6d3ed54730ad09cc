#include <fmt/format.h>

#include "core/text.hpp"
#include "laws/engine/failures/counterexample.hpp"
#include "laws/engine/failures/diagnosis.hpp"
#include "laws/engine/frame.hpp"
#include "oracle/judge/freedoms.hpp"
#include "oracle/model.hpp"
#include "runner/cli/argument_values.hpp"
#include "runner/cli/commands/tools.hpp"

namespace kernlaw::commands {
namespace {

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

}  // namespace

int verify(const VerifyOptions& options) {
  const Call call = parse_call(options.operation, options.arguments);
  const Index largest = cells_of(call);
  if (largest > max_cells) throw InputError("the result is past the limit of 2^28 cells");
  const Outcome answer{.tensors = read_results(call, options.results)};
  if (largest <= most_confirmed_cells) oracle::confirm(call);

  const AnswerVerdict verdict = judge_answer(call, answer, options.allowed,
                                             options.worst_case ? SumError::worst_case : SumError::usual);
  if (verdict.failures.empty() && !verdict.doubts.empty()) {
    fmt::print(
        "inconclusive: only a very unlucky order of the sums gives this result\n{}\n"
        "kernlaw check chooses inputs that can tell; --worst-case accepts whatever the worst order could "
        "give\n",
        join(verdict.doubts, "\n"));
    return 2;
  }
  if (verdict.failures.empty()) {
    Index cells = 0;
    for (const Tensor& tensor : answer.tensors) cells += tensor.cells.size();
    fmt::print("conforms: {} {} checked{}\n", cells, cells == 1 ? "cell" : "cells",
               options.allowed == freedom::none ? "" : ", allowing " + join(names_of(options.allowed), ", "));
    return 0;
  }
  fmt::print("does not conform\n");
  for (const Failure& failure : verdict.failures) fmt::print("{}", describe(failure));
  if (verdict.explained_by == freedom::none) {
    fmt::print("no freedom explains it\n");
  } else if (!verdict.doubts.empty()) {
    fmt::print("with --allow {} it would be inconclusive, since only a very unlucky order gives it\n",
               join(names_of(options.allowed | verdict.explained_by), ","));
  } else {
    fmt::print("explained by {}: it conforms with --allow {}\n", join(names_of(verdict.explained_by), ", "),
               join(names_of(options.allowed | verdict.explained_by), ","));
  }
  return 1;
}

}  // namespace kernlaw::commands
