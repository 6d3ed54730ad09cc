#include "impl/traversal/elementwise.hpp"

#include "impl/traversal/traversal.hpp"
#include "impl/traversal/views.hpp"

namespace kernlaw::impl {
namespace {

std::int64_t rows_before(const Shape& shape, std::size_t axis) {
  Index rows = 1;
  for (std::size_t outer = 0; outer < axis; ++outer) rows *= shape[outer];
  return static_cast<std::int64_t>(rows);
}

}  // namespace

std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape shape = a.size() < b.size() ? b : a;
  const std::size_t added = shape.size() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    Index& extent = shape[added + axis];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] != extent && shorter[axis] != 1) return std::nullopt;
  }
  return shape;
}

void copy(const ConstView& source, const View& out) { traverse(kernels().copy, out, source); }

void spread(const ConstView& source, const View& out, std::int64_t gap) {
  const auto kernel = kernels().spread;
  traverse([=](Block block, const auto&... panels) { kernel(block, panels..., gap); }, out, source);
}

bool suits_joining(const View& out, std::size_t axis) {
  const auto cells = static_cast<std::int64_t>(cell_count(out.shape));
  if (cells == 0 || cells >= tuning::uncached_cells || !is_row_major(out)) return false;
  const std::int64_t rows = rows_before(out.shape, axis);
  return rows >= tuning::joined_rows * threads_for(cells) && cells / rows >= tuning::joined_row;
}

void join(std::initializer_list<Piece> pieces, std::size_t axis, const View& out) {
  const auto cells = static_cast<std::int64_t>(cell_count(out.shape));
  const std::int64_t rows = rows_before(out.shape, axis);
  const AnyOutPanel whole{first_cell(out), cells / rows, 1};
  const std::int64_t inner = whole.row_stride / static_cast<std::int64_t>(out.shape[axis]);
  for_each_range(rows, cells, [&](std::int64_t begin, std::int64_t end) {
    PerAxis<Segment> segments;
    for (const auto& [extent, data] : pieces) {
      const std::int64_t columns = static_cast<std::int64_t>(extent) * inner;
      if (columns == 0) continue;
      segments.push_back({columns, data.address == nullptr ? AnyInPanel{zero_cell(out.element), 0, 0}
                                                           : AnyInPanel{data + begin * columns, columns, 1}});
    }
    kernels().join(end - begin, whole.from(begin, 0), {segments.begin(), segments.end()});
  });
}

void clear(const View& out) { copy(zeros(out.element, out.shape), out); }

void combine(Arithmetic arithmetic, const ConstView& a, const ConstView& b, const View& out) {
  const auto kernel = kernels().combine;
  traverse([=](Block block, const auto&... panels) { kernel(arithmetic, block, panels...); }, out,
           broadcast_to(a, out.shape), broadcast_to(b, out.shape));
}

void divide(const ConstView& a, float divisor, const View& out) {
  const auto kernel = kernels().divide;
  traverse([=](Block block, const auto&... panels) { kernel(block, panels..., divisor); }, out,
           broadcast_to(a, out.shape));
}

void descend_into(const ConstView& p, const ConstView& g, float lr, const View& out) {
  const auto kernel = kernels().descend;
  traverse([=](Block block, const auto&... panels) { kernel(block, panels..., lr); }, out,
           broadcast_to(p, out.shape), broadcast_to(g, out.shape));
}

}  // namespace kernlaw::impl
