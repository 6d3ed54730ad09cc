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

Cells cells_of(const View& view) {
  const Tensor copy = read(view);
  Cells cells(copy.cells.size());
  std::ranges::transform(copy.cells, cells.begin(), float_of);
  return cells;
}

View stretched(const View& view, const Shape& shape) {
  View wide{view.data, shape, Strides::filled(shape.size(), 0)};
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] != 1) wide.strides[shape.size() - view.shape.size() + axis] = view.strides[axis];
  }
  return wide;
}

Invocation with_cells(const Invocation& call, std::string_view name, Cells& cells) {
  return with(call, name, contiguous(cells.data(), call.tensor(name).shape));
}

float stray_read(const Invocation& call, const float* origin, std::int64_t offset) {
  const auto place = static_cast<std::size_t>(origin - call.buffer.data() + offset);
  return place < call.buffer.size() ? call.buffer[place] : float_of(guard_word);
}

Cells misread(const Invocation& call, const View& view, const Strides& strides) {
  Cells cells(cell_count(view.shape));
  Shape at = Shape::filled(view.shape.size(), 0);
  for (float& value : cells) {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < at.size(); ++axis)
      offset += static_cast<std::int64_t>(at[axis]) * strides[axis];
    value = stray_read(call, view.data, offset);
    advance(at, view.shape);
  }
  return cells;
}

void overrun_result(const Invocation& call, Index count) {
  const View& out = call.results[0];
  const std::span<float> after = call.buffer.subspan(out.data - call.buffer.data() + cell_count(out.shape));
  std::fill_n(after.begin(), std::min<Index>(count, after.size()), 0.0F);
}

void unwrite_result(const Invocation& call) {
  std::fill_n(call.results[0].data, cell_count(call.results[0].shape), float_of(poison_word));
}

}  // namespace kernlaw::faults
