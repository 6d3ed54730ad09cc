#include "generators/sizes/size_classes.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "generators/sizes/extents.hpp"

namespace kernlaw::gen {
namespace {

/// With how many cases each gets, since which operand and which axis have the layout is drawn.
constexpr std::array<std::pair<Traits, Index>, 4> long_layouts{
    {{permuted_layout << trait::first_layout_bit, 5},
     {stepped_layout << trait::first_layout_bit, 5},
     {reversed_layout << trait::first_layout_bit, 2},
     {trait::strided_result, 3}}};
constexpr Traits views = trait::aliased | trait::transposed_view | trait::shifted_view;

bool is_exact(Values values) { return values <= Values::large; }

class Wishes : public Extents {
 public:
  Wishes(const Geometry& geometry, Draw& draw)
      : Extents(geometry, draw), geometry_(geometry), draw_(draw), values_turn_(draw.below(8)) {}

  /// Every power of two of cells, at every rank or in every tensor.
  void add_ladder(unsigned lowest, unsigned highest) {
    for (unsigned power = lowest; power <= highest; ++power) {
      if (is_product()) {
        for (const Shape& places : geometry_.tensors()) add_product_rung(power, places);
        continue;
      }
      for (const std::size_t rank : ranks()) {
        // Past a default run the climb is dear, and the low ranks do.
        if (rank > power || (power > default_power && rank > std::max<std::size_t>(2, ranks()[0]))) continue;
        SizeWish& wish = add_rung(power, rank, spread(cells_on_rung(power, rank), rank));
        wish.target.one_shape = rank <= 2 || (power + rank) % 2 == 0;
        // Nothing larger follows to make up for values that hide a lost term.
        if (power >= 20 && !is_exact(wish.values)) wish.values = Values::exact;
      }
      // Once more at an everyday rank, with broadcasting and along another axis.
      const std::size_t rank = everyday_ranks().front();
      SizeWish& again = add_rung(power, rank, spread(cells_on_rung(power, 1), rank));
      again.turn += 1;
      if (power >= 20) again.values = power % 2 == 0 ? Values::ordinary : Values::sparse;
    }
  }

  /// Kernels keep their fastest path for whole tiles.
  void add_powers_of_two(unsigned highest) {
    for (const std::size_t rank : is_product() ? std::vector<std::size_t>{} : everyday_ranks()) {
      for (unsigned power = 12 + rank % 2; power <= highest - (rank > 2 ? 1 : 0); power += 2) {
        Shape extents = Shape::filled(rank, 1);
        for (unsigned bit = 0; bit < power; ++bit) extents[rank - 1 - bit % rank] *= 2;
        add(fmt::format("{}, all powers of two", show(extents)), extents).exactly = extents;
      }
    }
  }

  /// A 16-bit type has so few values that each operand can hold them all.
  void add_every_value() {
    if (is_product() || !is_half(draw_.scope.element)) return;
    // The gradient of a reduction lacks the last axis, and must still have enough cells.
    const std::size_t rank = everyday_ranks().front();
    Shape extents = Shape::filled(rank, 1);
    extents[0] = (1 << 16) + 1;
    extents.back() *= 3;
    for (const Values values : {Values::every_value, Values::every_value_inverted}) {
      SizeWish& wish = add("every 16-bit value", extents);
      wish.values = values;
      wish.power = 17;
      wish.target.sums_nothing = true;
      wish.target.one_shape = true;
      wish.turn = rank - 1;
    }
  }

  void add_long_axes() {
    for (const std::size_t rank : low_ranks(4)) {
      for (std::size_t axis = 0; axis < rank; ++axis) {
        // Two turns, so that a sum runs along the long axis and across it.
        for (const Index turn : {axis, axis + 1})
          add_past(fmt::format("{} past 2^16", name(axis, rank)), rank, {{axis, 65536}}, 3).turn = turn;
      }
    }
  }

  void add_pairs() {
    for (const std::size_t rank : low_ranks(3)) {
      for (std::size_t i = 0; i < rank; ++i) {
        for (std::size_t j = 0; j < rank; ++j) {
          if (i == j) continue;
          // A product's third side is cheap to take past a tile, unless its batch is long.
          const Index others = is_side(i) && is_side(j) ? 70 : 3;
          if (i < j)
            add_past(fmt::format("{} and {} past 512", name(i, rank), name(j, rank)), rank,
                     {{i, 512}, {j, 512}}, others);
          add_past(fmt::format("{} past 2,048 and {} past 128", name(i, rank), name(j, rank)), rank,
                   {{i, 2048}, {j, 128}}, others);
        }
      }
    }
  }

