// Finds the quotients, such as amax / 448, that must be exact where they are a power of two. A scale's
// exponent hangs on that.
#include "formulas/passes/passes.hpp"

namespace kernlaw::formulas {
namespace {

/// Whether a product with the reciprocal gives 1 too, in either precision.
bool divides_itself_exactly(const Node& divisor) {
  const double wide = divisor.number;
  const auto single = static_cast<float>(wide);
  return divisor.op == Op::literal && single == wide && single * (1 / single) == 1 && wide * (1 / wide) == 1;
}

/// A value `is_rounded` by every kernel if it is only stored, or goes into log2. Before a sum it may be fused
/// instead.
void mark_scales(Node& node, bool is_rounded, std::vector<bool>& is_always_rounded) {
  if (node.op == Op::defined && !is_rounded) is_always_rounded[node.which] = false;
  if (node.op == Op::divide) node.is_scale = is_rounded && divides_itself_exactly(node.operands[1]);
  const bool passes_on =
      node.op == Op::abs || node.op == Op::maximum || node.op == Op::minimum || node.op == Op::cast;
  for (Node& operand : node.operands)
    mark_scales(operand, node.op == Op::log2 || (passes_on && is_rounded), is_always_rounded);
}

}  // namespace

void find_scales(Program& program) {
  std::vector<bool> is_always_rounded(program.definitions.size(), true);
  for (std::size_t i = program.definitions.size(); i-- > 0;) {
    if (!program.definitions[i].is_dead)
      mark_scales(program.definitions[i].value, is_always_rounded[i], is_always_rounded);
  }
}

}  // namespace kernlaw::formulas
