#include "oracle/reply.hpp"

#include "core/layout.hpp"

namespace kernlaw::oracle {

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

}  // namespace kernlaw::oracle
