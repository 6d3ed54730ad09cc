#include "impl/traversal/fold.hpp"

#include <numeric>

#include "impl/traversal/elementwise.hpp"
#include "impl/traversal/traversal.hpp"
#include "impl/traversal/views.hpp"

namespace kernlaw::impl {
namespace {

using std::int64_t;

/// One distance in cells for each of g, dz, the factor and the dividend.
using Offsets = std::array<int64_t, 4>;

struct Loop {
  int64_t extent = 1;
  Offsets strides{};

  int64_t dz_distance() const { return std::abs(strides[1]); }
  Offsets advanced(Offsets offsets, int64_t steps) const {
    for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] += steps * strides[i];
    return offsets;
  }
};

/// Nested loops, the innermost first.
class Loops {
 public:
  /// Puts a loop round the others, as part of the outermost if it merely continues that.
  void enclose(const Loop& loop) {
    if (!loops_.empty() && loops_.back().advanced({}, loops_.back().extent) == loop.strides) {
      loops_.back().extent *= loop.extent;
    } else {
      loops_.push_back(loop);
    }
  }

  const PerAxis<Loop>& all() const { return loops_; }

  /// Takes a loop out of the nest; one of a single step if there is none.
  Loop take(std::size_t level) {
    if (loops_.empty()) return {};
    const Loop loop = loops_[level];
    loops_.erase(level);
    return loop;
  }

  int64_t steps() const {
    int64_t count = 1;
    for (const Loop& loop : loops_) count *= loop.extent;
    return count;
  }

  Offsets advanced(Offsets offsets, int64_t step) const {
    for (std::size_t level = 0; step != 0; ++level) {
      offsets = loops_[level].advanced(offsets, step % loops_[level].extent);
      step /= loops_[level].extent;
    }
    return offsets;
  }

 private:
  PerAxis<Loop> loops_;
};

/// The loop of sums to lay across the lanes: one that follows dz through memory, or else the longest.
std::size_t lane_level(const PerAxis<Loop>& kept, const Loop& rows) {
  const auto merit = [&](const Loop& loop) {
    const bool streams = loop.extent >= tuning::vector_sums && loop.dz_distance() < rows.dz_distance();
    return std::pair(streams, streams ? -loop.dz_distance() : loop.extent);
  };
  return static_cast<std::size_t>(std::ranges::max_element(kept, {}, merit) - kept.begin());
}

/// dz has cells.
void fold(const Terms& terms, const View& g, bool from_zero, Threads use, std::optional<float> divisor = {}) {
  const Shape& shape = terms.dz.shape;
  Loops kept;
  Loops reduced;
  for (std::size_t from_end = 1; from_end <= shape.size(); ++from_end) {
    const auto stride = [&](const auto& view) {
      return broadcast_stride(view.shape, view.strides, from_end);
    };
    const Loop loop{static_cast<int64_t>(shape[shape.size() - from_end]),
                    {stride(g), stride(terms.dz), stride(terms.factor), stride(terms.dividend)}};
    if (loop.extent > 1) (loop.strides[0] == 0 ? reduced : kept).enclose(loop);
  }
  const Loop rows = reduced.take(0);
  const Loop columns = kept.take(lane_level(kept.all(), rows));
  const int64_t lines = kept.steps();
  const int64_t passes = reduced.steps();
  const int64_t cells = use == Threads::shared ? static_cast<int64_t>(cell_count(shape)) : 0;
  const int64_t workers = threads_for(cells);
  const int64_t parts = workers == 1 ? 1 : workers / std::gcd(workers, lines);
  const int64_t width =
      std::min(tuning::folded_columns, share_of(columns.extent, parts, tuning::transposed_sums));
  const int64_t pieces = (columns.extent - 1) / width + 1;

  const auto kernel = kernels().fold;
  for_each_range(lines * pieces, cells, [&](int64_t begin, int64_t end) {
    // Threads that stored their running sums side by side in g would fight over cache lines.
    alignas(64) std::array<float, tuning::folded_columns> sums;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % pieces * width;
      const Block block{rows.extent, std::min(width, columns.extent - first)};
      const Offsets origin = columns.advanced(kept.advanced({}, task / pieces), first);
      const AnyOutPanel home{first_cell(g) + origin[0], 0, columns.strides[0]};
      const AnyOutPanel running{sums.data(), 0, 1};
      if (from_zero) {
        std::fill_n(sums.begin(), block.columns, 0.0F);
      } else {
        kernels().copy({1, block.columns}, running, home.read_only());
      }
      for (int64_t pass = 0; pass < passes; ++pass) {
        const Offsets at = reduced.advanced(origin, pass);
        const auto panel = [&](const ConstView& view, std::size_t i) {
          return AnyInPanel{first_cell(view) + at[i], rows.strides[i], columns.strides[i]};
        };
        kernel(terms.term, block, running,
               {panel(terms.dz, 1), panel(terms.factor, 2), panel(terms.dividend, 3)});
      }
      if (divisor) kernels().divide({1, block.columns}, running, running.read_only(), *divisor);
      kernels().copy({1, block.columns}, home, running.read_only());
    }
  });
}

}  // namespace

void accumulate(const Terms& terms, const View& g) {
  const Shape& shape = terms.dz.shape;
  const Index count = cell_count(shape);
  if (count == 0) return;
  if (count != cell_count(g.shape)) return fold(terms, g, false, Threads::shared);
  // With one term for each sum there is no order to keep.
  const auto kernel = kernels().fold;
  traverse([&](Block block, const AnyOutPanel& sums,
               const auto&... inputs) { kernel(terms.term, block, sums, {inputs...}); },
           broadcast_to(g, shape), terms.dz, broadcast_to(terms.factor, shape),
           broadcast_to(terms.dividend, shape));
}

void sum_terms(const Terms& terms, const View& out, Threads use) {
  if (cell_count(terms.dz.shape) == 0) return clear(out);
  fold(terms, out, true, use);
}

void mean_of_terms(const Terms& terms, float count, const View& out) {
  if (cell_count(terms.dz.shape) == 0) return divide(zeros(out.element, {}), count, out);
  fold(terms, out, true, Threads::shared, count);
}

}  // namespace kernlaw::impl
