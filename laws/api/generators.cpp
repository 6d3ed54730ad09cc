// kernlaw/generators.hpp. It is here because the laws are what says which family an operation draws from.
#include <rapidcheck.h>

#include <ostream>

#include "core/limits.hpp"
#include "core/room.hpp"
#include "core/text.hpp"
#include "generators/draw/cases.hpp"
#include "generators/families/sgd.hpp"
#include "generators/families/tensor.hpp"
#include "kernlaw/generators.hpp"
#include "laws/engine/law.hpp"

namespace kernlaw {

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) { return out << show(tensor); }
std::ostream& operator<<(std::ostream& out, const Call& call) { return out << show(call); }

namespace arbitrary {
namespace {

/// The oracle's public functions reject a call past kernlaw's own limits, so none is handed out.
bool is_well_formed(const Call& call) {
  try {
    validate(call);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

/// RapidCheck repeats its sizes, so enumerated cases would repeat too. These are all drawn.
rc::Gen<Call> drawn(const gen::Family& family, const gen::Predicate& premise, const gen::Scope& scope = {}) {
  const Operation* const operation = family.operation;
  const rc::Gen<gen::Case> cases = gen::cases(
      gen::everyday(family), scope, premise,
      [limits = scope.limits](const Call& call) { return within(limits, call) && is_well_formed(call); });
  return rc::gen::map(cases, [operation](const gen::Case& call) {
    if (!call) throw InputError("found no call of " + std::string(operation->name) + " within the limits");
    return *call;
  });
}

rc::Gen<Call> calls_of(std::string_view operation, const std::string& suffix, const gen::Scope& scope) {
  const std::string name(operation_named(operation).name);
  const auto law = std::ranges::find(all_laws(), name + suffix, &Law::name);
  if (law == all_laws().end()) {
    throw InputError(name + (operation_named(name).inner ? " is an inner definition, and has no generator"
                                                         : " has no invalid calls"));
  }
  return drawn(law->cases, law->premise, scope);
}

/// The document's own laws cover sgd_step's refusals, a kind to each, so it has no OP_refusals law.
rc::Gen<Call> invalid_steps(const gen::Scope& scope) {
  const auto steps = [](const gen::TapeRecipe& recipe) { return gen::tape_calls(op::sgd_step, recipe); };
  const gen::Family bad_params =
      gen::either(steps({.params = gen::Params::refused}), steps({.params = gen::Params::failing}));
  return drawn(
      gen::either(bad_params, steps({.rate = gen::Rate::refused})),
      [](const Call& call) { return oracle::model_of(call).refused(); }, scope);
}

rc::Gen<Tensor> arguments_of(rc::Gen<Call> flattenings) {
  return rc::gen::map(std::move(flattenings), [](const Call& call) { return call.tensor("x"); });
}

}  // namespace

rc::Gen<Word> words() {
  const auto draw = [](gen::Draw& from) { return make_call(op::rate_refusal, Scalar{from.rate()}); };
  return rc::gen::map(drawn({&op::rate_refusal, draw}, [](const Call&) { return true; }),
                      [](const Call& call) { return call.word("lr"); });
}

rc::Gen<Tensor> tensors(Element element) { return arguments_of(valid_calls("flatten", {}, element)); }

rc::Gen<Tensor> tensors_of(const Shape& shape, Element element) {
  require_room(cell_count(shape), show(shape));
  const auto draw = [shape](gen::Draw& from) { return make_call(op::flatten, from.tensor(shape)); };
  return arguments_of(drawn({&op::flatten, draw},
                            [shape](const Call& call) { return call.tensor("x").shape == shape; },
                            {.element = element}));
}

rc::Gen<Call> valid_calls(std::string_view operation, const Limits& limits, Element element) {
  return calls_of(operation, "_cells", {.limits = limits, .element = element});
}

rc::Gen<Call> invalid_calls(std::string_view operation, const Limits& limits, Element element) {
  const gen::Scope scope{.limits = limits, .element = element};
  return operation == "sgd_step" ? invalid_steps(scope) : calls_of(operation, "_refusals", scope);
}

}  // namespace arbitrary
}  // namespace kernlaw
