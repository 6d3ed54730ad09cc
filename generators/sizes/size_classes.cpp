#include "generators/sizes/size_classes.hpp"

#include <fmt/format.h>

#include <numeric>
#include <set>

#include "core/text.hpp"
#include "generators/sizes/extents.hpp"
#include "generators/sizes/product_classes.hpp"

namespace kernlaw::gen {
namespace {

constexpr std::array<Index, 7> model_widths{768, 1600, 4096, 5120, 7168, 14336, 32000};

constexpr std::array<Traits, 9> large_layouts{
    trait::offset,  trait::permuted,        trait::stepped,      trait::reversed,      trait::broadcast,
    trait::aliased, trait::transposed_view, trait::shifted_view, trait::strided_result};
/// Each has several cases, since the operand and the axis that get the layout are drawn.
constexpr std::array<std::pair<Traits, Index>, 4> long_layouts{
    {{trait::permuted, 5}, {trait::stepped, 5}, {trait::reversed, 2}, {trait::strided_result, 3}}};

bool has(const AxisList& axes, std::size_t axis) { return std::ranges::count(axes, axis) > 0; }
AxisList last_two(const AxisList& axes) { return {axes.end() - std::min<Index>(2, axes.size()), axes.end()}; }
std::string_view layout_name(Traits layout) { return trait_names[std::countr_zero(layout)]; }

/// Extents for `rank` axes, of which only `axes` are given. The rest are 0, which stands for a short axis.
Extents only(std::size_t rank, const AxisList& axes, const Shape& lengths) {
  Extents extents(rank, 0);
  for (std::size_t i = 0; i < axes.size(); ++i) extents[axes[i]] = lengths[i % lengths.size()];
  return extents;
}

/// A tensor that a class can make large: some of the `rank` axes of a case.
struct Carrier {
  std::size_t rank;
  AxisList axes;
};

/// Each public `add_` method is one row of the table of sizes in docs/verdicts.md.
class SizeClasses {
 public:
  SizeClasses(const Geometry& geometry, Draw& draw, Index round)
      : geometry_(geometry), draw_(draw), round_(round), turn_(draw.below(8)) {
    for (std::size_t rank = 1; rank <= max_rank && !geometry.has_named_axes(); ++rank) {
      if ((draw.scope.limits.ranks >> rank & 1U) != 0) carriers_.push_back({rank, all_axes(rank)});
    }
    // A bias, whose axes are among those of another tensor, would make no case large.
    for (const AxisList& axes : geometry.tensors()) {
      const auto includes_it = [&](const AxisList& other) {
        return other.size() > axes.size() && std::ranges::all_of(axes, std::bind_front(has, other));
      };
      if (!axes.empty() && std::ranges::none_of(geometry.tensors(), includes_it) &&
          std::ranges::count(carriers_, axes, &Carrier::axes) == 0)
        carriers_.push_back({geometry.axis_names().size(), axes});
    }
  }

  const std::vector<Carrier>& carriers() const { return carriers_; }
  std::vector<SizeTarget> take() { return std::move(targets_); }

  /// 2^power cells: at every rank, in every tensor of a product, or in a formula's tensors in turn.
  void add_volume(unsigned power) {
    if (is_formula()) {
      for (Index i = 0; i < (power < 20 ? 2 : 1); ++i) add_rung(next_carrier(), power, i + 1);
      return;
    }
    for (const Carrier& carrier : carriers_) {
      const std::size_t rank = carrier.rank;
      // Past a default run the cases are costly, so only the low ranks get them.
      const bool is_costly = power > default_power && rank > std::max<std::size_t>(2, carriers_[0].rank);
      if (carrier.axes.size() > power || is_costly) continue;
      SizeTarget& size = add_rung(carrier, power, is_product() ? draw_.below(8) : rank);
      size.one_shape = rank <= 2 || (power + rank) % 2 == 0;
      // No larger case follows that could make up for values that hide a lost term.
      if (power >= 20 && !is_product()) make_sums_exact(size);
    }
    if (is_product()) return;
    // One more case at a low rank, with broadcasting and along another axis.
    SizeTarget& again = add_rung(low_ranks(3).front(), power, 1);
    again.one_shape = false;
    again.turn += 1;
    if (power >= 20) again.values = power % 2 == 0 ? Values::ordinary : Values::sparse;
  }

