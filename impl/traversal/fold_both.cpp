// Both gradients of an arithmetic operation, with dz read from memory once.
#include "impl/traversal/fold.hpp"
#include "impl/traversal/parallel.hpp"
#include "impl/traversal/views.hpp"

namespace kernlaw::impl {
namespace {

using std::int64_t;

/// Some consecutive slices along the axis so far from the end; all of a view that broadcasts there.
template <class Cell>
BasicView<Cell> part(BasicView<Cell> view, std::size_t from_end, int64_t first, int64_t count) {
  if (from_end > view.shape.size()) return view;
  const std::size_t axis = view.shape.size() - from_end;
  if (view.shape[axis] == 1) return view;
  view.data += first * view.strides[axis];
  view.shape[axis] = std::min(static_cast<Index>(count), view.shape[axis] - static_cast<Index>(first));
  return view;
}

/// The outermost axis, counted from the end, along which both have several cells; 0 if there is none.
std::size_t outermost_of_both(const Shape& a, const Shape& b) {
  std::size_t from_end = std::min(a.size(), b.size());
  while (from_end > 0 && (a[a.size() - from_end] == 1 || b[b.size() - from_end] == 1)) --from_end;
  return from_end;
}

/// Whether one loop along the last axis can serve both gradients.
bool can_pair(const Terms& first, const View& ga, const Terms& second, const View& gb) {
  const auto runs_along = [](const auto& view) {
    return !view.shape.empty() && static_cast<int64_t>(view.shape.back()) >= tuning::paired_row &&
           view.strides.back() == 1;
  };
  return runs_along(ga) && runs_along(gb) && runs_along(first.dz) && runs_along(first.factor) &&
         runs_along(second.factor) && runs_along(second.dividend);
}

/// Takes the rows of dz in order, on this thread. dz has cells.
void fold_pair(const Terms& first, const View& ga, const Terms& second, const View& gb) {
  const Shape& shape = first.dz.shape;
  const Block block{shape.size() < 2 ? 1 : static_cast<int64_t>(shape[shape.size() - 2]),
                    static_cast<int64_t>(shape.back())};
  const int64_t blocks = static_cast<int64_t>(cell_count(shape)) / (block.rows * block.columns);
  const DefaultFloatMode mode;
  for (int64_t number = 0; number < blocks; ++number) {
    const auto panel = [&]<class Cell>(const BasicView<Cell>& view) {
      Cell* data = view.data;
      int64_t rest = number;
      for (std::size_t from_end = 3; rest != 0; ++from_end) {
        const auto extent = static_cast<int64_t>(shape[shape.size() - from_end]);
        data += rest % extent * broadcast_stride(view.shape, view.strides, from_end);
        rest /= extent;
      }
      return Panel<Cell>{data, broadcast_stride(view.shape, view.strides, 2), 1};
    };
    const auto into = [&](const View& g, const Terms& terms) {
      return Fold{terms.term, panel(g), {panel(terms.dz), panel(terms.factor), panel(terms.dividend)}};
    };
    kernels().fold_pair(block, into(ga, first), into(gb, second));
  }
}

}  // namespace

void accumulate_both(const Terms& first, const View& ga, const Terms& second, const View& gb) {
  // One pass leaves unfinished sums in the gradients, where a 16-bit type would round them.
  if (is_narrow_float(ga.element)) {
    accumulate(first, ga);
    return accumulate(second, gb);
  }
  const Shape& shape = first.dz.shape;
  const auto cells = static_cast<int64_t>(cell_count(shape));
  const auto extent = [&](std::size_t from_end) {
    return from_end == 0 ? 1 : static_cast<int64_t>(shape[shape.size() - from_end]);
  };
  // Threads share an axis that neither gradient sums over. Each walks the outermost axis, which keeps the
  // order.
  const std::size_t shared = outermost_of_both(ga.shape, gb.shape);
  const std::size_t walked = outermost_of_both(shape, shape);
  const int64_t band = share_of(extent(shared), threads_for(cells), tuning::transposed_sums);
  const int64_t bands = (extent(shared) - 1) / band + 1;
  const bool pairs = cells > 0 && can_pair(first, ga, second, gb);
  if (pairs && threads_for(cells) == 1) return fold_pair(first, ga, second, gb);
  if (cells < tuning::parallel_cells || shared == 0 || bands < threads_for(cells) ||
      !is_row_major(first.dz) || (!pairs && cells / extent(walked) > tuning::reread_cells) ||
      band * first.dz.strides[shape.size() - shared] < tuning::shared_run) {
    accumulate(first, ga);
    return accumulate(second, gb);
  }
  for_each_range(bands, cells, [&](int64_t begin, int64_t end) {
    const auto banded = [&](const auto& view) {
      return part(view, shared, begin * band, (end - begin) * band);
    };
    if (pairs) {
      const ConstView dz = banded(first.dz);
      return fold_pair({first.term, dz, banded(first.factor), banded(first.dividend)}, banded(ga),
                       {second.term, dz, banded(second.factor), banded(second.dividend)}, banded(gb));
    }
    const Shape mine = banded(first.dz).shape;
    const auto slices = static_cast<int64_t>(mine[mine.size() - walked]);
    const int64_t step = tuning::reread_cells / (static_cast<int64_t>(cell_count(mine)) / slices);
    for (int64_t slice = 0; slice < slices; slice += step) {
      const auto piece = [&](const auto& view) { return part(banded(view), walked, slice, step); };
      const ConstView dz = piece(first.dz);
      accumulate({first.term, dz, piece(first.factor), piece(first.dividend)}, piece(ga));
      accumulate({second.term, dz, piece(second.factor), piece(second.dividend)}, piece(gb));
    }
  });
}

}  // namespace kernlaw::impl
