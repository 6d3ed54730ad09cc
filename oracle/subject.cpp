#include "core/layout.hpp"
#include "oracle/model.hpp"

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
  const Outcome outcome =
      evaluate(model, cells <= most_rational_cells ? rational_arithmetic : integer_arithmetic);

  Reply reply = outcome.refusal ? Reply::refuse(*outcome.refusal) : Reply{};
  reply.numbers = outcome.numbers;
  reply.shapes.resize(outcome.tensors.size());
  std::vector<View> in_place;
  for_each_tensor(invocation, [&](const View& view, bool written) {
    if (written) in_place.push_back(view);
  });
  for (std::size_t i = 0; i < outcome.tensors.size(); ++i) {
    const Tensor& tensor = outcome.tensors[i];
    const bool fits_in_place = i < in_place.size() && in_place[i].shape == tensor.shape;
    if (!fits_in_place) reply.shapes[i] = tensor.shape;
    const View& target = fits_in_place ? in_place[i] : invocation.results.at(i);
    if (target.shape == tensor.shape) write(target, tensor.cells);
  }
  return reply;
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