  /// Kernels keep their fastest path for whole tiles. A product's are among `product_classes`.
  void add_whole_tiles(unsigned highest) {
    const auto add_tiles = [&](const Carrier& carrier, unsigned power) {
      const std::size_t rank = carrier.axes.size();
      Shape shape = Shape::filled(rank, 1);
      for (unsigned bit = 0; bit < power; ++bit) shape[rank - 1 - bit % rank] *= 2;
      const std::string size = is_formula() ? fmt::format("2^{} cells", power) : show(shape);
      add_exactly(size + ", all powers of two", only(carrier.rank, carrier.axes, shape), 2);
    };
    if (is_formula()) {
      for (const unsigned power : {12, 16, 20}) add_tiles(carriers_[power / 4 % carriers_.size()], power);
    } else if (!is_product()) {
      for (const Carrier& carrier : low_ranks(3)) {
        for (unsigned power = 12 + carrier.rank % 2; power <= highest - (carrier.rank > 2 ? 1 : 0);
             power += 2)
          add_tiles(carrier, power);
      }
    }
  }

  void add_long_axes() {
    for (const std::size_t rank : ranks_up_to(4)) {
      for (std::size_t axis = 0; axis < rank; ++axis) {
        for (Index i = 0; i < (is_formula() ? 3 : 2); ++i) {
          SizeTarget& size = add_past(name(axis, rank) + " past 2^16", only(rank, {axis}, {65536}),
                                      is_formula() && rank > 4 ? 2 : 3);
          // A bit-exact sum runs along the long axis, and then across it.
          size.turn = axis + i;
          // Over so many terms, a formula's intervals are narrow only for exact sums or few nonzero terms.
          if (is_formula()) size.values = i == 0 ? Values::ones_and_twos : Values::sparse;
        }
      }
    }
  }

  void add_pairs() {
    for (const std::size_t rank : ranks_up_to(3)) {
      for (std::size_t i = 0; i < rank; ++i) {
        for (std::size_t j = 0; j < rank; ++j) {
          if (i == j || !are_paired(i, j)) continue;
          // A product's third side is cheap to take past a tile, unless its batch is long.
          const Index others = short_extent(is_side(i) && is_side(j) ? 70 : 3, 40);
          if (i < j)
            add_past(fmt::format("{} and {} past 512", name(i, rank), name(j, rank)),
                     only(rank, {i, j}, {512}), others);
          add_past(fmt::format("{} past 2,048 and {} past 128", name(i, rank), name(j, rank)),
                   only(rank, {i, j}, {2048, 128}), others);
        }
      }
    }
  }

  void add_model_widths() {
    const std::size_t rank = ranks_up_to(3).front();
    const std::size_t second = geometry_.has_named_axes() && rank > 1 ? 1 : 0;
    for (const std::size_t axis : matrix_axes_or({0, second, rank - 1})) {
      for (const Index width : model_widths) {
        const auto add_width = [&](Index extent, bool one_shape) {
          SizeTarget& size =
              add_exactly(fmt::format("{} of {}", name(axis, rank), extent), only(rank, {axis}, {extent}),
                          short_extent(rank > 2 && !is_product() ? 3 : 18, 8));
          if (!is_formula()) make_sums_exact(size);
          size.one_shape = one_shape;
          size.turn = axis;
        };
        // A path that is tuned for a width may need it in every operand, so broadcasting is a case apart.
        for (const Index extent : {width - 1, width, width + 1}) add_width(extent, true);
        if (!geometry_.has_named_axes()) add_width(width - 1 + draw_.below(3), false);
      }
    }
  }

  /// `count` cases of 2^power cells in each layout.
  void add_layouts(unsigned power, Index count) {
    const std::vector<Carrier> low = low_ranks(3);
    for (const Traits layout : large_layouts) {
      // In a square, an operand can be any view of another, its transpose included.
      const bool is_square = (layout & (trait::aliased | trait::transposed_view | trait::shifted_view)) != 0;
      // An operand may have an axis fewer than the target, and it takes two axes to permute.
      for (Index i = 0; i < (layout == trait::permuted && power >= 20 ? 2 : count); ++i) {
        const Carrier& carrier = is_formula() ? next_carrier() : low[i % low.size()];
        const Extents extents = is_product() || (is_square && carrier.axes.size() >= 2)
                                    ? squares_in(carrier, power, is_square)
                                    : spread_over(carrier, (Index{33} << power) / 32);
        SizeTarget& size =
            add(fmt::format("2^{} cells, {}", power, layout_name(layout)), extents, short_extent(3, 18, 3));
        size.power = power;
        size.layouts = layout;
        size.one_shape = is_square || i < 2;
        size.transposes_result = is_formula() && i == 1;
        size.turn = i / 2 + power;
      }
    }
  }

