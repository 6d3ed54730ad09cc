#include "laws/engine/failures/range_advice.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "core/word.hpp"
#include "formulas/reference.hpp"
#include "laws/memory/frame.hpp"

namespace kernlaw {
namespace {

std::string where_it_is_largest(const Counterexample& example) {
  const oracle::Model model = oracle::model_of(example.input);
  for (std::size_t i = 0; i < model.outputs.size(); ++i) {
    if (output_name(example.input, i) != example.failure.mismatch->tensor) continue;
    const std::string line = model.outputs[i]->line_of_largest_step();
    if (!line.empty()) return "\nThe reference's largest step here is at " + line;
  }
  return "";
}

}  // namespace

float largest_magnitude(const Call& call) {
  Word largest = 0;
  for_each_tensor(call, [&](const Tensor& tensor, bool) {
    if (!is_float(tensor.element)) return;
    for (const Word cell : tensor.cells) largest = std::max(largest, is_finite(cell) ? magnitude(cell) : 0);
  });
  return float_of(largest);
}

Call clamped(Call call, float most) {
  for_each_tensor(call, [most](Tensor& tensor, bool) {
    if (!is_float(tensor.element)) return;
    for (Word& cell : tensor.cells)
      cell = is_finite(cell) ? word_of(std::clamp(float_of(cell), -most, most)) : cell;
  });
  return call;
}

std::string range_advice(const Counterexample& example, const std::function<bool(float)>& passes) {
  const std::optional<Mismatch>& mismatch = example.failure.mismatch;
  if (!is_formula(*example.input.operation) || example.cause.explained_by() != freedom::none || !mismatch ||
      is_finite(mismatch->actual.cells[mismatch->shown()]) ||
      !is_finite(mismatch->expected.cells[mismatch->shown()]))
    return "";
  // The advice names the next range down from the one that passed, to leave a margin for longer sums.
  constexpr std::array magnitudes{0x1p48F, 0x1p24F, 0x1p16F, 0x1p12F, 0x1p8F, 0x1p4F, 0x1p3F};
  const float largest = largest_magnitude(example.input);
  const bool is_of_a_reference = formulas::reference_of(*example.input.operation) != nullptr;
  // No cell that is drawn for a reference is far from 1.
  const float least_large = is_of_a_reference ? 0x1p4F : 0x1p10F;
  for (std::size_t i = 0; i + 1 < magnitudes.size() && largest >= least_large; ++i) {
    if (magnitudes[i] >= largest || magnitudes[i] < least_large / 4 || !passes(magnitudes[i])) continue;
    return fmt::format(
        "With every input in [-{0}, {0}] it passes. If the kernel never gets more, declare that range {1}",
        static_cast<Index>(magnitudes[i + 1]),
        is_of_a_reference ? "with kernlaw.tensor(..., range=...)." + where_it_is_largest(example)
                          : "in the formula.");
  }
  return "";
}

}  // namespace kernlaw
