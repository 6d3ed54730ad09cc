// Moving cells between tensors and views.
#include <cstdlib>
#include <cstring>

#include "core/layout.hpp"

namespace kernlaw {
namespace {

/// About as many as stay in a processor's nearest caches.
constexpr Index cached_cells = Index{1} << 14;

/// Calls visit(offset, position) for each coordinate of the first `outer` axes, the last of which is
/// `length` row-major positions apart. The axis `skipped` stays at 0.
template <class Visit>
void for_each_start(const Shape& shape, const Strides& strides, std::size_t outer, std::size_t skipped,
                    Index length, Visit visit) {
  std::array<Index, max_rank> at{};
  std::int64_t offset = 0;
  Index position = 0;
  for (bool more = true; more;) {
    visit(offset, position);
    more = false;
    Index distance = length;
    for (std::size_t axis = outer; axis-- > 0; distance *= shape[axis]) {
      if (axis == skipped) continue;
      offset += strides[axis];
      position += distance;
      more = ++at[axis] < shape[axis];
      if (more) break;
      offset -= strides[axis] * static_cast<std::int64_t>(at[axis]);
      position -= distance * at[axis];
      at[axis] = 0;
    }
  }
}

/// The axis among the first `outer` whose cells lie closer together than `stride`, or else max_rank.
std::size_t closer_axis(const Shape& shape, const Strides& strides, std::size_t outer, std::int64_t stride) {
  std::size_t closest = max_rank;
  for (std::size_t axis = 0; axis < outer; ++axis) {
    if (shape[axis] == 1 || strides[axis] == 0 || std::abs(strides[axis]) >= std::abs(stride)) continue;
    closest = axis;
    stride = strides[axis];
  }
  return closest;
}

/// Calls row(first cell, its row-major position, length, stride) for runs of cells with one stride, which
/// together hold each cell once.
template <class Cell, class Row>
void for_each_row(const BasicView<Cell>& view, Row row) {
  const Index count = cell_count(view.shape);
  if (count == 0) return;
  Index length = 1;
  std::int64_t stride = 1;
  std::size_t outer = view.shape.size();
  for (; outer > 0; --outer) {
    if (view.shape[outer - 1] == 1) continue;
    if (length == 1) stride = view.strides[outer - 1];
    if (view.strides[outer - 1] != stride * static_cast<std::int64_t>(length)) break;
    length *= view.shape[outer - 1];
  }
  const std::size_t across =
      count > cached_cells ? closer_axis(view.shape, view.strides, outer, stride) : max_rank;
  if (across == max_rank) {
    for_each_start(view.shape, view.strides, outer, across, length, [&](std::int64_t offset, Index position) {
      row(view.data + offset, position, length, stride);
    });
    return;
  }

  // Whole rows of a large transposed view would miss the cache at every cell, so it goes by tiles.
  constexpr Index tile_rows = 128;
  constexpr Index tile_columns = 32;
  const Index rows = view.shape[across];
  Index pitch = length;
  for (std::size_t axis = across + 1; axis < outer; ++axis) pitch *= view.shape[axis];
  for_each_start(view.shape, view.strides, outer, across, length, [&](std::int64_t offset, Index position) {
    for (Index top = 0; top < rows; top += tile_rows) {
      for (Index left = 0; left < length; left += tile_columns) {
        Cell* const column = view.data + offset + static_cast<std::int64_t>(left) * stride;
        for (Index i = top; i < std::min(rows, top + tile_rows); ++i) {
          row(column + static_cast<std::int64_t>(i) * view.strides[across], position + i * pitch + left,
              std::min(tile_columns, length - left), stride);
        }
      }
    }
  });
}

bool is_row_major(const ConstView& view) {
  std::int64_t run = 1;
  for (std::size_t axis = view.shape.size(); axis-- > 0;) {
    if (view.shape[axis] != 1 && view.strides[axis] != run) return false;
    run *= static_cast<std::int64_t>(view.shape[axis]);
  }
  return true;
}

/// Narrow cells that are not neighbours are gathered, and converted this many at a time.
constexpr Index gathered_cells = 256;

template <class Cell>
void read_rows(const BasicView<const Cell>& view, Word* words) {
  for_each_row(view, [&](const Cell* row, Index position, Index length, std::int64_t stride) {
    if constexpr (std::is_same_v<Cell, float>) {
      if (stride == 1) return void(std::memcpy(words + position, row, length * sizeof(Word)));
      for (Index i = 0; i < length; ++i)
        words[position + i] = word_of(row[static_cast<std::int64_t>(i) * stride]);
    } else {
      if (stride == 1) return words_from_cells(row, length, view.element, words + position);
      std::array<Cell, gathered_cells> run;
      for (Index done = 0; done < length; done += run.size()) {
        const Index count = std::min(run.size(), length - done);
        for (Index i = 0; i < count; ++i) run[i] = row[static_cast<std::int64_t>(done + i) * stride];
        words_from_cells(run.data(), count, view.element, words + position + done);
      }
    }
  });
}

template <class Cell>
void write_rows(const BasicView<Cell>& view, const Word* words) {
  for_each_row(view, [&](Cell* row, Index position, Index length, std::int64_t stride) {
    if constexpr (std::is_same_v<Cell, float>) {
      if (stride == 1) return void(std::memcpy(row, words + position, length * sizeof(Word)));
      for (Index i = 0; i < length; ++i)
        row[static_cast<std::int64_t>(i) * stride] = float_of(words[position + i]);
    } else {
      if (stride == 1) return cells_from_words(words + position, length, view.element, row);
      std::array<Cell, gathered_cells> run;
      for (Index done = 0; done < length; done += run.size()) {
        const Index count = std::min(run.size(), length - done);
        cells_from_words(words + position + done, count, view.element, run.data());
        for (Index i = 0; i < count; ++i) row[static_cast<std::int64_t>(done + i) * stride] = run[i];
      }
    }
  });
}

/// Calls visit(view) with a view whose `data` is the first cell, whatever its type.
template <class AnyView, class Visit>
void with_typed_view(const AnyView& view, Visit visit) {
  with_first_cell(view, [&]<class Cell>(Cell* first) {
    visit(BasicView<Cell>{first, view.shape, view.strides, view.element});
  });
}

template <class Cell>
void copy_rows(const BasicView<const Cell>& from, Cell* to) {
  for_each_row(from, [&](const Cell* row, Index, Index length, std::int64_t stride) {
    Cell* target = to + (row - from.data);
    if (stride == 1) {
      std::memcpy(target, row, length * sizeof(Cell));
      return;
    }
    for (std::int64_t i = 0; i < static_cast<std::int64_t>(length); ++i) target[i * stride] = row[i * stride];
  });
}

}  // namespace

View view_at(std::byte* address, const Shape& shape, const Strides& strides, Element dtype) {
  if (dtype == Element::float32) return {reinterpret_cast<float*>(address), shape, strides};
  View view{nullptr, shape, strides, dtype};
  with_first_cell(view, [address]<class Cell>(Cell*& first) { first = reinterpret_cast<Cell*>(address); });
  return view;
}

Tensor read(const ConstView& view) {
  const Index count = cell_count(view.shape);
  // Cells that are words already are spared being zeroed first.
  if (view.element == Element::float32 && count > 0 && is_row_major(view)) {
    const auto* cells = reinterpret_cast<const Word*>(view.data);
    return {view.shape, std::vector<Word>(cells, cells + count)};
  }
  Tensor tensor{view.shape, std::vector<Word>(count), {}, view.element};
  with_typed_view(view, [&](const auto& typed) { read_rows(typed, tensor.cells.data()); });
  return tensor;
}

void write(const View& view, std::span<const Word> cells) {
  if (view.element == Element::float32 && !cells.empty() && is_row_major(view))
    return void(std::memcpy(view.data, cells.data(), cell_count(view.shape) * sizeof(Word)));
  with_typed_view(view, [&](const auto& typed) { write_rows(typed, cells.data()); });
}

void copy_cells(const ConstView& from, const View& to) {
  if (from.element == Element::float32 && is_row_major(from))
    return void(std::memcpy(to.data, from.data, cell_count(from.shape) * sizeof(Word)));
  with_typed_view(from, [&]<class Cell>(const BasicView<const Cell>& typed) {
    copy_rows(typed, reinterpret_cast<Cell*>(address_of(to)));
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