  /// A block's offset may go wrong only where a long axis meets a stride.
  void add_long_layouts() {
    const std::vector<std::size_t> ranks = ranks_up_to(3);
    for (const auto& [layout, count] : long_layouts) {
      for (Index turn = 0; turn < count; ++turn) {
        // An operand may have an axis fewer than the target, and it takes two axes to permute.
        const std::size_t rank = layout == trait::permuted && turn % 2 == 1 ? ranks.back() : ranks.front();
        for (const std::size_t axis : matrix_axes_or({0, rank - 1})) {
          const std::string end = axis == 0 ? "first axis" : "last axis";
          SizeTarget& size =
              add_past(fmt::format("{} past 4,096, {}", geometry_.has_named_axes() ? name(axis, rank) : end,
                                   layout_name(layout)),
                       only(rank, {axis}, {4096}), short_extent(is_product() ? 40 : 7, 3));
          size.layouts = layout;
          size.turn = turn;
        }
      }
    }
  }

  /// A kernel may have a path of its own for a plain transpose, which few drawn layouts are.
  void add_transposed_result() {
    const std::size_t rank = ranks_up_to(3).front();
    const AxisList axes = sides_or(last_two(is_formula() ? geometry_.tensors().back() : all_axes(rank)));
    if (axes.size() < 2) return;
    SizeTarget& size = add_past("a transposed result past 256 a side", only(rank, axes, {256}), 2);
    size.layouts = trait::strided_result;
    size.transposes_result = true;
  }

  void add_products() {
    for (const AxisList& sides : geometry_.products()) {
      for (const ProductClass& row : product_classes) {
        const ProductClass::Cases& cases = is_formula() ? row.formula : row.bit_exact;
        if (cases.name.empty() || round_ < row.first_round) continue;
        for (std::size_t first = 0; first < (row.order == SideOrder::each_rotation ? 3 : 1); ++first) {
          for (Index i = 0; i < cases.count; ++i) {
            SizeTarget& size = add_product(sides, row, cases, first);
            constexpr std::array values{Values::exact, Values::ordinary, Values::sparse, Values::small};
            if (!is_formula() || cases.count > 1) size.values = values[i];
          }
        }
      }
    }
  }

  /// A type of up to 16 bits has so few values that an operand can hold them all.
  void add_every_value() {
    if (is_product() || !is_enumerable(draw_.scope.element)) return;
    const Carrier carrier = is_formula() ? next_carrier() : low_ranks(3).front();
    if (is_formula()) {
      SizeTarget& size = add("every 16-bit value", spread_over(carrier, 65537), short_extent(3, 18, 3));
      size.values = Values::every_value;
      size.power = 16;
      return;
    }
    // The gradient of a reduction lacks the last axis, and must still have enough cells.
    Shape shape = Shape::filled(carrier.axes.size(), 1);
    shape[0] = 65537;
    shape.back() *= 3;
    for (const Values values : {Values::every_value, Values::every_value_inverted}) {
      SizeTarget& size = add("every 16-bit value", only(carrier.rank, carrier.axes, shape), 1);
      size.values = values;
      size.power = 17;
      size.sums_nothing = true;
      size.turn = carrier.rank - 1;
    }
  }

