#include "core/repeats.hpp"

#include <cstring>
#include <numeric>
#include <random>

#include <utility>

#include "core/word.hpp"

namespace kernlaw {
namespace {

/// The distinct slice at each position. Neighbours differ, so that an index that is off by one shows. Stored
/// cases rely on this order.
std::vector<std::uint8_t> order_of_slices(Index distinct, Index extent) {
  std::vector<std::uint8_t> order(extent);
  std::minstd_rand random(distinct);
  for (Index i = 1; i < extent && distinct > 1; ++i) {
    const Index next = i < distinct ? i : order[i - 1] + 1 + (random() * (distinct - 1) >> 31U);
    order[i] = static_cast<std::uint8_t>(next < distinct ? next : next - distinct);
  }
  return order;
}

/// Pairs each cell outside the corner with an earlier one that it repeats, in the order of memory.
template <class Cell>
class RepeatWalk {
 public:
  RepeatWalk(const View& whole, const Shape& corner) {
    const Strides places = contiguous(whole.data, corner).strides;
    for (std::size_t axis = 0; axis < corner.size(); ++axis) {
      if (whole.strides[axis] == 0 || whole.shape[axis] == 1) continue;
      Level& level = levels_.emplace_back(whole.strides[axis], whole.shape[axis], corner[axis], places[axis]);
      if (level.distinct < level.extent) level.order = order_of_slices(level.distinct, level.extent);
    }
    std::ranges::sort(levels_, std::greater(), [](const Level& level) { return std::abs(level.stride); });
    Index run = 1;
    for (std::size_t i = levels_.size(); i-- > 0 && std::cmp_equal(levels_[i].stride, run);)
      levels_[i].run = run *= levels_[i].extent;
  }

  /// Calls cells(source, repeat, place in the corner). Where both are runs of neighbours, it first calls
  /// runs(source, repeat, bytes), which returns true if it has dealt with them.
  template <class Runs, class Cells>
  void visit(Cell* first, Runs runs, Cells cells, std::size_t depth = 0, Index place = 0) const {
    if (std::ranges::all_of(std::span(levels_).subspan(depth), &Order::empty, &Level::order)) return;
    const Level& level = levels_[depth];
    for (Index i = 0; i < level.distinct; ++i)
      visit(first + level.offset(i), runs, cells, depth + 1, place + i * level.pitch);
    const bool is_last = depth + 1 == levels_.size();
    for (Index i = level.distinct; i < level.extent; ++i) {
      const Index source = level.order[i];
      if (is_last) {
        cells(first[level.offset(source)], first[level.offset(i)], place + source * level.pitch);
      } else {
        pair(first + level.offset(source), first + level.offset(i), runs, cells, depth + 1,
             place + source * level.pitch);
      }
    }
  }

 private:
  using Order = std::vector<std::uint8_t>;

  struct Level {
    Level(std::int64_t apart, Index whole, Index in_corner, Index apart_in_corner)
        : stride(apart), extent(whole), distinct(in_corner), pitch(apart_in_corner) {}
    std::int64_t offset(Index i) const { return stride * static_cast<std::int64_t>(i); }

    std::int64_t stride;
    Index extent;
    Index distinct;
    Index pitch;
    /// Empty unless the axis is repeated.
    Order order;
    /// The cells of this level and those inside it, if they are all neighbours.
    Index run = 0;
  };

  template <class Runs, class Cells>
  void pair(const Cell* source, Cell* repeat, Runs runs, Cells cells, std::size_t depth, Index place) const {
    const Level& level = levels_[depth];
    if (level.run != 0 && runs(source, repeat, level.run * sizeof(Cell))) return;
    const bool is_last = depth + 1 == levels_.size();
    for (Index i = 0; i < level.extent; ++i) {
      const Index inner = place + (level.order.empty() ? i : level.order[i]) * level.pitch;
      if (is_last) {
        cells(source[level.offset(i)], repeat[level.offset(i)], inner);
      } else {
        pair(source + level.offset(i), repeat + level.offset(i), runs, cells, depth + 1, inner);
      }
    }
  }

  std::vector<Level> levels_;
};

/// Calls visit(first cell), with the cells as unsigned integers of their size.
template <class Visit>
void with_bits(const View& view, Visit visit) {
  with_first_cell(view, [&]<class Cell>(Cell* first) {
    visit(reinterpret_cast<std::conditional_t<std::is_same_v<Cell, float>, Word, Cell>*>(first));
  });
}

/// Rises with the value, from -infinity over -0 and +0 to +infinity.
Word rank_of_value(Word word) { return (word & sign_bit) != 0 ? ~word : word | sign_bit; }

class Extremes {
 public:
  explicit Extremes(const Tensor& corner)
      : lowest_(corner),
        highest_(corner),
        not_finite_(corner),
        poison_(sentinels_of(corner.element).poison) {}

