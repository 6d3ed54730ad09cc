// The laws that every public operation has.
#include "core/limits.hpp"
#include "core/word.hpp"
#include "generators/families/named_axes.hpp"
#include "generators/families/tensor.hpp"
#include "laws/spec/families.hpp"

namespace kernlaw::laws {
namespace {

/// Copies must agree in every bit. Where there is arithmetic, one NaN stands for another.
Sameness sameness_of(const Call& call, std::size_t output) {
  return oracle::model_of(call).outputs[output]->is_copy() ? Sameness::bits : Sameness::arithmetic;
}

void expect_same_bits(Probe& subject, const Call& call, const Outcome& first, const std::string& when,
                      const Outcome& again, Promises promised = promise::wherever_placed) {
  for (std::size_t i = 0; i < first.tensors.size(); ++i) {
    if (again.tensors[i] == first.tensors[i]) continue;
    subject.expect_same(promised, when + output_name(call, i), again.tensors[i], first.tensors[i],
                        sameness_of(call, i));
  }
}

void check_contiguous(Probe& subject, const Call& call, const Outcome& first) {
  const bool has_plain_results = call.arrangement.results.empty() && !call.arrangement.reuse;
  bool is_plain = has_plain_results;
  for_each_tensor(call,
                  [&](const Tensor& tensor, bool) { is_plain = is_plain && tensor.layout == Layout{}; });
  if (is_plain) return;
  Call plain = call;
  for_each_tensor(plain, [](Tensor& tensor, bool) { tensor.layout = {}; });
  plain.arrangement.results.clear();
  plain.arrangement.reuse.reset();
  const char* when = has_plain_results ? "with contiguous inputs, " : "with contiguous tensors, ";
  expect_same_bits(subject, call, first, when, subject.accepted(std::move(plain)));
}

/// The call at other addresses, so that a kernel has nothing in store for them from the first call.
Call moved(Call call) {
  call.arrangement.moved = !call.arrangement.moved;
  return call;
}

/// Every cell becomes a value from 2 to 4 that is far from its own. Equal cells stay equal, as views need.
Call with_other_cells(Call call) {
  constexpr Word fraction = smallest_normal - 1;
  const Call before = is_formula(*call.operation) ? call : Call{};
  for_each_tensor(call, [](Tensor& tensor, bool) {
    for (Word& cell : tensor.cells) cell = word_of(2.0F) | ((cell + smallest_normal / 2) & fraction);
  });
  // A formula's tensor that may not hold such values keeps its own.
  for (std::size_t i = 0; i < before.arguments.size(); ++i) {
    const Operand& parameter = signature_of(*call.operation).parameters[i];
    if (parameter.is_tensor() &&
        (parameter.holds_integers() || parameter.domain->least > 2 || parameter.domain->most < 4))
      call.arguments[i] = before.arguments[i];
  }
  return call;
}

/// Catches a kernel that keeps something of an operand for as long as its address and shape are the same.
void check_after_decoy(Probe& subject, const Call& call, const Outcome& first) {
  if (largest_argument(call) == 0) return;
  const std::string when = "after a call with other cells at the same addresses, ";
  subject.run(with_other_cells(moved(call)));
  try {
    expect_same_bits(subject, call, first, when, subject.accepted(moved(call)));
  } catch (Failure& failure) {
    if (failure.call == moved(call)) {
      failure.before = {with_other_cells(moved(call))};
      if (!failure.message.starts_with(when)) failure.message.insert(0, when);
    }
    throw;
  }
}

void check_same_bits(decltype(OperationLaws::in_a_batch) in_a_batch, Probe& subject, const Call& call) {
  const Outcome& first = subject.accepted(call);
  expect_same_bits(subject, call, first, "on a second call, ", subject.accepted(call),
                   promise::deterministic);
  for (const auto check : {check_contiguous, check_after_decoy, in_a_batch}) {
    try {
      if (check != nullptr) check(subject, call, first);
    } catch (const Unjudged& why) {
      // A variant that may not be sent takes nothing from what the others show.
      if (why != Unjudged::left_out) throw;
    }
  }
}

/// The classes of layout that follow from an operation's signature, given those that its cases have.
gen::Traits with_views_and_results(gen::Traits traits, const Operation& operation) {
  if ((traits & trait::aliased) != 0) traits |= trait::transposed_view | trait::shifted_view;
  const auto may_have_axes = [](const Operand& output) {
    const auto* axes = output.get<Axes>();
    return !output.is_in_place() && (axes == nullptr || !axes->empty());
  };
  if (std::ranges::any_of(signature_of(operation).outputs, may_have_axes)) traits |= trait::strided_result;
  return traits;
}

/// A run has one formula or a few, but dozens of bit-exact operations.
Index covering_cost(const Operation& operation) {
  if (!is_formula(operation)) return Index{1} << (&operation == &op::bmm ? 27 : 24);
  // With many axes there are thousands of cases, each of which is slower to judge than its cost says.
  return signature_of(operation).axes.size() > 4 ? Index{1} << 28 : Index{3} << 28;
}

}  // namespace

void add_operation_laws(Laws& laws, const OperationLaws& operation) {
  const Operation* const subject_of = operation.valid.operation;
  const std::string name(subject_of->name);
  const bool has_sizes = operation.valid.largest >= gen::Size::large;
  laws.push_back(
      {.name = name + "_cells",
       .source = operation.source,
       .says = operation.cells + " Every valid call is accepted, and its inputs are left unchanged.",
       .cases = operation.valid,
       .premise = is_valid,
       .traits = with_views_and_results(operation.traits, *subject_of),
       .needs = operation.needs,
       .routes = {{{subject_of}, &Probe::conforms}},
       .sizes = has_sizes ? gen::SizeDepth::all : gen::SizeDepth::none,
       .covering = {.cost = covering_cost(*subject_of)}});

  laws.push_back(
      {.name = name + "_same_bits",
       .source = operation.source,
       .says = name +
               " gives the same bits on a second call, in whatever layout its tensors are, and after "
               "a call with other cells at the same addresses." +
               (operation.in_a_batch != nullptr ? " So does a row of a batch when it is alone." : ""),
       .cases = gen::everyday(operation.valid),
       .premise = is_valid,
       .traits = with_views_and_results(operation.traits & (trait::layouts | trait::aliased), *subject_of),
       .routes = {{{subject_of}, std::bind_front(check_same_bits, operation.in_a_batch)}},
       .sizes = has_sizes ? gen::SizeDepth::sample : gen::SizeDepth::none});
  if (operation.refusals.empty()) return;

  std::vector<InputClass> kinds;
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
                  .routes = {{{subject_of}, &Probe::conforms}}});
}

