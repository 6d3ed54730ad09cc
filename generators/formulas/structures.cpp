#include "generators/formulas/structures.hpp"

#include <numeric>

#include "core/layout.hpp"
#include "formulas/structures.hpp"
#include "generators/formulas/rows.hpp"

namespace kernlaw::gen {
namespace {

using formulas::Structure;
using Wholes = std::vector<Index>;

/// Each is under `extent`: a few that repeat, a count, the edges of tiles, or any.
Wholes some_places(Draw& draw, Index count, Index extent, bool is_any) {
  const Index way = is_any ? 3 : draw.below(4);
  const std::array few{telling_place(draw, extent), draw.below(extent)};
  Wholes places(count);
  for (Index cell = 0; cell < count; ++cell) {
    places[cell] = way == 0   ? few[draw.below(2)]
                   : way == 1 ? cell % extent
                   : way == 2 ? telling_place(draw, extent)
                              : draw.below(extent);
  }
  return places;
}

/// In order, backward or shuffled. If there are too few, the rest are `extent`.
Wholes distinct_places(Draw& draw, Index count, Index extent) {
  Wholes places(extent);
  std::iota(places.begin(), places.end(), 0);
  const Index way = draw.below(6);
  if (way == 1) std::ranges::reverse(places);
  for (Index i = 0; way > 1 && i < std::min(count, extent); ++i)
    std::swap(places[i], places[i + draw.below(extent - i)]);
  places.resize(count, extent);
  return places;
}

/// At or beside a multiple of a page, up to `most`.
Index near_edge(Draw& draw, Index most, const Wholes& pages) {
  const Index page = pages[draw.below(pages.size())];
  const Index edge = page * draw.between(1, std::max<Index>(most / page, 1));
  return std::min(edge + draw.below(3) - 1, most);
}

/// Any of the call's extents may be a page's, and a kernel has tiles of its own.
Wholes likely_pages(const formulas::Sizes& sizes, Index most) {
  Wholes pages{1};
  for (const Index extent : sizes.extents) {
    if (extent > 1 && extent <= most) pages.insert(pages.end(), most % extent == 0 ? 4 : 1, extent);
  }
  for (Index tile = 16; tile <= std::min<Index>(most, 512); tile *= 2) pages.push_back(tile);
  return pages;
}

Wholes some_lengths(Draw& draw, Index count, Index least, Index most, const Wholes& pages) {
  enum class Way : std::uint8_t { any, edges, one_long, some_least, full };
  const Way way = draw.pick({Way::any, Way::any, Way::edges, Way::edges, Way::one_long, Way::some_least,
                             Way::some_least, Way::full});
  const Index odd_one = telling_place(draw, count);
  Wholes lengths(count);
  for (Index i = 0; i < count; ++i) {
    Index length = draw.between(least, most);
    if (way == Way::edges) length = near_edge(draw, most, pages);
    if (way == Way::one_long) length = i == odd_one ? most - draw.below(2) : draw.between(least, least + 3);
    if (way == Way::some_least && count > 1 && (i == odd_one || draw.one_in(4))) length = least;
    lengths[i] = std::clamp(way == Way::full ? most : length, least, most);
  }
  return lengths;
}

Wholes some_offsets(Draw& draw, Index count, Index total, const Wholes& pages) {
  enum class Way : std::uint8_t { any, even, edges, one_long, some_empty };
  const Way way =
      draw.pick({Way::any, Way::even, Way::edges, Way::one_long, Way::some_empty, Way::some_empty});
  const Index sequences = count - 1;
  const Index odd_one = telling_place(draw, sequences);
  Wholes offsets(count);
  for (Index i = 1; i < count; ++i) {
    const Index left = total - offsets[i - 1];
    const Index share = left / (count - i);
    Index length =
        way == Way::even ? share : draw.between(std::min<Index>(left, 1), std::min(left, 2 * share + 1));
    if (way == Way::edges) length = near_edge(draw, std::min(left, 2 * share + 1), pages);
    if (way == Way::one_long)
      length = i - 1 == odd_one ? left - std::min(left / 2, 2 * (sequences - i)) : draw.between(1, 3);
    if (way == Way::some_empty && (i - 1 == odd_one || draw.one_in(4))) length = 0;
    const bool is_next_empty = way == Way::some_empty && i == odd_one && i + 1 == sequences;
    offsets[i] = i == sequences || is_next_empty ? total : offsets[i - 1] + std::min(length, left);
  }
  return offsets;
}

/// A view that shares or repeats cells would break the structure.
void give_own_cells(Call& call, std::size_t parameter) {
  auto& tensor = std::get<Tensor>(call.arguments[parameter]);
  if ((layout_traits(tensor) & (broadcast_layout | aliased_layout)) != 0) tensor.layout = {};
}

Index whole_at(const Tensor& tensor, Index cell) { return static_cast<Index>(float_of(tensor.cells[cell])); }

class DeadCells {
 public:
  DeadCells(Draw& draw, const formulas::Sizes& sizes, Call& call)
      : draw_(draw), sizes_(sizes), call_(call), program_(formulas::program_of(*call.operation)) {}

  void enlarge_in(std::size_t values) {
    const std::vector<std::size_t>& axes = program_.axes_of[values];
    for (std::size_t i = 0; i < program_.parameters.size() && !axes.empty(); ++i) {
      const Structure structure = program_.structures[i];
      const bool is_table = structure == Structure::indices || structure == Structure::distinct_indices;
      if (is_table && program_.indexed_axis[i] == axes[0]) return enlarge_pages(values, i);
      if (structure != Structure::lengths || program_.axes_of[i] != std::vector{axes[0]}) continue;
      const auto along =
          static_cast<std::size_t>(std::ranges::find(axes, program_.indexed_axis[i]) - axes.begin());
      if (along > 0 && along < axes.size())
        return enlarge(values, along, [&](Index row) { return whole_at(tensor(i), row); });
    }
  }

