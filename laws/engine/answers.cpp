#include "laws/engine/answers.hpp"

#include "core/layout.hpp"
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

/// Repeated cells hide faults: softmax is the same on any constant row, and x - x is the same for any x.
bool has_varied_inputs(const Call& call) {
  bool repeats = false;
  bool varies = false;
  for_each_tensor(call, [&](const Tensor& tensor, bool) {
    repeats = repeats || (layout_traits(tensor) & broadcast_layout) != 0 || tensor.layout.same_as_previous;
    varies = varies || std::ranges::adjacent_find(tensor.cells, std::not_equal_to()) != tensor.cells.end();
  });
  return !repeats && (varies || largest_argument(call) < fewest_substantial_cells);
}

}  // namespace

bool is_substantial(const Call& call, const oracle::Model& model) {
  if (model.refused() || call.operation->inner) return false;
  const Signature& signature = signature_of(*call.operation);
  if (!signature.formula && !signature.takes_tensors()) return true;
  if (signature.formula && signature.axes.empty())
    return largest_argument(call) < fewest_substantial_cells || has_varied_inputs(call);
  if (!has_varied_inputs(call)) return false;
  const Index input_cells = largest_argument(call);
  return std::ranges::any_of(model.outputs, [&](const auto& output) {
    const Index cells = cell_count(output->shape);
    if (cells == 0 || input_cells == 0 || std::max(cells, input_cells) < fewest_substantial_cells)
      return false;
    if (signature.formula) {
      bool reduces = false;
      signature.formula->for_each_live_node(
          [&](const auto&, const formulas::Node& node) { reduces = reduces || node.is_reduction(); });
      return !reduces || output->terms_per_cell() > 1;
    }
    if (sums_over_a_named_axis(signature)) return output->terms_per_cell() > 1;
    // A reduction whose result has as many cells as its input ran over an axis of extent 1, which is trivial.
    const bool works_along_axis = std::ranges::count(signature.parameters, Kind::axis, &Operand::kind) == 1;
    return !works_along_axis || cells != input_cells || output->terms_per_cell() > 1 || output->is_copy();
  });
}

SharpCalls& SharpCalls::operator+=(const SharpCalls& other) {
  sharp += other.sharp;
  untold += other.untold;
  large_sharp += other.large_sharp;
  large_untold += other.large_untold;
  return *this;
}

void Answers::note_judged(const Call& call, const oracle::Model& model,
                          std::span<const oracle::Accuracy> cells) {
  (model.refused() ? invalid : valid).insert(call.operation);
  for (const oracle::Accuracy& of_output : cells) accuracy[call.operation] += of_output;
  if (!is_substantial(call, model)) return;
  ++substantial[call.operation].judged;
  if (cells.empty()) return;
  std::vector<SharpCalls>& counts = sharp_calls[call.operation];
  counts.resize(cells.size());
  const bool is_large = largest_argument(call) > 64;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const bool is_sharp = !cells[i].is_mostly_blunt();
    ++(is_sharp ? counts[i].sharp : counts[i].untold);
    if (is_large) ++(is_sharp ? counts[i].large_sharp : counts[i].large_untold);
  }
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
  for (const auto& [operation, counts] : other.sharp_calls) {
    std::vector<SharpCalls>& own = sharp_calls[operation];
    own.resize(std::max(own.size(), counts.size()));
    for (std::size_t i = 0; i < counts.size(); ++i) own[i] += counts[i];
  }
  return *this;
}

}  // namespace kernlaw
