// The laws that every public operation has.
#include "generators/tensor.hpp"
#include "laws/families.hpp"

namespace kernlaw::laws {
namespace {

void check_conforms(Probe& subject, const Call& call) { subject.conforms(call); }

/// Copies must agree in every bit. Where there is arithmetic, one NaN stands for another.
Sameness sameness_of(const Call& call, std::size_t output) {
  const oracle::Model model = oracle::model_of(call);
  const Shape& shape = model.outputs[output].shape;
  oracle::Formula first;
  if (cell_count(shape) > 0) model.outputs[output].formula(Shape::filled(shape.size(), 0), first);
  return first.form == oracle::Formula::Form::copy ? Sameness::bits : Sameness::arithmetic;
}

void check_same_bits(Probe& subject, const Call& call) {
  const Outcome& first = subject.accepted(call);
  const auto expect_same = [&](const char* when, const Outcome& again) {
    for (std::size_t i = 0; i < first.tensors.size(); ++i) {
      if (again.tensors[i] == first.tensors[i]) continue;
      subject.expect_equal(when + output_name(call, i), again.tensors[i], first.tensors[i],
                           sameness_of(call, i));
    }
  };
  expect_same("on a second call, ", subject.accepted(call));
  Call plain = call;
  for_each_tensor(plain, [](Tensor& tensor, bool) { tensor.layout = {}; });
  if (plain != call) expect_same("with contiguous inputs, ", subject.accepted(std::move(plain)));
}

}  // namespace

void add_operation_laws(Laws& laws, const OperationLaws& operation) {
  const Operation* const subject_of = operation.valid.operation;
  const std::string name(subject_of->name);
  laws.push_back(
      {.name = name + "_cells",
       .source = operation.source,
       .says = operation.cells + " Every valid call is accepted, and its inputs are left unchanged.",
       .cases = operation.valid,
       .premise = is_valid,
       .traits = operation.traits,
       .needs = operation.needs,
       .routes = {{{subject_of}, check_conforms}}});

  laws.push_back(
      {.name = name + "_same_bits",
       .source = operation.source,
       .says = name + " gives the same bits on a second call, and in whatever layout its inputs are.",
       .cases = gen::everyday(operation.valid),
       .premise = is_valid,
       .traits = operation.traits & (trait::layouts | trait::aliased),
       .routes = {{{subject_of}, check_same_bits}}});
  if (operation.refusals.empty()) return;

  std::vector<InputClass> kinds;
  kinds.reserve(operation.kinds.size());
  for (const Refusal kind : operation.kinds) {
    kinds.push_back({std::string(name_of(kind)),
                     [kind](const Call& call) { return oracle::model_of(call).refusals.front() == kind; }});
  }
  // No range can be wrong on an axis that does not exist.
  if (kinds.size() > 1 && !(kinds.size() == 2 && operation.kinds[1] == Refusal::out_of_range)) {
    kinds.push_back(
        {"wrong in two ways", [](const Call& call) { return oracle::model_of(call).refusals.size() > 1; }});
  }
  laws.push_back({.name = name + "_refusals",
                  .source = operation.source,
                  .says = operation.refusals + " A refused call changes nothing.",
                  .cases = operation.invalid,
                  .premise = std::not_fn(is_valid),
                  .needs = kinds,
                  .routes = {{{subject_of}, check_conforms}}});
}

}  // namespace kernlaw::laws