  void add_model_widths() {
    const std::size_t rank = everyday_ranks().front();
    std::vector<std::size_t> axes = sides();
    if (!is_product()) axes = {0, rank - 1};
    if (geometry_.has_named_axes() && !is_product()) axes = {0, 1, rank - 1};
    for (const std::size_t axis : axes) {
      for (const Index width : model_widths) {
        for (const Index extent : {width - 1, width, width + 1}) {
          if (axis >= rank) continue;
          SizeWish& wish = add_past(fmt::format("{} of {}", name(axis, rank), extent), rank, {},
                                    rank > 2 && !is_product() ? 3 : 18);
          wish.target.extents[axis] = extent;
          wish.exactly = Shape::filled(rank, 0);
          wish.exactly[axis] = extent;
          wish.turn = axis;
        }
      }
    }
  }

  /// Large cases in every layout.
  void add_layouts(std::initializer_list<unsigned> powers) {
    for (const Traits layout : large_layouts) {
      for (const unsigned power : powers) {
        const std::vector<std::size_t> everyday = everyday_ranks();
        // An operand may have an axis fewer than the target, and it takes two to permute.
        const std::size_t at_the_top = layout == large_layouts[1] ? 2 : 1;
        for (std::size_t i = 0; i < (power < 20 ? 4 : at_the_top); ++i) {
          const bool is_square = (layout & views) != 0;
          const Shape extents = is_product() ? of_product(power, is_square)
                                             : of_tensor(power, everyday[i % everyday.size()], is_square);
          SizeWish& wish =
              add(fmt::format("2^{} cells, {}", power, trait_names[std::countr_zero(layout)]), extents);
          wish.power = power;
          wish.target.layouts = layout;
          wish.target.one_shape = is_square || i < 2;
          wish.turn = i / 2 + power;
        }
      }
    }
  }

  /// A block's offset may go wrong only where a long axis meets a stride.
  void add_long_layouts() {
    const std::vector<std::size_t> everyday = everyday_ranks();
    for (const auto& [layout, count] : long_layouts) {
      for (Index turn = 0; turn < count; ++turn) {
        // An operand may have an axis fewer than the target, and it takes two to permute.
        const bool goes_higher = layout == permuted_layout << trait::first_layout_bit && turn % 2 == 1;
        const std::size_t rank = goes_higher ? everyday.back() : everyday.front();
        for (const std::size_t axis : is_product() ? sides() : std::vector<std::size_t>{0, rank - 1}) {
          const std::string end = axis == 0 ? "first axis" : "last axis";
          const std::string size_class =
              fmt::format("{} past 4,096, {}", geometry_.has_named_axes() ? name(axis, rank) : end,
                          trait_names[std::countr_zero(layout)]);
          SizeWish& wish = add_past(size_class, rank, {{axis, 4096}}, is_product() ? 40 : 7);
          wish.target.layouts = layout;
          wish.turn = turn;
        }
      }
    }
  }

  /// Few drawn layouts are a plain transpose, which is the one that a kernel has a path of its own for.
  void add_transposed_result() {
    const std::size_t rank = std::max<std::size_t>(2, everyday_ranks().front());
    if (std::ranges::count(ranks(), rank) == 0) return;
    std::map<std::size_t, Index> bounds;
    for (const std::size_t axis : is_product() ? sides() : std::vector{rank - 2, rank - 1})
      bounds[axis] = 256;
    SizeWish& wish = add_past("a transposed result past 256 a side", rank, bounds, 2);
    wish.target.layouts = trait::strided_result;
    wish.target.transposes_result = true;
  }

  void add_products(Index round) {
    if (!is_product()) return;
    for (const Values values : {Values::exact, Values::small, Values::ordinary, Values::sparse}) {
      add_sides("three unequal, ragged sides past 512", {512, 540, 570}, 1).values = values;
      add_sides("a batch with each side past 128", {128, 160, 260}, 3).values = values;
    }
    add_sides("a batch with each side past 256", {256, 290, 320}, 2).values = Values::exact;
    add_sides("three unequal, ragged sides past 1,024", {1024, 1050, 1080}, 1).values = Values::exact;
    for (std::size_t first = 0; first < 3; ++first) {
      const auto turned = [first](std::array<Index, 3> lengths) {
        std::ranges::rotate(lengths, lengths.end() - static_cast<std::ptrdiff_t>(first));
        return lengths;
      };
      const std::string& side = geometry_.axis_names()[sides()[first]];
      add_sides(side + " past 4,096 and the other sides past 256", turned({4096, 260, 390}), 1, false)
          .values = Values::exact;
      add_sides("both sides but " + side + " past 2,048", turned({32, 2048, 2080}), 1, false).values =
          Values::exact;
      add_whole_tiles(turned({2048, 512, 256}));
      for (const Values values : {Values::exact, Values::ordinary}) {
        SizeWish& single =
            add_sides(side + " of 1 and the other sides past 512", turned({0, 520, 1030}), 1, false);
        single.values = values;
        single.target.extents[sides()[first]] = 1;
        single.exactly = Shape::filled(single.least.size(), 0);
        single.exactly[sides()[first]] = 1;
      }
    }
    for (const Index side : {64, 128, 256, 512, 1000, 1024}) add_whole_tiles({side, side, side});
    if (round == 0) return;
    add_whole_tiles({2048, 2048, 2048});
    add_sides("three unequal, ragged sides past 2,048", {2048, 2100, 2150}, 1).values = Values::exact;
  }

