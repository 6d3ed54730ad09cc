// check::answer.
#include <fmt/format.h>

#include <ostream>

#include "core/text.hpp"
#include "laws/api/arguments.hpp"
#include "laws/engine/failures/counterexample.hpp"
#include "laws/engine/failures/diagnosis.hpp"

namespace kernlaw {

std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
  std::vector<std::string> parts;
  if (outcome.refusal) parts.push_back(fmt::format("refused ({})", name_of(*outcome.refusal)));
  for (const Tensor& tensor : outcome.tensors) parts.push_back(show(tensor));
  for (const Natural& number : outcome.numbers) parts.push_back(number.get_str());
  return out << (parts.empty() ? "nothing" : join(parts, "; "));
}

namespace check {
namespace {

Result judged(const Call& call, const Outcome& outcome, Freedoms allowed, AcceptedSumError accepted) {
  validate_freedoms(allowed);
  const Call input = sendable(call);
  for (const Tensor& tensor : outcome.tensors) {
    for (const Word cell : tensor.cells) {
      if (cell != poison_word && !is_value_of(tensor.element, cell))
        throw InputError(
            fmt::format("the answer holds {}, which is no {}", show_word(cell), name_of(tensor.element)));
    }
    if (tensor.cells.size() == cell_count(tensor.shape)) continue;
    throw InputError(fmt::format("the answer has {} cells, but its shape {} has {}", tensor.cells.size(),
                                 show(tensor.shape), cell_count(tensor.shape)));
  }
  const AnswerVerdict verdict = judge_answer(input, outcome, allowed, accepted);
  if (verdict.failures.empty() && !verdict.unusual_sums.empty()) {
    return {Result::Status::not_checked,
            "inconclusive: only a very unlucky order of the sums gives this answer\n" +
                join(verdict.unusual_sums, "\n") +
                "\ncheck::laws chooses inputs that can tell, and check::answer_in_worst_case accepts this\n"};
  }
  if (!verdict.inaccurate_results.empty()) {
    return {Result::Status::not_checked,
            "inconclusive: the answer is within the worst-case bound, but further off than a model kernel\n" +
                join(verdict.inaccurate_results, "\n") +
                "\ncheck::laws chooses inputs that can tell, and check::answer_in_worst_case turns that law "
                "off\n"};
  }
  if (!verdict.blunt_results.empty())
    return {Result::Status::not_checked, "inconclusive: the formula tells little of most cells\n" +
                                             join(verdict.blunt_results, "\n") + "\n"};
  if (verdict.failures.empty())
    return {Result::Status::passed,
            "the answer conforms\n" + (verdict.grounds.empty() ? "" : verdict.grounds + "\n")};
  std::string text;
  for (const Failure& failure : verdict.failures)
    text += fmt::format("{}: {}\n", name_of(failure.kind), failure.message);
  text += "input: " + show(input) + "\n";
  const Freedoms explained_by = verdict.cause.explained_by();
  text += explained_by == freedom::none ? cause_in_words(verdict.cause)
                                        : join(names_of(explained_by), " and ") + " would permit this case";
  text += "\n";
  for (const std::string& line : {warning_about(explained_by), verdict.advice})
    text += line.empty() ? "" : line + "\n";
  return {Result::Status::failed, text};
}

}  // namespace

Result answer(const Call& call, const Outcome& outcome, Freedoms allowed) {
  return judged(call, outcome, allowed, AcceptedSumError::usual);
}

Result answer_in_worst_case(const Call& call, const Outcome& outcome, Freedoms allowed) {
  return judged(call, outcome, allowed, AcceptedSumError::worst_case);
}

}  // namespace check
}  // namespace kernlaw
