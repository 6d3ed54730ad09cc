#include "laws/engine/answers.hpp"

#include "core/limits.hpp"
#include "formulas/sizes.hpp"

namespace kernlaw {
namespace {

constexpr Index fewest_substantial_cells = 4;

bool sums_over_a_named_axis(const Signature& signature) {
  return std::ranges::any_of(signature.axes, [&](const std::string& axis) {
    return std::ranges::all_of(signature.outputs, [&](const Operand& output) {
      return output.get<Axes>() != nullptr && std::ranges::count(*output.get<Axes>(), axis) == 0;
    });
  });
}

}  // namespace

bool is_substantial(const Call& call, const oracle::Model& model) {
  if (model.refused() || call.operation->inner) return false;
  const Signature& signature = signature_of(*call.operation);
  if (!signature.takes_tensors()) return true;
  const Index input_cells = largest_argument(call);
  return std::ranges::any_of(model.outputs, [&](const auto& output) {
    const Index cells = cell_count(output->shape);
    if (cells == 0 || input_cells == 0 || std::max(cells, input_cells) < fewest_substantial_cells)
      return false;
    if (signature.formula) {
      bool reduces = false;
      signature.formula->for_each_step(
          [&](const auto&, const formulas::Node& node) { reduces = reduces || node.is_reduction(); });
      return !reduces || output->terms_per_cell() > 1;
    }
    if (sums_over_a_named_axis(signature)) return output->terms_per_cell() > 1;
    // Arithmetic along an axis keeps the number of cells only if that axis has one place.
    const bool works_along_axis = std::ranges::count(signature.parameters, Kind::axis, &Operand::kind) == 1;
    return !works_along_axis || cells != input_cells || output->terms_per_cell() > 1 || output->is_copy();
  });
}

void Answers::note_judged(const Call& call, const oracle::Model& model) {
  (model.refused() ? invalid : valid).insert(call.operation);
  if (is_substantial(call, model)) ++substantial[call.operation].judged;
}

void Answers::note_declined(const Call& call, const oracle::Model& model) {
  if (!model.refused()) declined.insert(call.operation);
  if (is_substantial(call, model)) ++substantial[call.operation].declined;
}

Answers& Answers::operator+=(const Answers& other) {
  valid.insert(other.valid.begin(), other.valid.end());
  invalid.insert(other.invalid.begin(), other.invalid.end());
  declined.insert(other.declined.begin(), other.declined.end());
  confined.insert(other.confined.begin(), other.confined.end());
  for (const auto& [operation, count] : other.substantial) {
    substantial[operation].judged += count.judged;
    substantial[operation].declined += count.declined;
  }
  for (const auto& [operation, cells] : other.accuracy) accuracy[operation] += cells;
  return *this;
}

}  // namespace kernlaw
