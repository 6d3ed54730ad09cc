#include "laws/spec/formulas.hpp"

#include <fmt/format.h>

#include "core/limits.hpp"
#include "formulas/batch.hpp"
#include "formulas/library.hpp"
#include "formulas/sizes.hpp"
#include "generators/formulas/fitting.hpp"
#include "generators/formulas/formula_calls.hpp"
#include "laws/spec/families.hpp"
#include "oracle/accuracy/formula_kernel.hpp"

namespace kernlaw::laws {
namespace {

Tensor rows_on(const Operand& operand, const std::string& axis, const Tensor& tensor, Index first,
               Index count) {
  const Axes& axes = *operand.get<Axes>();
  Tensor rows{tensor.shape, tensor.cells};
  for (std::size_t place = 0; place < axes.size(); ++place) {
    if (axes[place] == axis) rows = window(rows, place, first, count);
  }
  rows.element = tensor.element;
  return rows;
}

/// The formula's first axis is its batch, for the outputs that keep that apart.
void check_row_alone(Probe& subject, const Call& call, const Outcome& first) {
  const Signature& signature = signature_of(*call.operation);
  if (signature.axes.empty()) return;
  const std::string& axis = signature.axes[0];
  const std::vector<bool> is_batched = formulas::outputs_batched_over(*signature.formula, 0);
  const Index extent = axis_extents(call)->at(axis);
  const Index count =
      named_range(subject.subject().info().offers.at(call.operation), signature, axis).least_with_cells();
  if (count >= extent || std::ranges::count(is_batched, true) == 0) return;
  const Index row =
      (extent - count) - (first.tensors[0].cells.size() + call.arguments.size()) % (extent - count + 1);
  Call alone{call.operation, call.arguments};
  for (std::size_t i = 0; i < alone.arguments.size(); ++i) {
    if (auto* tensor = std::get_if<Tensor>(&alone.arguments[i]))
      *tensor = rows_on(signature.parameters[i], axis, *tensor, row, count);
  }
  if (!is_valid(alone)) return;
  const Outcome& answer = subject.accepted(std::move(alone));
  for (std::size_t i = 0; i < is_batched.size(); ++i) {
    if (!is_batched[i]) continue;
    subject.expect_same(promise::batch_invariant,
                        fmt::format("with {} {} alone, {}", axis, row, output_name(call, i)),
                        answer.tensors[i], rows_on(signature.outputs[i], axis, first.tensors[i], row, count));
  }
}

/// A law is never removed, so a formula has OP_accuracy if the one that it `replaces` had it.
Laws laws_of(const Operation& operation, const Laws& replaces = {}) {
  const formulas::Program& program = formulas::program_of(operation);
  std::vector<InputClass> needs;
  for (std::size_t i = 0; i < program.parameters.size() && needs.size() < 16; ++i) {
    if (program.parameters[i].kind != Kind::flag) continue;
    for (const Index value : {0, 1}) {
      needs.push_back({fmt::format("{} is {}", program.parameters[i].name, value != 0),
                       [=](const Call& call) { return std::get<Index>(call.arguments[i]) == value; }});
    }
  }
  Laws laws;
  add_operation_laws(laws, {.source = derived(document::formulas, program.name()),
                            .cells = "Each cell is what some evaluation of the formula can give.",
                            .valid = gen::formula_calls(operation),
                            .traits = gen::formula_traits(operation),
                            .needs = needs,
                            .in_a_batch = check_row_alone});
  if (oracle::accuracy::applies_to(operation) ||
      std::ranges::count(replaces, program.name() + "_accuracy", &Law::name) > 0) {
    add_accuracy_law(laws, derived(document::formulas, program.name()),
                     gen::formula_calls(operation, gen::Inputs::ordinary), gen::formula_traits(operation));
  }
  for (Law& law : laws) {
    law.may_miss_classes = !formulas::is_shipped(program);
    if (program.parameter_axes == 0) law.sizes = gen::SizeDepth::none;
  }
  return laws;
}

/// So that a position out of range shows at once, and not part of the way through a run.
void try_small_cases(const Operation& operation) {
  constexpr Index cases = 24;
  const gen::Family family = gen::formula_calls(operation);
  const gen::Scope scope;
  double work = 0;
  for (Index turn = 0; turn < cases && work < 0x1p22; ++turn) {
    gen::Draw draw(turn, gen::Size::small, turn, scope);
    const Call call = family.draw(draw);
    const oracle::Model model = oracle::model_of(call);
    for (const auto& output : model.outputs) output->reference();
    work += formulas::work_of(formulas::program_of(operation),
                              std::get<formulas::Sizes>(formulas::sizes_of(call)));
  }
}

}  // namespace

Laws shipped_formulas() {
  formulas::register_shipped_formulas();
  Laws laws;
  for (const Operation* operation : all_operations()) {
    if (is_formula(*operation)) std::ranges::move(laws_of(*operation), std::back_inserter(laws));
  }
  return laws;
}

const Operation& define_formula(formulas::Program program) {
  Laws& all = registry();
  const Operation* earlier = find_operation(program.name());
  if (earlier != nullptr && is_formula(*earlier) && formulas::program_of(*earlier).text == program.text)
    return *earlier;
  for (const char* ending : {"_cells", "_same_bits", "_accuracy"}) {
    if (earlier == nullptr && std::ranges::count(all, program.name() + ending, &Law::name) > 0)
      program.source->fail(program.written.name.at,
                           "the name is taken, since there is a law named " + program.name() + ending);
  }
  gen::smallest_sizes(program);
  const Operation& operation = formulas::register_formula(std::move(program));
  replace_laws(laws_of(operation, all));
  try_small_cases(operation);
  return operation;
}

std::vector<const Operation*> define_formulas(formulas::Source source) {
  std::vector<const Operation*> operations;
  for (formulas::Program& program : formulas::programs_in(std::move(source)))
    operations.push_back(&define_formula(std::move(program)));
  return operations;
}

}  // namespace kernlaw::laws
