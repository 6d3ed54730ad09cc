#include "impl/operations/build.hpp"

#include "impl/traversal/elementwise.hpp"
#include "impl/traversal/parallel.hpp"
#include "impl/traversal/views.hpp"

namespace kernlaw::impl {
namespace {

/// The part of a view that a non-empty run picks.
template <class Cell>
BasicView<Cell> along(BasicView<Cell> whole, std::size_t axis, const Run& run) {
  move_by(whole, static_cast<std::int64_t>(run.start) * whole.strides[axis]);
  whole.shape[axis] = run.length;
  // The step of a single index may be any number.
  if (run.length > 1) whole.strides[axis] *= static_cast<std::int64_t>(run.step);
  return whole;
}

void clear_between(const View& out, std::size_t axis, Index begin, Index end) {
  if (begin < end) clear(along(out, axis, {begin, 1, end - begin}));
}

/// The run is not empty.
void scatter_at_once(const ConstView& source, std::size_t axis, const Run& run, const View& out) {
  if (run.step > 2 && run.length > 1) {
    clear(out);
    return copy(source, along(out, axis, run));
  }
  clear_between(out, axis, 0, run.start);
  if (run.step == 1 || run.length == 1) {
    copy(source, along(out, axis, run));
    return clear_between(out, axis, run.start + run.length, out.shape[axis]);
  }
  // The last slice has no gap after it if it ends the axis.
  const Index pairs = std::min(run.length, (out.shape[axis] - run.start) / 2);
  const Index next = run.start + 2 * pairs;
  spread(along(source, axis, {0, 1, pairs}), along(out, axis, {run.start, 2, pairs}), out.strides[axis]);
  if (pairs == run.length) return clear_between(out, axis, next, out.shape[axis]);
  copy(along(source, axis, {pairs, 1, 1}), along(out, axis, {next, 1, 1}));
}

void clear_slots(std::span<float> slots) {
  if (!slots.empty()) clear(contiguous(slots.data(), {slots.size()}));
}

/// Coordinates (o, i, r) in [outer, rows, inner], or a size along those axes.
using Triple = std::array<Index, 3>;

/// A box of cells whose row-major positions are consecutive, and the slots for them.
struct Box {
  Triple first;
  Triple size;
  float* slots;