 private:
  Tensor& tensor(std::size_t i) { return std::get<Tensor>(call_.arguments[i]); }

  /// The lengths that count the cells in each row of the table's pages, if there are any.
  std::optional<std::size_t> lengths_of(std::size_t table) const {
    const std::vector<std::size_t>& axes = program_.axes_of[table];
    for (std::size_t i = 0; i < program_.parameters.size() && axes.size() == 2; ++i) {
      if (program_.structures[i] == Structure::lengths && program_.axes_of[i] == std::vector{axes[0]})
        return i;
    }
    return std::nullopt;
  }

  void enlarge_pages(std::size_t values, std::size_t table) {
    const Shape shape = tensor(values).shape;
    const Tensor& named = tensor(table);
    const std::optional<std::size_t> lengths = lengths_of(table);
    const Index page = lengths ? sizes_.extents[*program_.indexed_axis[*lengths]] / named.shape[1] : 0;
    const auto along =
        static_cast<std::size_t>(std::find(shape.begin() + 1, shape.end(), page) - shape.begin());
    const bool has_slots = along < shape.size();
    Wholes live(shape[0]);
    for (Index cell = 0; cell < named.cells.size(); ++cell) {
      if (float_of(named.cells[cell]) < 0 || whole_at(named, cell) >= live.size()) continue;
      const Index before = has_slots ? cell % named.shape[1] * page : 0;
      const Index length = has_slots ? whole_at(tensor(*lengths), cell / named.shape[1]) : max_index;
      Index& slots = live[whole_at(named, cell)];
      slots = std::max(slots, length - std::min(length, before));
    }
    enlarge(values, has_slots ? along : 0, [&](Index row) { return live[row]; });
  }

  /// In each slice of the first axis, the cells from live(slice) on along the axis `along`.
  void enlarge(std::size_t values, std::size_t along, const std::function<Index(Index)>& live) {
    Tensor& cells = tensor(values);
    const ValueDomain& domain = *program_.parameters[values].domain;
    // Small enough that a right kernel's product of it with a mask of 0 is no NaN.
    const Word large =
        cut_to(word_of(std::min({domain.most, limits_of(cells.element).second, 0x1p12F})), cells.element);
    if (!domain.holds(large)) return;
    const Strides strides = contiguous(cells.cells.data(), cells.shape).strides;
    const auto slice = static_cast<Index>(strides[0]);
    const auto stride = static_cast<Index>(strides[along]);
    const Word sign = domain.holds(large ^ sign_bit) && dtype_of(cells.element).is_signed ? sign_bit : 0;
    for (Index first = 0; first < cells.cells.size(); first += stride) {
      if (first / stride % cells.shape[along] < live(first / slice)) continue;
      for (Word& cell : std::span(cells.cells).subspan(first, stride))
        cell = large ^ (draw_.one_in(2) ? sign : 0);
    }
  }

  Draw& draw_;
  const formulas::Sizes& sizes_;
  Call& call_;
  const formulas::Program& program_;
};

}  // namespace

void draw_integers(Draw& draw, const formulas::Sizes& sizes, Call& call, std::size_t parameter,
                   bool is_masked, bool is_ordinary) {
  const formulas::Program& program = formulas::program_of(*call.operation);
  auto& tensor = std::get<Tensor>(call.arguments[parameter]);
  const Structure structure = program.structures[parameter];
  const auto [least, most] = formulas::bounds_of_structure(program, parameter, sizes);
  const Index count = cell_count(tensor.shape);
  // Extents that no valid tensor has are outside the limits, and will be drawn again.
  const auto extent = static_cast<Index>(std::max<std::int64_t>(most - least, 0)) + 1;
  const std::optional<Word> besides = program.parameters[parameter].domain->besides;
  Wholes above_least;
  if (structure == Structure::lengths) {
    above_least = some_lengths(draw, count, least, least + extent - 1, likely_pages(sizes, most));
    for (Index& length : above_least) length -= least;
  } else if (structure == Structure::offsets) {
    above_least = count < 2 ? Wholes(count) : some_offsets(draw, count, most, likely_pages(sizes, most));
  } else if (structure == Structure::distinct_indices) {
    above_least = distinct_places(draw, count, extent);
  } else {
    above_least =
        some_places(draw, count, extent, structure == Structure::none && (is_ordinary || draw.one_in(2)));
  }
  tensor.cells.resize(count);
  for (Index cell = 0; cell < count; ++cell) {
    tensor.cells[cell] = above_least[cell] == extent
                             ? besides.value_or(0)
                             : word_of_integer(least + static_cast<std::int64_t>(above_least[cell]));
  }
  if (besides && is_masked) mask_row(draw, *besides, {reinterpret_cast<float*>(tensor.cells.data()), count});
  if (structure > Structure::indices) give_own_cells(call, parameter);
  settle(tensor);
}

void enlarge_dead_cells(Draw& draw, const formulas::Sizes& sizes, Call& call) {
  const formulas::Program& program = formulas::program_of(*call.operation);
  if (std::ranges::count(program.structures, Structure::none) == std::ssize(program.structures) ||
      draw.one_in(4))
    return;
  DeadCells dead(draw, sizes, call);
  for (std::size_t i = 0; i < program.parameters.size(); ++i) {
    if (program.parameters[i].kind == Kind::tensor && !program.parameters[i].holds_integers())
      dead.enlarge_in(i);
  }
}

}  // namespace kernlaw::gen
