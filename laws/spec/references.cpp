#include "laws/spec/references.hpp"

#include <fmt/format.h>

#include "core/unregistered.hpp"
#include "formulas/library.hpp"
#include "generators/formulas/fitting.hpp"
#include "generators/formulas/formula_calls.hpp"
#include "laws/spec/families.hpp"

namespace kernlaw::laws {
namespace {

/// The work, in the steps of formulas/sizes.hpp, of the drawn cases of `cells` in a default run.
constexpr double work_of_a_run = 0x1p32;
constexpr double fewest_cases = 16;
/// About 2^31 such steps.
constexpr Index cost_of_real_sizes = 400'000'000;

/// A reference may have thousands of ops, or parameters of a fixed and large size.
Index affordable_cases(const Operation& operation, const gen::Scope& scope) {
  constexpr Index samples = 8;
  const formulas::Program& program = formulas::program_of(operation);
  double work = program.reference->outline.overhead;
  for (Index turn = 0; turn < samples; ++turn) {
    gen::Draw draw(turn, gen::Size::small, turn, scope);
    if (const auto sizes =
            gen::draw_sizes(draw, program, signature_of(operation), gen::Inputs::of_every_kind))
      work += formulas::work_of(program, *sizes) / samples;
  }
  return static_cast<Index>(std::max(work_of_a_run / (work + 1), fewest_cases));
}

/// Each case is recorded in Python, which takes as long as judging a large one.
gen::CoveringBudget covering_of(const Law& law, const formulas::Outline& outline) {
  const double share = is_cells_law(law) ? 1 : 0.125;
  const double cases = std::clamp(work_of_a_run / (outline.overhead + 1), fewest_cases, 1500.0);
  return {.cost = static_cast<Index>(share * 0x1p27),
          .cases = static_cast<Index>(share * cases),
          .cost_of_a_call = Index{1} << 16};
}

Laws laws_of_reference(const Operation& operation) {
  const formulas::Program& program = formulas::program_of(operation);
  const Source source = derived(document::formulas, program.name());
  const gen::Family ordinary = gen::formula_calls(operation, gen::Inputs::ordinary);
  Laws laws;
  add_operation_laws(laws, {.source = source,
                            .cells = "Each cell is what some evaluation of the reference's steps can give.",
                            .valid = gen::formula_calls(operation),
                            .traits = gen::formula_traits(operation)});
  // Other bits are excused if both answers are right, and only `accuracy` can tell that of every reference.
  Law& same_bits = laws[1];
  same_bits.cases = gen::everyday(ordinary);
  same_bits.criterion = oracle::Criterion::accuracy;
  same_bits.one_case_in = 8;
  add_accuracy_law(laws, source, ordinary, gen::formula_traits(operation));
  for (Law& law : laws) {
    if (const auto& examples = program.reference->examples; examples && judges_values(law))
      law.first_case = std::make_shared<const Call>(Call{&operation, *examples});
    law.may_miss_classes = true;
    law.affordable_cases = std::bind_front(affordable_cases, std::cref(operation));
    law.most_sized_cost = cost_of_real_sizes / (judges_values(law) ? 1 : 16);
    law.covering = covering_of(law, program.reference->outline);
    if (program.parameter_axes == 0) law.sizes = gen::SizeDepth::none;
  }
  return laws;
}

}  // namespace

const Operation& define_reference(formulas::Program heading, std::unique_ptr<oracle::Recorder> recorder) {
  const Operation& operation = formulas::register_formula(std::move(heading));
  oracle::register_recordings(operation, std::make_shared<oracle::Recordings>(std::move(recorder)));
  replace_laws(laws_of_reference(operation));
  return operation;
}

std::shared_ptr<const Operation> single_call_operation(const std::vector<std::string>& labels,
                                                       const std::vector<Tensor>& results) {
  formulas::Program program{.reference = std::make_shared<const formulas::Reference>()};
  for (std::size_t i = 0; i < labels.size(); ++i)
    program.results.push_back(
        {.name = fmt::format("out{}", i), .element = results.at(i).element, .label = labels[i]});
  const auto shared = std::make_shared<const formulas::Program>(std::move(program));
  return unregistered_operation({"reference", {}, shared->results, shared});
}

}  // namespace kernlaw::laws
