#include "core/layout.hpp"

#include <cstdlib>
#include <cstring>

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

template <class Cell>
void read_cells(const BasicView<const Cell>& view, Word* cells) {
  for_each_row(view, [&](const Cell* row, Index position, Index length, std::int64_t stride) {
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

/// For each axis, the number of axes that lie inside it.
std::array<std::uint8_t, max_rank> axes_inside(const Layout& layout, std::size_t rank) {
  std::array<std::uint8_t, max_rank> inside{};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    for (std::size_t other = 0; other < rank; ++other) {
      if (std::pair(layout.axes[other].depth, other) > std::pair(layout.axes[axis].depth, axis))
        ++inside[axis];
    }
  }
  return inside;
}

bool is_shift(Overlap overlap) { return overlap == Overlap::ahead || overlap == Overlap::behind; }

/// A case that is built to a plan has no cells at first.
bool has_cells(const Tensor& tensor) { return tensor.cells.size() == cell_count(tensor.shape); }

std::optional<Tensor> transposed_view(const Tensor& previous, const Tensor& tensor) {
  const std::size_t rank = previous.shape.size();
  if (rank < 2 || tensor.shape != transposed_shape(previous.shape)) return std::nullopt;
  Tensor view{tensor.shape, {}, previous.layout, previous.element};
  view.layout.overlap = Overlap::transposed;
  const auto inside = axes_inside(previous.layout, rank);
  for (std::size_t axis = 0; axis < rank; ++axis)
    view.layout.axes[axis].depth = static_cast<std::uint8_t>(rank - 1 - inside[axis]);
  std::swap(view.layout.axes[rank - 2], view.layout.axes[rank - 1]);
  if (!has_cells(previous)) return view;
  BasicView<const Word> cells = contiguous(previous.cells.data(), previous.shape);
  cells.shape = view.shape;
  std::swap(cells.strides[rank - 2], cells.strides[rank - 1]);
  view.cells.resize(previous.cells.size());
  read_cells(cells, view.cells.data());
  return view;
}

/// The cells that `previous` does not cover stay those of `tensor`.
std::optional<Tensor> shifted_view(const Tensor& previous, const Tensor& tensor) {
  if (tensor.shape != previous.shape || tensor.shape.empty() || cell_count(tensor.shape) == 0)
    return std::nullopt;
  const std::size_t axis = std::min<std::size_t>(tensor.layout.shifted_axis, tensor.shape.size() - 1);
  if (tensor.shape[axis] == 1 || previous.layout.axes[axis].step == 0) return std::nullopt;
  Tensor view{tensor.shape, {}, previous.layout, previous.element};
  view.layout.overlap = tensor.layout.overlap;
  view.layout.shifted_axis = static_cast<std::uint8_t>(axis);
  if (!has_cells(previous) || !has_cells(tensor)) return view;
  const Placement placed = placement(previous);
  const std::int64_t shift = shift_of(view);
  std::vector<float> memory(placed.span + std::abs(shift));
  const View first{memory.data() + placed.origin - std::min<std::int64_t>(shift, 0), view.shape,
                   placed.strides};
  const View second{first.data + shift, view.shape, placed.strides};
  write(second, tensor.cells);
  write(first, previous.cells);
  view.cells = read(second).cells;
  return view;
}

/// The tensor before argument i, if both are read-only tensors.
const Tensor* previous_input(const Call& call, std::size_t i) {
  const std::vector<Parameter>& parameters = call.operation->parameters;
  if (i == 0 || parameters[i].kind != Kind::tensor || parameters[i - 1].kind != Kind::tensor) return nullptr;
  return &std::get<Tensor>(call.arguments[i - 1]);
}

/// What argument i must be to overlap the one before it as it says, if it can.
std::optional<Tensor> overlapping_view(const Call& call, std::size_t i) {
  const Tensor* previous = previous_input(call, i);
  if (previous == nullptr) return std::nullopt;
  const auto& tensor = std::get<Tensor>(call.arguments[i]);
  if (tensor.layout.overlap == Overlap::none) return std::nullopt;
  // A view of a view could share cells with a tensor two places back.
  if (previous->layout.same_as_previous || previous->layout.overlap != Overlap::none) return std::nullopt;
  return is_shift(tensor.layout.overlap) ? shifted_view(*previous, tensor)
                                         : transposed_view(*previous, tensor);
}

}  // namespace

Placement placement(const Tensor& tensor) {
  const auto& axes = tensor.layout.axes;
  const std::size_t rank = tensor.shape.size();
  const bool empty = cell_count(tensor.shape) == 0;
  std::array<std::uint8_t, max_rank> inside_out{};
  const auto inside = axes_inside(tensor.layout, rank);
  for (std::size_t axis = 0; axis < rank; ++axis) inside_out[inside[axis]] = static_cast<std::uint8_t>(axis);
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
  if (layout.overlap != Overlap::none) traits |= aliased_layout;
  if (is_shift(layout.overlap)) traits |= offset_layout;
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
  const Tensor* previous = previous_input(call, i);
  if (previous == nullptr) return false;
  const auto& tensor = std::get<Tensor>(call.arguments[i]);
  return tensor.layout.same_as_previous && tensor.shape == previous->shape && tensor.cells == previous->cells;
}

bool overlaps_previous(const Call& call, std::size_t i) {
  const std::optional<Tensor> view = overlapping_view(call, i);
  return view && *view == std::get<Tensor>(call.arguments[i]);
}

std::int64_t shift_of(const Tensor& tensor) {
  const Layout& layout = tensor.layout;
  if (!is_shift(layout.overlap) || layout.shifted_axis >= tensor.shape.size()) return 0;
  const std::int64_t stride = placement(tensor).strides[layout.shifted_axis];
  return layout.overlap == Overlap::ahead ? stride : -stride;
}

void untie(Layout& layout) {
  layout.same_as_previous = false;
  layout.overlap = Overlap::none;
  layout.shifted_axis = 0;
}

Shape transposed_shape(Shape shape) {
  std::swap(shape[shape.size() - 2], shape.back());
  return shape;
}

Layout result_layout(const Call& call, std::size_t i, std::size_t rank) {
  if (i >= call.arrangement.results.size()) return {};
  const Layout& from_last = call.arrangement.results[i];
  Layout layout{.offset = from_last.offset};
  for (std::size_t axis = 0; axis < rank; ++axis) layout.axes[axis] = from_last.axes[rank - 1 - axis];
  return layout;
}

unsigned result_traits(const Call& call) {
  unsigned traits = 0;
  for (std::size_t i = 0; i < call.arrangement.results.size(); ++i)
    traits |= layout_traits({Shape::filled(max_rank, 1), {}, result_layout(call, i, max_rank)});
  return traits;
}

bool arranged_within(const Limits& limits, const Call& call) {
  const Arrangement& arrangement = call.arrangement;
  const unsigned traits = result_traits(call);
  if ((traits & ~limits.out_layouts) != 0) return false;
  if (!arrangement.fence && limits.alignment == 1) return true;
  const Element element = element_of(call);
  const Index alignment = alignment_in_cells(limits, element);
  const auto is_aligned = [&](std::int64_t cells) {
    return static_cast<Index>(std::abs(cells)) % alignment == 0;
  };
  if (const std::optional<Fence>& fence = arrangement.fence) {
    const bool is_result = [&] {
      std::size_t tensors = 0;
      for_each_tensor(call, [&](const Tensor&, bool) { ++tensors; });
      return fence->tensor >= tensors;
    }();
    const bool takes_offset = ((is_result ? limits.out_layouts : limits.layouts) & offset_layout) != 0;
    if (!is_aligned(fence->alignment) || (!takes_offset && fence->alignment != aligned_cells(element)))
      return false;
  }
  if (alignment == 1) return true;
  // Where a reversed result starts depends on extents that only the oracle knows.
  if ((traits & reversed_layout) != 0) return false;
  const auto starts_aligned = [&](const Value& value) {
    const auto* tensor = std::get_if<Tensor>(&value);
    return tensor == nullptr || is_aligned(shift_of(*tensor));
  };
  return std::ranges::all_of(arrangement.results, is_aligned, &Layout::offset) &&
         std::ranges::all_of(call.arguments, starts_aligned);
}

void tie_views(Call& call) {
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    auto* tensor = std::get_if<Tensor>(&call.arguments[i]);
    if (tensor == nullptr) continue;
    const Tensor* previous = previous_input(call, i);
    if (tensor->layout.same_as_previous && previous != nullptr && previous->shape == tensor->shape) {
      *tensor = *previous;
      untie(tensor->layout);
      tensor->layout.same_as_previous = true;
    } else if (std::optional<Tensor> view = overlapping_view(call, i)) {
      *tensor = std::move(*view);
    } else {
      untie(tensor->layout);
    }
  }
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

View view_at(std::byte* address, const Shape& shape, const Strides& strides, Element element) {
  if (is_half(element)) return {nullptr, shape, strides, element, reinterpret_cast<HalfBits*>(address)};
  return {reinterpret_cast<float*>(address), shape, strides};
}

Tensor read(const ConstView& view) {
  const Index count = cell_count(view.shape);
  if (is_half(view.element)) {
    Tensor tensor{view.shape, std::vector<Word>(count), {}, view.element};
    read_halves(view, tensor.cells.data());
    return tensor;
  }
  // A large tensor is spared being zeroed first.
  if (count > cached_cells && view.strides == contiguous(view.data, view.shape).strides) {
    const auto* cells = reinterpret_cast<const Word*>(view.data);
    return {view.shape, std::vector<Word>(cells, cells + count)};
  }
  Tensor tensor{view.shape, std::vector<Word>(count)};
  read_cells(view, tensor.cells.data());
  return tensor;
}

void write(const View& view, std::span<const Word> cells) {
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