  /// `given` has 0 for the axes that are left out.
  void add_users_shape(const std::string& size_class, const std::vector<Shape>& given) {
    const bool is_cheap = cell_count(with_small(given[0], 18)) <= Index{1} << 20;
    const std::size_t count = is_cheap ? 72 : 2 * large_layouts.size();
    for (std::size_t i = 0; i < count; ++i) {
      const Shape& exactly = given[i / 2 % given.size()];
      SizeWish& wish = add(size_class, with_small(exactly, is_cheap && i % 3 == 2 ? 70 : 18));
      wish.exactly = exactly;
      wish.target.may_be_cut = false;
      wish.turn = i / 2;
      wish.target.one_shape = i % 8 < 6;
      if (i % 2 == 1) wish.target.layouts = large_layouts[i / 2 % large_layouts.size()];
      // Contiguous cases alone go through every kind of values.
      wish.values = i >= 2 * large_layouts.size() ? Values::any : static_cast<Values>(i / 2 % 6);
    }
  }

  std::vector<SizeWish> take() { return std::move(wishes_); }

 private:
  SizeWish& add(std::string size_class, const Shape& extents) {
    using enum Values;
    constexpr std::array turns{exact, small, ordinary, ones_and_twos, large, sparse, exact, small, sprinkled};
    Values values = turns[values_turn_++ % turns.size()];
    // NaNs and subnormals go to the exact judge.
    if (values == sprinkled && cell_count(extents) > Index{1} << 18) values = ordinary;
    return wishes_.emplace_back(SizeWish{
        std::move(size_class), {.extents = extents, .one_shape = true}, values, {}, {}, {}, values_turn_});
  }

  SizeWish& add_rung(unsigned power, std::size_t rank, const Shape& extents) {
    const std::string at_rank = geometry_.has_named_axes() ? "" : fmt::format(" at rank {}", rank);
    SizeWish& wish = add(fmt::format("2^{} cells{}", power, at_rank), extents);
    wish.power = power;
    wish.target.one_shape = false;
    wish.turn = power + rank;
    return wish;
  }

  /// One of a product's tensors has the cells, and its other side is short.
  void add_product_rung(unsigned power, const Shape& places) {
    const Index batch = draw_.pick<Index>({1, 1, 2, 3});
    Shape extents = with_small(Shape::filled(ranks()[0], 0), power < 12 ? 4 : 40);
    const Shape matrix = spread(cells_on_rung(power, draw_.between(1, max_rank)) / batch + 1, 2);
    std::size_t side = 0;
    for (const Index place : places) extents[place] = is_side(place) ? matrix[side++ % 2] : batch;
    add_rung(power, ranks()[0], extents);
  }

  /// Extents just past the bounds on some axes, and up to `others` elsewhere.
  SizeWish& add_past(std::string size_class, std::size_t rank, const std::map<std::size_t, Index>& bounds,
                     Index others) {
    Shape least = Shape::filled(rank, 0);
    Shape extents = with_small(least, others);
    for (const auto& [axis, bound] : bounds) {
      least[axis] = bound + 1;
      extents[axis] = ragged(bound);
    }
    SizeWish& wish = add(std::move(size_class), extents);
    wish.least = least;
    wish.target.one_shape = !draw_.one_in(4);
    // Each of these classes has a case or two, which must not be blind to a lost term.
    if (!is_exact(wish.values)) wish.values = Values::exact;
    return wish;
  }

