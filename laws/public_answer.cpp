// check::answer: a given answer is played back through a Probe, so it is judged just as a subject's is.
#include <fmt/core.h>

#include <ostream>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "laws/public_search.hpp"
#include "oracle/reply.hpp"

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

/// What the answer's tensors must look like, unless it is wrong to accept or refuse the call at all.
std::optional<std::vector<Shape>> shapes_due(const Call& call, const oracle::Model& model, bool refused) {
  if (refused == model.refused()) return model.output_shapes();
  if (!refused || !model.unusual) return std::nullopt;
  std::vector<Shape> shapes;
  for_each_tensor(call, [&](const Tensor& tensor, bool written) {
    if (written) shapes.push_back(tensor.shape);
  });
  return shapes;
}

void expect_shapes(const Outcome& outcome, const std::vector<Shape>& shapes) {
  if (outcome.tensors.size() != shapes.size()) {
    throw Failure{FailureKind::wrong_shape,
                  fmt::format("the answer holds {} tensors, and should hold {}{}", outcome.tensors.size(),
                              shapes.size(), outcome.refusal ? ": those that the call would update" : "")};
  }
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    if (outcome.tensors[i].shape == shapes[i]) continue;
    throw Failure{FailureKind::wrong_shape,
                  fmt::format("tensor {} of the answer has shape {}, and should have {}", i,
                              show(outcome.tensors[i].shape), show(shapes[i]))};
  }
}

void expect_unchanged(const Call& call, const Outcome& refusal) {
  std::size_t i = 0;
  for_each_tensor(call, [&](const Tensor& before, bool written) {
    if (written && refusal.tensors[i++].cells != before.cells)
      throw Failure{FailureKind::wrong_value, "the call was refused, yet a tensor changed"};
  });
}

}  // namespace

Result answer(const Call& call, const Outcome& outcome, Freedoms allowed) {
  validate_freedoms(allowed);
  const Call input = sendable(call);
  for (const Tensor& tensor : outcome.tensors) {
    if (tensor.cells.size() == cell_count(tensor.shape)) continue;
    throw InputError(fmt::format("the answer has {} cells, but its shape {} has {}", tensor.cells.size(),
                                 show(tensor.shape), cell_count(tensor.shape)));
  }
  const oracle::Model model = oracle::model_of(input);
  const std::optional<std::vector<Shape>> shapes = shapes_due(input, model, outcome.refusal.has_value());
  const bool as_modelled = outcome.refusal.has_value() == model.refused();
  KernelSubject recording;
  recording.offer(*input.operation, [&](const Invocation& invocation) {
    if (as_modelled) return oracle::reply_with(outcome, invocation);
    return oracle::reply_with({outcome.refusal, {}, outcome.numbers}, invocation);
  });
  const Judge judge = [&](const Call& sent, Freedoms freedoms) {
    Verdict verdict = verdict_on([&] {
      if (shapes) expect_shapes(outcome, *shapes);
      if (shapes && !as_modelled) expect_unchanged(sent, outcome);
      Probe probe(recording);
      probe.rewind(freedoms);
      probe.conforms(sent);
    });
    // The recording never declines, so this is a refusal that a freedom permits.
    if (verdict.status == Verdict::Status::declined) verdict.status = Verdict::Status::passed;
    return verdict;
  };
  const Verdict verdict = judge(input, allowed);
  if (verdict.failure) return {Result::Status::failed, account_of(*verdict.failure, input, judge, allowed)};
  if (verdict.status != Verdict::Status::passed)
    throw InputError("the result is past the limit of 2^28 cells");
  return {Result::Status::passed, "the answer conforms\n"};
}

}  // namespace check
}  // namespace kernlaw
