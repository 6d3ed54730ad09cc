#include "subjects/faults/parts.hpp"

#include "kernlaw/impl.hpp"

namespace kernlaw::faults {

Reply right(const Invocation& call) {
  static const std::unique_ptr<KernelSubject> implementation = impl::subject();
  return implementation->run(call);
}

Kernel spoiled(const std::function<void(const Invocation&)>& spoil) {
  return [spoil](const Invocation& call) {
    Reply reply = right(call);
    if (reply.status == Reply::Status::done) spoil(call);
    return reply;
  };
}

float& cell(const View& view, Index position) {
  float* address = view.data;
  for (std::size_t axis = view.shape.size(); axis-- > 0; position /= view.shape[axis]) {
    address += static_cast<std::int64_t>(position % view.shape[axis]) * view.strides[axis];
  }
  return *address;
}

Tensor tensor(const Shape& shape, const std::vector<float>& values) {
  Tensor made{shape, std::vector<Word>(cell_count(shape))};
  for (std::size_t i = 0; i < made.cells.size(); ++i) made.cells[i] = word_of(values[i % values.size()]);
  return made;
}

}  // namespace kernlaw::faults