  SizeWish& add_sides(std::string size_class, std::array<Index, 3> bounds, Index batch,
                      bool shuffles = true) {
    if (shuffles) draw_.shuffle(bounds);
    Shape extents = Shape::filled(ranks()[0], batch);
    Shape least = Shape::filled(ranks()[0], std::min<Index>(batch, 2));
    for (std::size_t i = 0; i < sides().size(); ++i) {
      extents[sides()[i]] = ragged(bounds[i % 3]);
      least[sides()[i]] = std::bit_floor(shuffles ? std::ranges::min(bounds) : bounds[i % 3]) + 1;
    }
    SizeWish& wish = add(std::move(size_class), extents);
    wish.least = least;
    return wish;
  }

  void add_whole_tiles(const std::array<Index, 3>& lengths) {
    Shape extents = Shape::filled(ranks()[0], lengths[0] <= 128 ? 4 : 1);
    Shape exactly = Shape::filled(ranks()[0], 0);
    for (std::size_t i = 0; i < sides().size(); ++i) {
      extents[sides()[i]] = lengths[i % 3];
      exactly[sides()[i]] = lengths[i % 3];
    }
    SizeWish& wish = add(fmt::format("sides of {}, {} and {}", lengths[0], lengths[1], lengths[2]), extents);
    wish.exactly = exactly;
    wish.values = Values::exact;
  }

  std::string name(std::size_t axis, std::size_t rank) const {
    return geometry_.has_named_axes() ? geometry_.axis_names()[axis]
                                      : fmt::format("axis {} of {}", axis, rank);
  }

  const Geometry& geometry_;
  Draw& draw_;
  std::vector<SizeWish> wishes_;
  Index values_turn_;
};

/// The extents at each rank that can hold the places, the lowest first. 0 stands for an axis that is left
/// out.
std::vector<Shape> by_place(const std::map<std::string, Index>& given,
                            const std::vector<std::size_t>& ranks) {
  std::map<int, Index> places;
  for (const auto& [axis, extent] : given) {
    if (axis.find_first_not_of("-0123456789") != std::string::npos) return {};
    places[std::stoi(axis)] = extent;
  }
  const int from_start = std::max(places.rbegin()->first + 1, 0);
  const int from_end = std::max(-places.begin()->first, 0);
  const bool is_whole = from_end == 0 && from_start == std::ssize(places);
  std::vector<Shape> shapes;
  for (const std::size_t rank : ranks) {
    if (std::cmp_less(rank, from_start + from_end) || shapes.size() == (is_whole ? 1 : 2)) continue;
    Shape& shape = shapes.emplace_back(Shape::filled(rank, 0));
    for (const auto& [place, extent] : places) shape[place < 0 ? rank + place : place] = extent;
  }
  return shapes;
}

}  // namespace

std::vector<SizeWish> size_wishes(const Geometry& geometry, SizeDepth depth, Index round, Draw& draw) {
  Wishes wishes(geometry, draw);
  if (depth == SizeDepth::none || wishes.ranks().empty()) return {};
  if (geometry.formula() != nullptr) return formula_wishes(geometry, depth, round, draw);
  if (depth == SizeDepth::sample) {
    wishes.add_layouts({13});
    for (const unsigned power : {14, 16, 18}) wishes.add_ladder(power, power);
    wishes.add_powers_of_two(20);
    if (wishes.is_product()) wishes.add_ladder(20, 20);
    return wishes.take();
  }
  wishes.add_ladder(least_power, round == 0 ? default_power : highest_power);
  wishes.add_powers_of_two(round == 0 ? default_power : highest_power);
  wishes.add_long_axes();
  wishes.add_pairs();
  wishes.add_model_widths();
  if (wishes.is_product()) {
    wishes.add_layouts({13, 16});
  } else {
    wishes.add_layouts({13, 16, 20});
  }
  wishes.add_long_layouts();
  wishes.add_products(round);
  wishes.add_every_value();
  wishes.add_transposed_result();
  return wishes.take();
}

std::vector<SizeWish> shape_wishes(const Geometry& geometry, const std::map<std::string, Index>& extents,
                                   Draw& draw) {
  Wishes wishes(geometry, draw);
  std::vector<std::string> parts;
  std::vector<Shape> given;
  if (geometry.has_named_axes()) {
    Shape& shape = given.emplace_back();
    for (const std::string& axis : geometry.axis_names()) {
      shape.push_back(extents.contains(axis) ? extents.at(axis) : 0);
      if (extents.contains(axis)) parts.push_back(fmt::format("{}={}", axis, shape.back()));
    }
  } else {
    given = by_place(extents, wishes.ranks());
    for (const auto& [axis, extent] : extents) parts.push_back(fmt::format("{}={}", axis, extent));
  }
  if (parts.size() == extents.size() && !given.empty())
    wishes.add_users_shape("--shape " + join(parts, ","), given);
  return wishes.take();
}

}  // namespace kernlaw::gen
