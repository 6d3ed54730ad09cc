#include "oracle/model.hpp"

#include <unordered_map>

#include "core/layout.hpp"
#include "core/room.hpp"
#include "formulas/library.hpp"
#include "formulas/reference.hpp"
#include "oracle/accuracy/formula_kernel.hpp"
#include "oracle/bit_exact/models/builders.hpp"
#include "oracle/intervals/interval_output.hpp"
#include "oracle/reference/reference_model.hpp"

namespace kernlaw::oracle {
namespace {

using ModelTable = std::unordered_map<const Operation*, std::function<Model(const Call&)>>;

/// Registers the shipped formulas just after the built-in operations, before any other static initialiser.
struct ShippedFormulas {
  ShippedFormulas() { formulas::register_shipped_formulas(); }
};
[[gnu::init_priority(102)]] const ShippedFormulas shipped_formulas;

ModelTable& model_table() {
  static ModelTable table{
#define OPERATION(name, parameters, results) {&op::name, models::name},
#define INNER OPERATION
#include "core/operations.def"
#undef OPERATION
#undef INNER
  };
  return table;
}

/// The specification's answer. Bit-exact outputs are computed in `arithmetic`, or in hardware if null.
Outcome outcome_of(const Model& model, const Arithmetic* arithmetic) {
  Outcome outcome{std::nullopt, {}, model.numbers};
  if (model.refused()) outcome.refusal = model.refusals.front();
  for (const auto& output : model.outputs) {
    require_room(cell_count(output->shape), "the result");
    const auto* stated = dynamic_cast<const BitExactOutput*>(output.get());
    Tensor& tensor = outcome.tensors.emplace_back(
        stated != nullptr && arithmetic != nullptr ? stated->cells_in(*arithmetic) : output->reference());
    // A formula's reference() comes from doubles. A small result is worth the precision of MPFR.
    constexpr Index most_precise_cells = 128;
    if (stated != nullptr || arithmetic == nullptr || tensor.cells.size() > most_precise_cells) continue;
    for (Index cell = 0; cell < tensor.cells.size(); ++cell) tensor.cells[cell] = output->reference_at(cell);
  }
  return outcome;
}

/// Answers as a subject would: each tensor is written in place if it fits there, and else to its result.
Reply reply_with(const Outcome& outcome, const Invocation& invocation) {
  Reply reply = outcome.refusal ? Reply::refuse(*outcome.refusal) : Reply{};
  reply.numbers = outcome.numbers;
  reply.shapes.resize(outcome.tensors.size());
  std::vector<View> in_place;
  for_each_tensor(invocation, [&](const View& view, bool written) {
    if (written) in_place.push_back(view);
  });
  // Fresh results come first, unless the call is refused.
  const std::size_t fresh = outcome.refusal ? 0 : invocation.operation->results.size();
  for (std::size_t i = 0; i < outcome.tensors.size(); ++i) {
    const Tensor& tensor = outcome.tensors[i];
    const bool fits_in_place =
        i >= fresh && i - fresh < in_place.size() && in_place[i - fresh].shape == tensor.shape;
    if (!fits_in_place) reply.shapes[i] = tensor.shape;
    const View& target = fits_in_place ? in_place[i - fresh] : invocation.results.at(i);
    if (target.shape == tensor.shape) write(target, tensor.cells);
  }
  return reply;
}

Reply answer_in_place(const Invocation& invocation) {
  // Rationals are too slow for all but small calls, and software integers for the largest.
  constexpr Index most_rational_cells = 128;
  constexpr Index most_integer_cells = 1 << 13;
  const Call call = read(invocation);
  Index cells = 0;
  for_each_tensor(call, [&](const Tensor& tensor, bool) { cells += tensor.cells.size(); });
  const Model model = model_of(call);
  for (const auto& output : model.outputs) cells += cell_count(output->shape);
  const Arithmetic* tier = cells <= most_rational_cells ? &rational_arithmetic : &integer_arithmetic;
  return reply_with(outcome_of(model, cells <= most_integer_cells ? tier : nullptr), invocation);
}

}  // namespace

std::vector<Shape> Model::output_shapes() const {
  std::vector<Shape> shapes;
  shapes.reserve(outputs.size());
  for (const auto& output : outputs) shapes.push_back(output->shape);
  return shapes;
}

void register_model(const Operation& operation, std::function<Model(const Call&)> model) {
  model_table()[&operation] = std::move(model);
}

Model model_of(const Call& call, Criterion criterion) {
  if (formulas::reference_of(*call.operation) != nullptr) return reference_model(call, criterion);
  const auto found = model_table().find(call.operation);
  if (found == model_table().end() && !is_formula(*call.operation))
    throw InputError(std::string(call.operation->name) + " has no model");
  Model model = found != model_table().end() ? found->second(call) : intervals::formula_model(call);
  const bool writes_nothing = model.outputs.empty();
  bool huge = std::ranges::any_of(
      model.outputs, [](const auto& output) { return is_huge_and_empty(output->shape, max_cells); });
  for_each_tensor(call, [&](const Tensor& tensor, bool written) {
    if (written && writes_nothing) model.outputs.push_back(models::unchanged(tensor));
    huge = huge || is_huge_and_empty(tensor.shape, max_cells);
  });
  const Element dtype = element_of(call);
  for (const auto& output : model.outputs) output->element = dtype;
  if (is_formula(*call.operation)) {
    // The signature lists the fresh results first, and a refused call has none of them.
    const std::size_t lacking = signature_of(*call.operation).outputs.size() - model.outputs.size();
    for (std::size_t i = 0; i < model.outputs.size(); ++i)
      model.outputs[i]->element = output_element(call, lacking + i);
  }
  model.unusual = model.unusual || (huge && !model.refused());
  if (criterion == Criterion::accuracy && is_formula(*call.operation))
    return accuracy::formula_model(call, std::move(model));
  return model;
}

bool is_refused(const Call& call) {
  return is_formula(*call.operation) ? std::holds_alternative<formulas::Misfit>(formulas::sizes_of(call))
                                     : model_of(call).refused();
}

Freedoms relevant_freedoms(const Model& model) {
  Freedoms relevant = freedom::none;
  if (model.refusals.size() > 1) relevant |= freedom::check_order;
  if (model.unusual) relevant |= freedom::refuse_unusual;
  for (const auto& output : model.outputs) relevant |= output->relevant_freedoms();
  return relevant;
}

void confirm(const Call& call) {
  const Model model = model_of(call);
  for (const auto& output : model.outputs) output->confirm();
}

Outcome answer(const Call& call) {
  validate(call);
  return outcome_of(model_of(call), &integer_arithmetic);
}

std::unique_ptr<KernelSubject> subject() {
  auto oracle = std::make_unique<KernelSubject>();
  for (const auto& [operation, model] : model_table()) oracle->offer(*operation, answer_in_place);
  for (const Operation* operation : all_operations()) {
    if (is_formula(*operation) && formulas::reference_of(*operation) == nullptr)
      oracle->offer(*operation, answer_in_place);
  }
  oracle->info().unbounded = true;
  oracle->info().is_ours = true;
  oracle->info().elements = float_dtypes();
  return oracle;
}

}  // namespace kernlaw::oracle