  /// `given` has the shape at each rank that is to be tried.
  void add_users_shape(const std::string& size_class, const std::vector<Extents>& given) {
    const Extents typical = with_short_axes(given[0], 18);
    const bool is_cheap = volume(typical) <= Index{1} << 20;
    const Index cells = geometry_.cells(typical);
    // The largest get the first two layouts alone, which take no more memory than a contiguous tensor.
    const std::size_t count = is_cheap ? 72 : cells > Index{1} << 26 ? 4 : 2 * large_layouts.size();
    for (std::size_t i = 0; i < count; ++i) {
      SizeTarget& size =
          add_exactly(size_class, given[i / 2 % given.size()], is_cheap && i % 3 == 2 ? 70 : 18);
      size.may_be_cut = false;
      size.has_repeats = cells > Index{1} << 24;
      size.turn = i / 2;
      size.one_shape = i % 8 < 6;
      if (i % 2 == 1) size.layouts = large_layouts[i / 2 % large_layouts.size()];
      // The first cases go through each kind of values in turn, and the later ones draw theirs.
      size.values = i >= 2 * large_layouts.size() ? Values::any : static_cast<Values>(i / 2 % 6);
    }
  }

 private:
  bool is_formula() const { return geometry_.is_formula(); }
  bool is_product() const { return geometry_.is_product(); }
  bool is_side(std::size_t axis) const { return is_product() && has(geometry_.products()[0], axis); }
  bool is_batch(std::size_t axis) const { return is_product() && !is_side(axis); }
  AxisList sides_or(const AxisList& axes) const { return is_product() ? geometry_.products()[0] : axes; }
  const Carrier& next_carrier() const { return carriers_[turn_ % carriers_.size()]; }

  static AxisList all_axes(std::size_t rank) {
    AxisList axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
  }

  std::string name(std::size_t axis, std::size_t rank) const {
    return geometry_.has_named_axes() ? geometry_.axis_names()[axis]
                                      : fmt::format("axis {} of {}", axis, rank);
  }

  /// The carriers with a rank from 2 to `highest`, or else the first.
  std::vector<Carrier> low_ranks(std::size_t highest) const {
    std::vector<Carrier> low = carriers_;
    std::erase_if(low, [&](const Carrier& carrier) { return carrier.rank < 2 || carrier.rank > highest; });
    return low.empty() ? std::vector{carriers_[0]} : low;
  }

  std::vector<std::size_t> ranks_up_to(std::size_t highest) const {
    std::set<std::size_t> ranks;
    for (const Carrier& carrier : low_ranks(highest)) ranks.insert(carrier.rank);
    return {ranks.begin(), ranks.end()};
  }

  /// For a formula or a product, the rows and columns of its tensors.
  std::set<std::size_t> matrix_axes_or(const std::set<std::size_t>& otherwise) const {
    if (!is_formula() && !is_product()) return otherwise;
    std::set<std::size_t> axes;
    for (const Carrier& carrier : carriers_)
      std::ranges::copy(last_two(carrier.axes), std::inserter(axes, axes.end()));
    return axes;
  }

  /// The pairs grow with the square of the axes, so past the eighth only those that meet in a tensor count.
  bool are_paired(std::size_t i, std::size_t j) const {
    const auto has_both = [&](const AxisList& axes) { return has(axes, i) && has(axes, j); };
    return std::max(i, j) < max_rank || std::ranges::any_of(geometry_.tensors(), has_both);
  }

  /// The most that a short axis gets. A formula's work may be the product of all its extents, so with over
  /// three axes they are shorter still.
  Index short_extent(Index bit_exact, Index formula, Index many_axes = 2) const {
    return !is_formula() ? bit_exact : geometry_.axis_names().size() > 3 ? many_axes : formula;
  }

  /// Draws the extents that are 0, up to `most`. Among very many axes, all but about four of those are 1.
  Extents with_short_axes(Extents extents, Index most) {
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (extents[axis] != 0) continue;
      extents[axis] = is_batch(axis) ? draw_.between(1, 2) : draw_.between(most / 2 + 1, most);
      if (extents.size() > max_rank && draw_.below(extents.size()) >= 4) extents[axis] = 1;
    }
    return extents;
  }

  /// The carrier has at least that many cells. A product's batch stays short.
  Extents spread_over(const Carrier& carrier, Index cells) {
    Extents extents(carrier.rank, 0);
    AxisList long_axes;
    if (const Index fixed = geometry_.fixed_cells(carrier.axes); fixed > 1) cells = (cells - 1) / fixed + 1;
    for (const std::size_t axis : carrier.axes) {
      if (is_batch(axis)) {
        extents[axis] = draw_.pick<Index>({1, 1, 2, 3});
        cells = (cells + extents[axis] - 1) / extents[axis];
      } else {
        long_axes.push_back(axis);
      }
    }
    const Shape shape = spread(draw_, cells, long_axes.size());
    for (std::size_t i = 0; i < long_axes.size(); ++i) extents[long_axes[i]] = shape[i];
    return extents;
  }

