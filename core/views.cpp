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

void read_cells(const ConstView& view, Word* cells) {
  for_each_row(view, [&](const float* row, Index position, Index length, std::int64_t stride) {
    if (stride == 1) {
      std::memcpy(cells + position, row, length * sizeof(Word));
      return;
    }
    for (Index i = 0; i < length; ++i) {
      cells[position + i] = std::bit_cast<Word>(row[static_cast<std::int64_t>(i) * stride]);
    }
  });
}

template <class Cell>
auto halves_of(const BasicView<Cell>& view) {
  return BasicView<std::remove_pointer_t<decltype(view.halves)>>{view.halves, view.shape, view.strides};
}

/// Cells that are not neighbours are converted this many at a time.
using HalfRun = std::array<HalfBits, 256>;

void read_halves(const ConstView& view, Word* cells) {
  for_each_row(halves_of(view), [&](const HalfBits* row, Index position, Index length, std::int64_t stride) {
    if (stride == 1) return words_from_halves(row, length, view.element, cells + position);
    HalfRun run;
    for (Index done = 0; done < length; done += run.size()) {
      const Index count = std::min(run.size(), length - done);
      for (Index i = 0; i < count; ++i) run[i] = row[static_cast<std::int64_t>(done + i) * stride];
      words_from_halves(run.data(), count, view.element, cells + position + done);
    }
  });
}

void write_halves(const View& view, const Word* cells) {
  for_each_row(halves_of(view), [&](HalfBits* row, Index position, Index length, std::int64_t stride) {
    if (stride == 1) return halves_from_words(cells + position, length, view.element, row);
    HalfRun run;
    for (Index done = 0; done < length; done += run.size()) {
      const Index count = std::min(run.size(), length - done);
      halves_from_words(cells + position + done, count, view.element, run.data());
      for (Index i = 0; i < count; ++i) row[static_cast<std::int64_t>(done + i) * stride] = run[i];
    }
  });
}

template <class Cell>
auto integers_of(const BasicView<Cell>& view) {
  return BasicView<std::remove_pointer_t<decltype(view.integers)>>{view.integers, view.shape, view.strides};
}

Tensor read_integers(const ConstView& view) {
  Tensor tensor{view.shape, std::vector<Word>(cell_count(view.shape)), {}, view.element};
  for_each_row(integers_of(view), [&](const std::int64_t* row, Index position, Index length,
                                      std::int64_t stride) {
    for (Index i = 0; i < length; ++i)
      tensor.cells[position + i] = word_of(static_cast<float>(row[static_cast<std::int64_t>(i) * stride]));
  });
  return tensor;
}

void write_integers(const View& view, const Word* cells) {
  for_each_row(integers_of(view), [&](std::int64_t* row, Index position, Index length, std::int64_t stride) {
    for (Index i = 0; i < length; ++i)
      row[static_cast<std::int64_t>(i) * stride] = static_cast<std::int64_t>(float_of(cells[position + i]));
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

View view_at(std::byte* address, const Shape& shape, const Strides& strides, Element element) {
  if (element == Element::int64)
    return {nullptr, shape, strides, element, nullptr, reinterpret_cast<std::int64_t*>(address)};
  if (is_half(element)) return {nullptr, shape, strides, element, reinterpret_cast<HalfBits*>(address)};
  return {reinterpret_cast<float*>(address), shape, strides};
}

Tensor read(const ConstView& view) {
  if (view.element == Element::int64) return read_integers(view);
  const Index count = cell_count(view.shape);
  if (is_half(view.element)) {
    Tensor tensor{view.shape, std::vector<Word>(count), {}, view.element};
    read_halves(view, tensor.cells.data());
    return tensor;
  }
  // It is then spared being zeroed first.
  if (count == 0 || is_row_major(view)) {
    const auto* cells = reinterpret_cast<const Word*>(view.data);
    return {view.shape, std::vector<Word>(cells, cells + count)};
  }
  Tensor tensor{view.shape, std::vector<Word>(count)};
  read_cells(view, tensor.cells.data());
  return tensor;
}

void write(const View& view, std::span<const Word> cells) {
  if (view.element == Element::int64) return write_integers(view, cells.data());
  if (is_half(view.element)) return write_halves(view, cells.data());
  for_each_row(view, [&](float* row, Index position, Index length, std::int64_t stride) {
    if (stride == 1) {
      std::memcpy(row, &cells[position], length * sizeof(Word));
      return;
    }
    for (Index i = 0; i < length; ++i)
      row[static_cast<std::int64_t>(i) * stride] = float_of(cells[position + i]);
  });
}

void copy_cells(const ConstView& from, const View& to) {
  if (is_half(from.element)) return copy_rows(halves_of(from), to.halves);
  copy_rows(from, to.data);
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
