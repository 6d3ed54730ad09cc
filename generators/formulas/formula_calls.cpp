#include "generators/formulas/formula_calls.hpp"

#include "core/layout.hpp"
#include "core/limits.hpp"
#include "generators/formulas/fitting.hpp"
#include "generators/formulas/opening.hpp"

namespace kernlaw::gen {
namespace {

/// The first columns of a wider matrix are the view that a model's kernels meet most, and often the only one
/// that they do not copy first.
void pad_rows(Draw& draw, Call& call) {
  for_each_tensor(call, [&](Tensor& tensor, bool) {
    if (tensor.shape.size() < 2) return;
    tensor.layout = {};
    if (!draw.one_in(3)) draw.pad_rows(tensor.layout, tensor.shape.size());
  });
}

Call draw_formula_call(Draw& draw, const Operation& operation, const Landmarks& landmarks, Inputs inputs) {
  const formulas::Program& program = formulas::program_of(operation);
  const std::vector<Index> scripted =
      draw.opening ? opening_extents(draw, program, landmarks) : std::vector<Index>();
  std::optional<formulas::Sizes> sizes = draw_sizes(draw, program, signature_of(operation), inputs, scripted);
  // Such a call is outside the limits, so the caller will draw again.
  if (!sizes) sizes = smallest_sizes(program);
  Call call{&operation, {}};
  for (std::size_t i = 0; i < program.parameters.size(); ++i) {
    const Operand& parameter = program.parameters[i];
    if (parameter.is_tensor()) {
      call.arguments.emplace_back(draw.bare_tensor(sizes->shape_of(program.axes_of[i]),
                                                   parameter.is_in_place(),
                                                   parameter.element.value_or(draw.scope.element)));
    } else if (parameter.kind == Kind::scalar) {
      call.arguments.emplace_back(fixed_value<Scalar>(draw.scope.limits, parameter.name)
                                      .value_or(Scalar{word_of(parameter.domain->least)}));
    } else {
      call.arguments.emplace_back(sizes->integers[i]);
    }
  }
  const bool may_be_padded = draw.size < Size::large && draw.target == nullptr &&
                             (traits_among(draw.scope.limits.layouts) & stepped_layout) != 0;
  if (may_be_padded && draw.one_in(10)) pad_rows(draw, call);
  for (std::size_t i = 0; i < program.parameters.size(); ++i) {
    if (program.parameters[i].is_contiguous) std::get<Tensor>(call.arguments[i]).layout = {};
  }
  call = draw.maybe_aliased(std::move(call));
  if (draw.target == nullptr) draw_values(draw, landmarks, *sizes, call, inputs);
  return call;
}

Traits traits_of_cells(const ValueDomain& domain) {
  Traits traits = trait::all_finite;
  if (domain.besides && !is_finite(*domain.besides))
    traits |= is_nan(*domain.besides) ? trait::quiet_nan : trait::infinite;
  return domain.has_range() ? traits : traits | trait::negative_zero | trait::subnormal | trait::largest;
}

}  // namespace

Family formula_calls(const Operation& operation, Inputs inputs) {
  const auto landmarks = std::make_shared<const Landmarks>(formulas::program_of(operation));
  Family family{&operation,
                [&operation, landmarks, inputs](Draw& draw) {
                  return draw_formula_call(draw, operation, *landmarks, inputs);
                },
                Size::large};
  family.refill = [landmarks, inputs](Draw& draw, Call& call) {
    // The cells go first, since `sizes_of` would check positions that are not drawn yet.
    for_each_tensor(call, [](Tensor& tensor, bool) { tensor.cells.clear(); });
    draw_values(draw, *landmarks, std::get<formulas::Sizes>(formulas::sizes_of(call)), call, inputs);
  };
  return family;
}

Traits formula_traits(const Operation& operation) {
  const auto of_layout = [](unsigned layouts) { return layouts << trait::first_layout_bit; };
  Traits traits = trait::contiguous | trait::offset;
  for (const Operand& parameter : signature_of(operation).parameters) {
    if (!parameter.is_tensor()) continue;
    const std::size_t rank = parameter.get<Axes>()->size();
    if (dtype_of(parameter.element.value_or(default_dtype)).has_infinity())
      traits |= traits_of_cells(*parameter.domain);
    if (takes_stray_nan(parameter)) traits |= trait::quiet_nan;
    if (parameter.is_contiguous) continue;
    if (rank >= 1) traits |= trait::past_tile | of_layout(stepped_layout | reversed_layout);
    if (rank >= 1 && !parameter.is_in_place() && !parameter.holds_integers()) traits |= trait::broadcast;
    if (rank >= 2) traits |= of_layout(permuted_layout);
  }
  return traits;
}

}  // namespace kernlaw::gen
