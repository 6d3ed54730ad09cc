#include "core/layout.hpp"
#include "oracle/model.hpp"
#include "oracle/reply.hpp"

namespace kernlaw::oracle {
namespace {

/// Rationals would take most of a run on the larger calls, so those use the integer tier.
constexpr Index most_rational_cells = 128;

Reply answer_in_place(const Invocation& invocation) {
  const Call call = read(invocation);
  Index cells = 0;
  for_each_tensor(call, [&](const Tensor& tensor, bool) { cells += tensor.cells.size(); });
  const Model model = model_of(call);
  for (const Output& output : model.outputs) cells += cell_count(output.shape);
  const Arithmetic& tier = cells <= most_rational_cells ? rational_arithmetic : integer_arithmetic;
  return reply_with(evaluate(model, tier), invocation);
}

}  // namespace

std::unique_ptr<KernelSubject> subject() {
  auto oracle = std::make_unique<KernelSubject>();
  for (const Operation* operation : all_operations()) oracle->offer(*operation, answer_in_place);
  oracle->info().unbounded = true;
  oracle->info().is_ours = true;
  return oracle;
}

}  // namespace kernlaw::oracle