  /// The carrier is a batch of square or nearly square matrices, with a little over 2^power cells.
  Extents squares_in(const Carrier& carrier, unsigned power, bool is_square) {
    Extents extents = only(carrier.rank, carrier.axes, {2});
    const std::size_t batch_axes = std::max<std::size_t>(carrier.axes.size(), 2) - 2;
    const Index side = square_side(draw_, (Index{1} << power) >> batch_axes);
    for (const std::size_t axis : sides_or(last_two(carrier.axes)))
      extents[axis] = side + (is_square ? 0 : draw_.below(side / 8));
    return extents;
  }

  static void make_sums_exact(SizeTarget& size) {
    if (size.values > Values::large) size.values = Values::exact;
  }

  /// The axes that `extents` leaves at 0 get up to `others`.
  SizeTarget& add(std::string size_class, const Extents& extents, Index others) {
    using enum Values;
    // A bit-exact kernel's large cases look for lost terms. A formula's also need values that stress
    // functions.
    constexpr std::array for_bits{exact,  small, ordinary, ones_and_twos, large,
                                  sparse, exact, small,    sprinkled};
    constexpr std::array for_formulas{exact,     ordinary, sprinkled, sparse,   ones_and_twos,
                                      sprinkled, ordinary, small,     sprinkled};
    SizeTarget& size = targets_.emplace_back();
    size.size_class = std::move(size_class);
    size.extents = with_short_axes(extents, others);
    size.least = size.exactly = Extents(extents.size(), 0);
    size.one_shape = true;
    size.values = (is_formula() ? for_formulas : for_bits)[turn_++ % for_bits.size()];
    size.turn = turn_;
    // NaNs and subnormals send a bit-exact case to the exact tier, which is slow.
    if (!is_formula() && size.values == sprinkled && volume(size.extents) > Index{1} << 18)
      size.values = ordinary;
    if (round_ > 0) size.most_work *= 16;
    return size;
  }

  SizeTarget& add_exactly(std::string size_class, const Extents& extents, Index others) {
    SizeTarget& size = add(std::move(size_class), extents, others);
    size.exactly = extents;
    return size;
  }

  /// The extents are just past those of the bounds that are not 0.
  SizeTarget& add_past(std::string size_class, const Extents& bounds, Index others) {
    SizeTarget& size = add(std::move(size_class), bounds, others);
    for (std::size_t axis = 0; axis < bounds.size(); ++axis) {
      if (bounds[axis] == 0) continue;
      size.least[axis] = bounds[axis] + 1;
      size.extents[axis] = ragged(draw_, bounds[axis]);
    }
    size.one_shape = !draw_.one_in(4);
    // Such a class has only a case or two, which must show a lost term.
    if (!is_formula()) make_sums_exact(size);
    return size;
  }

  SizeTarget& add_rung(const Carrier& carrier, unsigned power, std::size_t part) {
    const std::string at_rank = geometry_.has_named_axes() ? "" : fmt::format(" at rank {}", carrier.rank);
    SizeTarget& size = add(fmt::format("2^{} cells{}", power, at_rank),
                           spread_over(carrier, cells_in_octave(draw_, power, part)),
                           power < 12 ? short_extent(4, 3, 3) : short_extent(40, 18, 3));
    size.power = power;
    size.turn = power + carrier.rank;
    return size;
  }

  /// `first` is the side that gets the first of the row's lengths, unless those are shuffled.
  SizeTarget& add_product(const AxisList& sides, const ProductClass& row, const ProductClass::Cases& cases,
                          std::size_t first) {
    const std::size_t rank = carriers_[0].rank;
    std::array<Index, 3> lengths = row.lengths;
    std::ranges::rotate(lengths, lengths.end() - static_cast<std::ptrdiff_t>(first));
    if (row.order == SideOrder::shuffled) draw_.shuffle(lengths);
    const auto side = [&](std::size_t i) { return name(sides[(first + i) % 3], rank); };
    SizeTarget& size = add(
        fmt::format(fmt::runtime(cases.name), side(0), side(1), side(2), lengths[0], lengths[1], lengths[2]),
        Extents(rank, is_formula() ? 0 : cases.batch), cases.batch);
    if (!is_formula() && !row.is_exact) size.least = Extents(rank, std::min<Index>(cases.batch, 2));
    for (std::size_t i = 0; i < sides.size(); ++i) {
      const Index length = lengths[i % 3];
      if (row.is_exact || length == 1) {
        size.extents[sides[i]] = size.exactly[sides[i]] = length;
      } else {
        size.extents[sides[i]] = ragged(draw_, length);
        size.least[sides[i]] = std::bit_floor(row.order == SideOrder::shuffled ? row.lengths[0] : length) + 1;
      }
    }
    return size;
  }