  void add(Index place, Word word) {
    Word& odd = not_finite_.cells[place];
    if (!is_finite(word)) {
      if (odd != poison_ && (!is_nan(odd) || word == poison_)) odd = word;
      return;
    }
    Word& low = lowest_.cells[place];
    Word& high = highest_.cells[place];
    if (!is_finite(low) || rank_of_value(word) < rank_of_value(low)) low = word;
    if (!is_finite(high) || rank_of_value(word) > rank_of_value(high)) high = word;
  }

  std::vector<Tensor> besides(const Tensor& corner) && {
    std::vector<Tensor> all;
    for (Tensor* extreme : {&lowest_, &highest_, &not_finite_}) {
      if (*extreme != corner) all.push_back(std::move(*extreme));
    }
    return all;
  }

 private:
  Tensor lowest_;
  Tensor highest_;
  Tensor not_finite_;
  const Word poison_;
};

}  // namespace

Shape whole_shape(const Call& call, const Operand& operand, Shape corner) {
  const Axes* axes = operand.get<Axes>();
  if (axes == nullptr || axes->size() != corner.size()) return corner;
  for (const Repeat& repeat : call.arrangement.repeats) {
    for (std::size_t axis = 0; axis < corner.size(); ++axis) {
      if ((*axes)[axis] == signature_of(*call.operation).axes[repeat.axis]) corner[axis] = repeat.extent;
    }
  }
  return corner;
}

Call whole_outline(const Call& call) {
  Call whole{call.operation, {}, call.arrangement};
  whole.arrangement.repeats.clear();
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&call.arguments[i])) {
      const Shape shape = whole_shape(call, signature_of(*call.operation).parameters[i], tensor->shape);
      whole.arguments.emplace_back(Tensor{shape, {}, tensor->layout, tensor->element});
    } else {
      whole.arguments.push_back(call.arguments[i]);
    }
  }
  return whole;
}

Call written_out(const Call& call) {
  Call whole = whole_outline(call);
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    auto* tensor = std::get_if<Tensor>(&whole.arguments[i]);
    if (tensor == nullptr) continue;
    const auto& corner = std::get<Tensor>(call.arguments[i]);
    tensor->cells.resize(cell_count(tensor->shape));
    const View words = contiguous(reinterpret_cast<float*>(tensor->cells.data()), tensor->shape);
    write(corner_of(words, corner.shape), corner.cells);
    fill_repeats(words, corner.shape);
  }
  return whole;
}

void repeat_along(Call& outline, std::size_t axis, Index distinct) {
  const Signature& signature = signature_of(*outline.operation);
  Index extent = 0;
  for (std::size_t i = 0; i < outline.arguments.size(); ++i) {
    const Axes* axes = signature.parameters[i].get<Axes>();
    for (std::size_t place = 0; axes != nullptr && place < axes->size(); ++place) {
      if ((*axes)[place] != signature.axes[axis]) continue;
      Index& own = std::get<Tensor>(outline.arguments[i]).shape[place];
      extent = std::exchange(own, std::min(own, distinct));
    }
  }
  if (extent > distinct) outline.arrangement.repeats.push_back({static_cast<std::uint8_t>(axis), extent});
}

View corner_of(View whole, const Shape& corner) {
  whole.shape = corner;
  return whole;
}

void fill_repeats(const View& whole, const Shape& corner) {
  with_bits(whole, [&]<class Cell>(Cell* first) {
    RepeatWalk<Cell>(whole, corner)
        .visit(
            first, [](const Cell* from, Cell* to, Index bytes) { return std::memcpy(to, from, bytes) == to; },
            [](Cell from, Cell& to, Index) { to = from; });
  });
}

std::vector<Tensor> extreme_repeats(const View& whole, const Shape& corner) {
  if (whole.shape == corner) return {};
  const Tensor first_answer = read(corner_of(whole, corner));
  std::optional<Extremes> extremes;
  with_bits(whole, [&]<class Cell>(Cell* first) {
    const auto add = [&](Cell bits, Index place) {
      if (!extremes) extremes.emplace(first_answer);
      Word word = 0;
      words_from_cells(&bits, 1, whole.element, &word);
      extremes->add(place, word);
    };
    RepeatWalk<Cell>(whole, corner)
        .visit(
            first, [](const Cell* a, const Cell* b, Index bytes) { return std::memcmp(a, b, bytes) == 0; },
            [&](Cell source, Cell repeat, Index place) {
              if (source != repeat) [[unlikely]]
                add(repeat, place);
            });
  });
  return extremes ? std::move(*extremes).besides(first_answer) : std::vector<Tensor>();
}

}  // namespace kernlaw
