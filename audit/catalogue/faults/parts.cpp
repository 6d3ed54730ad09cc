#include "audit/catalogue/faults/parts.hpp"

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

void assign(const View& to, const View& from) {
  for_each_cell([](float& target, float source) { target = source; }, to, from);
}

void clear(const View& view) {
  for_each_cell([](float& value) { value = 0; }, view);
}

View from_on(View view, std::size_t axis, Index start) {
  view.shape[axis] -= std::min(start, view.shape[axis]);
  if (cell_count(view.shape) > 0) view.data += static_cast<std::int64_t>(start) * view.strides[axis];
  return view;
}

View swapped(View view, std::size_t first, std::size_t second) {
  std::swap(view.shape[first], view.shape[second]);
  std::swap(view.strides[first], view.strides[second]);
  return view;
}

Cells cells_of(const View& view) {
  Cells cells(cell_count(view.shape));
  const View copy = contiguous(cells.data(), view.shape);
  if (view.shape.size() < 2 || view.strides.back() == 1) {
    assign(copy, view);
  } else {
    write(copy, read(view).cells);  // `read` goes by tiles, which a large transposed view needs.
  }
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