  const Geometry& geometry_;
  Draw& draw_;
  const Index round_;
  /// Counts the targets, so that they take turns at the kinds of values and at a formula's tensors.
  Index turn_;
  /// One for each rank that the subject takes, rising, or for each of the largest tensors of a signature.
  std::vector<Carrier> carriers_;
  std::vector<SizeTarget> targets_;
};

/// The extents at each rank that can hold the places, the lowest first. 0 stands for an axis that is left
/// out.
std::vector<Extents> by_place(const std::map<std::string, Index>& given,
                              const std::vector<Carrier>& carriers) {
  std::map<int, Index> places;
  for (const auto& [axis, extent] : given) {
    if (axis.find_first_not_of("-0123456789") != std::string::npos) return {};
    places[std::stoi(axis)] = extent;
  }
  const int from_start = std::max(places.rbegin()->first + 1, 0);
  const int from_end = std::max(-places.begin()->first, 0);
  const bool is_whole = from_end == 0 && from_start == std::ssize(places);
  std::vector<Extents> shapes;
  for (const auto& [rank, axes] : carriers) {
    if (std::cmp_less(rank, from_start + from_end) || shapes.size() == (is_whole ? 1 : 2)) continue;
    Extents& shape = shapes.emplace_back(rank, 0);
    for (const auto& [place, extent] : places) shape[place < 0 ? rank + place : place] = extent;
  }
  return shapes;
}

}  // namespace

std::vector<SizeTarget> size_targets(const Geometry& geometry, SizeDepth depth, Index round, Draw& draw) {
  SizeClasses classes(geometry, draw, round);
  if (depth == SizeDepth::none || classes.carriers().empty()) return {};
  const bool is_formula = geometry.is_formula();
  if (depth == SizeDepth::sample) {
    classes.add_layouts(13, is_formula ? 1 : 4);
    for (const unsigned power : {14, 16, 18}) classes.add_volume(power);
    if (!is_formula) classes.add_whole_tiles(20);
    if (geometry.is_product()) classes.add_volume(20);
    return classes.take();
  }
  const unsigned highest = round == 0 ? default_power : 25;
  for (unsigned power = 7; power <= highest; ++power) classes.add_volume(power);
  classes.add_whole_tiles(highest);
  classes.add_long_axes();
  classes.add_pairs();
  classes.add_model_widths();
  classes.add_layouts(13, is_formula ? 3 : 4);
  classes.add_layouts(is_formula ? 17 : 16, is_formula ? 2 : 4);
  if (!is_formula && !geometry.is_product()) classes.add_layouts(20, 1);
  classes.add_long_layouts();
  classes.add_transposed_result();
  classes.add_products();
  classes.add_every_value();
  return classes.take();
}

std::vector<SizeTarget> shape_targets(const Geometry& geometry, const std::map<std::string, Index>& extents,
                                      Draw& draw) {
  SizeClasses classes(geometry, draw, 0);
  std::vector<std::string> parts;
  std::vector<Extents> given;
  if (geometry.has_named_axes()) {
    Extents& shape = given.emplace_back();
    for (const std::string& axis : geometry.axis_names()) {
      shape.push_back(extents.contains(axis) ? extents.at(axis) : 0);
      if (extents.contains(axis)) parts.push_back(fmt::format("{}={}", axis, shape.back()));
    }
  } else {
    given = by_place(extents, classes.carriers());
    for (const auto& [axis, extent] : extents) parts.push_back(fmt::format("{}={}", axis, extent));
  }
  if (parts.size() == extents.size() && !given.empty())
    classes.add_users_shape("--shape " + join(parts, ","), given);
  return classes.take();
}

}  // namespace kernlaw::gen