  View out() const { return contiguous(slots, {size[0], size[1], size[2]}); }
};

/// Cuts the positions from `position` on into at most five boxes.
template <class Fill>
void for_each_box(Index rows, Index inner, Index position, std::span<float> slots, const Fill& fill) {
  while (!slots.empty()) {
    const Triple first{position / inner / rows, position / inner % rows, position % inner};
    const Index whole_rows = first[2] == 0 ? slots.size() / inner : 0;
    Triple size{1, 1, std::min<Index>(inner - first[2], slots.size())};
    if (whole_rows > 0) size[1] = std::min(rows - first[1], whole_rows);
    if (first[1] == 0 && whole_rows >= rows) size[0] = whole_rows / rows;
    fill(Box{first, size, slots.data()});
    const Index cells = size[0] * size[1] * size[2];
    position += cells;
    slots = slots.subspan(cells);
  }
}

/// The two halves of a box of more than one cell.
std::array<Box, 2> halves(const Box& box) {
  std::size_t axis = 0;
  while (box.size[axis] == 1) ++axis;
  Box low = box;
  Box high = box;
  low.size[axis] /= 2;
  high.size[axis] -= low.size[axis];
  high.first[axis] += low.size[axis];
  high.slots += low.size[0] * low.size[1] * low.size[2];
  return {low, high};
}

/// A box of a flat source seen as [outer, rows, inner], or nothing if its indices wrap round inside it.
std::optional<ConstView> source_box(const ConstView& source, Index rows, Index inner, const Triple& first,
                                    const Triple& size) {
  // Arithmetic modulo 2^64 keeps an index's remainder by a power of two.
  const Index cells = source.shape[0];
  const Triple distances{rows * inner, inner, 1};
  const Index start = ((first[0] * rows + first[1]) * inner + first[2]) % cells;
  ConstView box{source.data + static_cast<std::int64_t>(start) * source.strides[0], {}, {}};
  Index room = cells - 1 - start;
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    Index reach = 0;
    if (__builtin_mul_overflow(size[axis] - 1, distances[axis], &reach) || reach > room) return std::nullopt;
    room -= reach;
    box.shape.push_back(size[axis]);
    box.strides.push_back(reach == 0 ? 0 : static_cast<std::int64_t>(distances[axis]) * source.strides[0]);
  }
  return box;
}

void gather_box(const Plan& plan, const ConstView& source, const Box& box) {
  const auto [o, k, r] = box.first;
  const Run run{0, plan.run.step, box.size[1]};
  const auto cells =
      source_box(source, plan.view.extent, plan.view.inner, {o, plan.run.start + k * run.step, r},
                 {box.size[0], (run.length - 1) * run.step + 1, box.size[2]});
  if (cells) return gather(*cells, 1, run, box.out());
  for (const Box& half : halves(box)) gather_box(plan, source, half);
}

void scatter_box(const Plan& plan, const ConstView& source, const Box& box) {
  const auto [o, i, r] = box.first;
  const Run run = plan.run.step > 0 ? plan.run : Run{plan.run.start, 1, 1};
  const auto hits_below = [&](Index row) { return std::min(run.length, length({run.start, row}, run.step)); };
  const Index k = hits_below(i);
  const Index hits = hits_below(i + box.size[1]) - k;
  if (hits == 0) return clear(box.out());
  const auto cells =
      source_box(source, plan.run.length, plan.view.inner, {o, k, r}, {box.size[0], hits, box.size[2]});
  if (cells) return scatter(*cells, 1, {run.start + k * run.step - i, run.step, hits}, box.out());
  for (const Box& half : halves(box)) scatter_box(plan, source, half);
}

/// Fills slots that stand for positions in [outer, rows, inner].
template <class Fill>
void fill_window(const Plan& plan, Index rows, const Window& window, std::span<float> slots,
                 const Fill& fill) {
  const bool blank = plan.view.extent == 0 || plan.view.inner == 0 || plan.run.length == 0;
  const Index live =
      blank || window.count <= window.base ? 0 : std::min<Index>(slots.size(), window.count - window.base);
  clear_slots(slots.subspan(live));
  if (live == 0) return;
  const Index task_slots = std::max<Index>(1, slots.size() >> std::min(window.splits, tuning::split_levels));
  const auto tasks = static_cast<std::int64_t>((live - 1) / task_slots + 1);
  for_each_range(tasks, static_cast<std::int64_t>(live), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      const Index first = static_cast<Index>(task) * task_slots;
      for_each_box(rows, plan.view.inner, window.base + first,
                   slots.subspan(first, std::min(task_slots, live - first)), fill);
    }
  });
}

}  // namespace

void gather(const ConstView& source, std::size_t axis, const Run& run, const View& out) {
  copy(along(source, axis, run), out);
}

void scatter(const ConstView& source, std::size_t axis, const Run& run, const View& out) {
  if (run.length == 0) return clear(out);
  if (run.step == 1 && is_row_major(source) && suits_joining(out, axis)) {
    const Index after = out.shape[axis] - run.start - run.length;
    return join({{run.start}, {run.length, first_cell(source)}, {after}}, axis, out);
  }
  const auto cells = static_cast<std::int64_t>(cell_count(out.shape));
  const std::int64_t slice_cells = cells / static_cast<std::int64_t>(out.shape[0]);
  if (axis == 0 || cells < tuning::parallel_cells || cells >= tuning::uncached_cells ||
      slice_cells > tuning::reread_cells) {
    return scatter_at_once(source, axis, run, out);
  }
  // The margins share cache lines with the run, so one thread writes both while it holds those lines.
  const std::int64_t height = tuning::reread_cells / slice_cells;
  for_each_range(static_cast<std::int64_t>(out.shape[0]), cells, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t top = begin; top < end; top += height) {
      const Run band{static_cast<Index>(top), 1, static_cast<Index>(std::min(height, end - top))};
      scatter_at_once(along(source, 0, band), axis, run, along(out, 0, band));
    }
  });
}

void build(const Plan& plan, const Window& window, const ConstView& source, std::span<float> slots) {
  fill_window(plan, plan.run.length, window, slots, [&](const Box& box) { gather_box(plan, source, box); });
}

void scatter_build(const Plan& plan, const Window& window, const ConstView& source, std::span<float> slots) {
  fill_window(plan, plan.view.extent, window, slots, [&](const Box& box) { scatter_box(plan, source, box); });
}

}  // namespace kernlaw::impl
