#include "core/layout.hpp"

#include <cstdlib>
#include <cstring>

namespace kernlaw {
namespace {

/// Calls row(first cell, its row-major position, length, stride) for each run of cells with one stride.
template <class Cell, class Row>
void for_each_row(const BasicView<Cell>& view, Row row) {
  const Index count = cell_count(view.shape);
  Index length = 1;
  std::int64_t stride = 1;
  std::size_t outer = view.shape.size();
  for (; outer > 0 && count > 0; --outer) {
    if (view.shape[outer - 1] == 1) continue;
    if (length == 1) stride = view.strides[outer - 1];
    if (view.strides[outer - 1] != stride * static_cast<std::int64_t>(length)) break;
    length *= view.shape[outer - 1];
  }
  std::array<Index, max_rank> at{};
  std::int64_t offset = 0;
  for (Index position = 0; position < count; position += length) {
    row(view.data + offset, position, length, stride);
    for (std::size_t axis = outer; axis-- > 0;) {
      offset += view.strides[axis];
      if (++at[axis] < view.shape[axis]) break;
      offset -= view.strides[axis] * static_cast<std::int64_t>(at[axis]);
      at[axis] = 0;
    }
  }
}

template <class Cell>
void read_cells(const BasicView<const Cell>& view, Word* cells) {
  for_each_row(view, [&](const Cell* row, Index position, Index length, std::int64_t stride) {
    if (stride == 1) return static_cast<void>(std::memcpy(cells + position, row, length * sizeof(Word)));
    for (Index i = 0; i < length; ++i) {
      cells[position + i] = std::bit_cast<Word>(row[static_cast<std::int64_t>(i) * stride]);
    }
  });
}

}  // namespace

Placement placement(const Tensor& tensor) {
  const auto& axes = tensor.layout.axes;
  const std::size_t rank = tensor.shape.size();
  const bool empty = cell_count(tensor.shape) == 0;
  std::array<std::uint8_t, max_rank> inside_out{};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    std::size_t inside = 0;
    for (std::size_t other = 0; other < rank; ++other) {
      inside += std::pair(axes[other].depth, other) > std::pair(axes[axis].depth, axis) ? 1 : 0;
    }
    inside_out[inside] = static_cast<std::uint8_t>(axis);
  }
  Placement placed{Strides::filled(rank, 0), tensor.layout.offset,
                   tensor.layout.offset + Index{empty ? 0U : 1U}};
  std::int64_t run = 1;
  for (std::size_t i = 0; i < rank; ++i) {
    const std::size_t axis = inside_out[i];
    if (axes[axis].step == 0) continue;
    const auto extent = static_cast<std::int64_t>(empty ? 1 : tensor.shape[axis]);
    const std::int64_t distance = run * std::abs(axes[axis].step);
    if (distance > std::int64_t{1} << 32) return {placed.strides, 0, UINT64_MAX};
    placed.strides[axis] = run * axes[axis].step;
    placed.span += static_cast<Index>(distance * (extent - 1));
    if (axes[axis].step < 0) placed.origin += static_cast<Index>(distance * (extent - 1));
    run = distance * extent + axes[axis].gap;
  }
  return placed;
}

unsigned layout_traits(const Tensor& tensor) {
  const Layout& layout = tensor.layout;
  unsigned traits =
      (layout.offset != 0 ? offset_layout : 0U) | (layout.same_as_previous ? aliased_layout : 0U);
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const AxisLayout& along = layout.axes[axis];
    if (axis > 0 && along.depth < layout.axes[axis - 1].depth) traits |= permuted_layout;
    if (std::abs(along.step) > 1 || along.gap != 0) traits |= stepped_layout;
    if (along.step < 0) traits |= reversed_layout;
    if (along.step == 0) traits |= broadcast_layout;
  }
  return traits;
}

void settle(Tensor& tensor) {
  if ((layout_traits(tensor) & broadcast_layout) == 0) return;
  const std::vector<Word> before = tensor.cells;
  BasicView<const Word> view = contiguous(before.data(), tensor.shape);
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.layout.axes[axis].step == 0) view.strides[axis] = 0;
  }
  read_cells(view, tensor.cells.data());
}

bool is_alias(const Call& call, std::size_t i) {
  const std::vector<Parameter>& parameters = call.operation->parameters;
  if (i == 0 || parameters[i].kind != Kind::tensor || parameters[i - 1].kind != Kind::tensor) return false;
  const auto& tensor = std::get<Tensor>(call.arguments[i]);
  const auto& previous = std::get<Tensor>(call.arguments[i - 1]);
  return tensor.layout.same_as_previous && tensor.shape == previous.shape && tensor.cells == previous.cells;
}

bool is_huge_and_empty(const Shape& shape, Index most) {
  if (cell_count(shape) != 0) return false;
  Shape others = shape;
  std::replace(others.begin(), others.end(), Index{0}, Index{1});
  return cell_count(others) > most;
}

Shape coordinates(Index position, const Shape& shape) {
  Shape at = shape;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    at[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return at;
}

Tensor read(const ConstView& view) {
  Tensor tensor{view.shape, std::vector<Word>(cell_count(view.shape))};
  read_cells(view, tensor.cells.data());
  return tensor;
}

void write(const View& view, std::span<const Word> cells) {
  for_each_row(view, [&](float* row, Index position, Index length, std::int64_t stride) {
    if (stride == 1) return static_cast<void>(std::memcpy(row, &cells[position], length * sizeof(Word)));
    for (Index i = 0; i < length; ++i)
      row[static_cast<std::int64_t>(i) * stride] = float_of(cells[position + i]);
  });
}

void copy_cells(const ConstView& from, float* to) {
  for_each_row(from, [&](const float* row, Index, Index length, std::int64_t stride) {
    float* target = to + (row - from.data);
    if (stride == 1) return static_cast<void>(std::memcpy(target, row, length * sizeof(Word)));
    for (std::int64_t i = 0; i < static_cast<std::int64_t>(length); ++i) target[i * stride] = row[i * stride];
  });
}

Call read(const Invocation& invocation) {
  struct Reader {
    Value operator()(const View& view) const { return read(view); }
    Value operator()(const TapeView& views) const {
      Tape tape;
      for (const EntryView& view : views) {
        Entry& entry = tape.emplace_back(Entry{view.operands, view.recorded_shape, read(view.value)});
        for (const View& saved : view.saved) entry.saved.push_back(read(saved));
        if (view.grad) entry.grad = read(*view.grad);
      }
      return tape;
    }
  };
  Call call{invocation.operation, {}};
  call.arguments.reserve(invocation.arguments.size());
  for (const Invocation::Value& argument : invocation.arguments) {
    call.arguments.push_back(std::visit(
        []<class V>(const V& value) -> Value {
          if constexpr (std::is_invocable_v<Reader, const V&>) {
            return Reader{}(value);
          } else {
            return value;
          }
        },
        argument));
  }
  return call;
}

}  // namespace kernlaw