void add_accuracy_law(Laws& laws, const Source& source, gen::Family ordinary, gen::Traits traits) {
  const Operation& operation = *ordinary.operation;
  laws.push_back({.name = std::string(operation.name) + "_accuracy",
                  .source = source,
                  .says =
                      "On ordinary inputs, each result is about as near its true values as that of a model "
                      "kernel, which rounds wherever a kernel may.",
                  .cases = std::move(ordinary),
                  .premise = is_valid,
                  .traits = with_views_and_results(traits & (trait::layouts | trait::aliased), operation),
                  .routes = {{{&operation}, &Probe::conforms}},
                  .sizes = gen::SizeDepth::all,
                  .criterion = oracle::Criterion::accuracy,
                  .one_case_in = 4,
                  .covering = {.cost = Index{1} << 24, .cases = 300}});
}

const Operation& define_operation(Signature signature, std::string cells,
                                  std::function<oracle::Model(const Call&)> model) {
  gen::require_drawable(signature);
  for (const std::string& law : {signature.name + "_cells", signature.name + "_same_bits"}) {
    if (std::ranges::count(all_laws(), law, &Law::name) > 0)
      throw InputError("the name '" + signature.name + "' is taken, since there is a law named " + law);
  }
  const bool has_axes = !signature.axes.empty();
  const Operation& operation = register_operation(std::move(signature));
  oracle::register_model(operation, [model = std::move(model)](const Call& call) {
    return axis_extents(call) ? model(call) : oracle::Model{.refusals = {Refusal::shape_mismatch}};
  });
  add_operation_laws(registry(),
                     {.source = derived("registered", std::string(operation.name)),
                      .cells = std::move(cells),
                      .valid = gen::signature_calls(operation),
                      .traits = has_axes ? trait::words | trait::past_tile | trait::parallel : 0});
  return operation;
}

}  // namespace kernlaw::laws
