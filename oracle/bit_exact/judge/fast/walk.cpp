#include "oracle/bit_exact/judge/fast/walk.hpp"

#include "core/layout.hpp"
#include "oracle/bit_exact/judge/fast/products.hpp"

namespace kernlaw::oracle::fast {

Walk::Walk(const Shape& shape, const Shape& strides) {
  constexpr Index shortest_run = 32;
  constexpr Index longest_table = 256;
  Shape extents;
  Shape moves;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!extents.empty() && moves.back() == strides[axis] * shape[axis]) {
      extents.back() *= shape[axis];
      moves.back() = strides[axis];
    } else {
      extents.push_back(shape[axis]);
      moves.push_back(strides[axis]);
    }
  }
  if (extents.empty()) return;

  std::size_t last = extents.size() - 1;
  line_length_ = extents[last];
  stride_ = moves[last];
  if (last > 0 && extents[last] < shortest_run) {
    table_.reserve(longest_table);
    table_.push_back(0);
    for (;; --last) {
      const Index inner = table_.size();
      const Index rows = std::min(extents[last], longest_table / inner);
      for (Index place = inner; place < rows * inner; ++place)
        table_.push_back(table_[place - inner] + moves[last]);
      line_length_ = extents[last] * inner;
      stride_ = rows * moves[last];
      if (rows < extents[last] || last == 0) break;
    }
  }
  for (std::size_t axis = 0; axis < last; ++axis) {
    outer_extents_.push_back(extents[axis]);
    outer_strides_.push_back(moves[axis]);
  }
}

const Word* Walk::gather(const Word* cells, Index first, Index count, Word* buffer) const {
  if (outer_extents_.empty() && table_.empty() && stride_ == 1) return cells + first;
  for_each_run(first, count, [&](const Run run, Index done) {
    const Word* from = cells + run.offset;
    Word* to = buffer + done;
    if (run.table != nullptr) {
      for (Index i = 0; i < run.length; ++i) to[i] = from[run.table[i]];
    } else if (run.stride == 1) {
      std::copy_n(from, run.length, to);
    } else if (run.stride == 0) {
      std::fill_n(to, run.length, *from);
    } else {
      for (Index i = 0; i < run.length; ++i) to[i] = from[i * run.stride];
    }
  });
  return buffer;
}

void for_each_slab(const Bulk& whole, const std::function<bool(const Bulk&, Index)>& visit) {
  // Each slab of a product packs the right factor anew, so its slabs are larger, to spread that cost.
  const Index most_cells = is_tiled_product(whole) ? 1U << 19 : 1U << 15;
  const Shape cells = whole.cell_shape();
  if (cell_count(cells) <= most_cells || whole.operands[0].first == nullptr) {
    visit(whole, 0);
    return;
  }
  // A slab has one position on each axis before `cut`, some rows of that axis, and all of the axes after it.
  std::size_t cut = cells.size() - 1;
  Index row_cells = 1;
  for (; row_cells * cells[cut] <= most_cells; --cut) row_cells *= cells[cut];
  const Index most_rows = most_cells / row_cells;
  const Index parts = (cells[cut] + most_rows - 1) / most_rows;
  const Index rows = (cells[cut] + parts - 1) / parts;

  Bulk slab = whole;
  for (std::size_t axis = 0; axis < cut; ++axis) {
    if (!whole.is_summed(axis)) slab.space[axis] = 1;
  }
  for (Index first = 0; first < cell_count(cells); first += slab.space[cut] * row_cells) {
    const Shape at = coordinates(first, cells);
    slab.space[cut] = std::min(rows, cells[cut] - at[cut]);
    if (whole.buffer != nullptr) slab.buffer = whole.buffer + first;
    for (std::size_t i = 0; i < whole.operands.size() && whole.operands[i].first != nullptr; ++i) {
      const Strided& operand = whole.operands[i];
      slab.operands[i].first = operand.first;
      for (std::size_t axis = 0; axis <= cut; ++axis)
        slab.operands[i].first += at[axis] * operand.strides[axis];
    }
    if (!visit(slab, first)) return;
  }
}

}  // namespace kernlaw::oracle::fast
