// The classes of size of a formula. Its family cuts each case to a budget of work.
#include <fmt/format.h>

#include <set>

#include "formulas/program.hpp"
#include "generators/sizes/extents.hpp"
#include "generators/sizes/size_classes.hpp"

namespace kernlaw::gen {
namespace {

using Sides = std::array<std::size_t, 3>;

/// The rows, the terms and the columns of each matrix product, as the last axis of each.
std::set<Sides> products_in(const formulas::Program& program, std::size_t axes) {
  std::set<Sides> products;
  program.for_each_step([&](const formulas::Definition& definition, const formulas::Node& node) {
    if (!node.is_matrix_product()) return;
    const auto axis_among = [&](formulas::Indices indices, bool takes_last) {
      std::size_t found = axes;
      formulas::for_each_index(indices, [&](std::size_t index) {
        if (definition.index_axes[index] < axes && (takes_last || found == axes))
          found = definition.index_axes[index];
      });
      return found;
    };
    const Sides sides{axis_among(node.side(0), true), axis_among(node.reduced, false),
                      axis_among(node.side(1), true)};
    if (std::ranges::max(sides) < axes) products.insert(sides);
  });
  return products;
}

class FormulaWishes : public Extents {
 public:
  FormulaWishes(const Geometry& geometry, Index round, Draw& draw)
      : Extents(geometry, draw),
        geometry_(geometry),
        draw_(draw),
        axes_(geometry.axis_names().size()),
        round_(round),
        turn_(draw.below(8)) {
    for (const Shape& places : geometry.tensors()) {
      const auto is_part_of = [&](const Shape& other) {
        return other.size() > places.size() &&
               std::ranges::all_of(places, [&](Index axis) { return std::ranges::count(other, axis) > 0; });
      };
      if (!places.empty() && std::ranges::none_of(geometry.tensors(), is_part_of) &&
          std::ranges::count(tensors_, places) == 0)
        tensors_.push_back(places);
    }
  }

  /// The tensors take turns.
  void add_ladder(unsigned lowest, unsigned highest, unsigned stride = 1) {
    for (unsigned power = lowest; power <= highest; power += stride) {
      for (Index i = 0; i < (power < 20 ? 2 : 1); ++i)
        add_rung(fmt::format("2^{} cells", power), power, cells_on_rung(power, i + 1));
    }
  }

  void add_whole_tiles() {
    for (const unsigned power : {12, 16, 20}) {
      const Shape& places = tensors_[power / 4 % tensors_.size()];
      std::map<std::size_t, Index> extents;
      for (unsigned bit = 0; bit < power; ++bit)
        extents.try_emplace(places[places.size() - 1 - bit % places.size()], 1).first->second *= 2;
      add_exactly(fmt::format("2^{} cells, all powers of two", power), extents, 2);
    }
  }

  void add_long_axes() {
    for (std::size_t axis = 0; axis < axes_; ++axis) {
      // Exact sums and single live terms are what can still tell anything there.
      for (const Values values : {Values::ones_and_twos, Values::sparse, Values::sparse})
        add_past(name(axis) + " past 2^16", {{axis, 65536}}, axes_ > 4 ? 2 : 3).values = values;
    }
  }

  void add_pairs() {
    for (std::size_t i = 0; i < axes_; ++i) {
      for (std::size_t j = 0; j < axes_; ++j) {
        if (i < j)
          add_past(fmt::format("{} and {} past 512", name(i), name(j)), {{i, 512}, {j, 512}},
                   axes_ > 3 ? 2 : 40);
        if (i != j)
          add_past(fmt::format("{} past 2,048 and {} past 128", name(i), name(j)), {{i, 2048}, {j, 128}},
                   axes_ > 3 ? 2 : 40);
      }
    }
  }

  void add_model_widths() {
    std::set<std::size_t> axes;
    for (const Shape& places : tensors_)
      axes.insert({places.back(), places[places.size() > 1 ? places.size() - 2 : 0]});
    for (const std::size_t axis : axes) {
      for (const Index width : model_widths) {
        for (const Index extent : {width - 1, width, width + 1})
          add_exactly(fmt::format("{} of {}", name(axis), extent), {{axis, extent}}, axes_ > 3 ? 2 : 8);
      }
    }
  }

  void add_layouts(unsigned power, Index count) {
    for (const Traits layout : large_layouts) {
      for (Index i = 0; i < count; ++i) {
        SizeWish& wish = add_rung(fmt::format("2^{} cells, {}", power, trait_names[std::countr_zero(layout)]),
                                  power, (Index{9} << power) / 8);
        wish.target.layouts = layout;
        wish.target.transposes_result = i == 1;
      }
    }
  }

  void add_products() {
    std::set<std::set<std::size_t>> done;
    for (const auto& [rows, terms, columns] : products_in(*geometry_.formula(), axes_)) {
      if (!done.insert({rows, terms, columns}).second) continue;
      const std::string sides = fmt::format("{}, {} and {}", name(rows), name(terms), name(columns));
      for (const Values values : {Values::exact, Values::ordinary, Values::sparse}) {
        add_past(sides + " past 128", {{rows, 128}, {terms, 260}, {columns, 160}}, 3).values = values;
        add_past(sides + " past 512", {{rows, 512}, {terms, 540}, {columns, 570}}, 1).values = values;
      }
      for (const Sides& turned :
           {Sides{rows, terms, columns}, Sides{terms, columns, rows}, Sides{columns, rows, terms}}) {
        const auto [first, second, third] = turned;
        const std::string two = fmt::format("{} and {}", name(second), name(third));
        add_exactly(fmt::format("{} of 64, and {} of 1,024", name(first), two),
                    {{first, 64}, {second, 1024}, {third, 1024}}, 2);
        add_exactly(fmt::format("{} of 1, and {} past 512", name(first), two),
                    {{first, 1}, {second, ragged(520)}, {third, ragged(1030)}}, 2);
        add_past(fmt::format("{} past 2,048, and {} past 32", two, name(first)),
                 {{first, 32}, {second, 2048}, {third, 2080}}, 1);
      }
    }
  }

  void add_every_value() {
    if (is_half(draw_.scope.element))
      add_rung("every 16-bit value", 16, (1 << 16) + 1).values = Values::every_value;
  }

  std::vector<SizeWish> take() { return std::move(wishes_); }

 private:
  const std::string& name(std::size_t axis) const { return geometry_.axis_names()[axis]; }

  SizeWish& add(std::string size_class, const std::map<std::size_t, Index>& given, Index others) {
    using enum Values;
    constexpr std::array turns{exact,     ordinary, sprinkled, sparse,   ones_and_twos,
                               sprinkled, ordinary, small,     sprinkled};
    SizeWish& wish = wishes_.emplace_back(
        SizeWish{std::move(size_class), {Shape::filled(axes_, 0)}, turns[turn_++ % turns.size()]});
    for (const auto& [axis, extent] : given) wish.target.extents[axis] = extent;
    wish.target.extents = with_small(wish.target.extents, others);
    wish.target.most_work *= round_ == 0 ? 1 : 16;
    wish.turn = turn_;
    return wish;
  }

  SizeWish& add_rung(std::string size_class, unsigned power, Index cells) {
    const Shape& places = tensors_[turn_ % tensors_.size()];
    const Shape extents = spread(cells, places.size());
    std::map<std::size_t, Index> given;
    for (std::size_t i = 0; i < places.size(); ++i) given[places[i]] = extents[i];
    SizeWish& wish = add(std::move(size_class), given, power < 12 || axes_ > 3 ? 3 : 18);
    wish.power = power;
    return wish;
  }

  SizeWish& add_past(std::string size_class, std::map<std::size_t, Index> bounds, Index others) {
    Shape least = Shape::filled(axes_, 0);
    for (auto& [axis, bound] : bounds) {
      least[axis] = bound + 1;
      bound = ragged(bound);
    }
    SizeWish& wish = add(std::move(size_class), bounds, others);
    wish.least = least;
    return wish;
  }

  void add_exactly(std::string size_class, const std::map<std::size_t, Index>& extents, Index others) {
    SizeWish& wish = add(std::move(size_class), extents, others);
    wish.exactly = Shape::filled(axes_, 0);
    for (const auto& [axis, extent] : extents) wish.exactly[axis] = extent;
  }

  const Geometry& geometry_;
  Draw& draw_;
  const std::size_t axes_;
  const Index round_;
  /// The axes of each tensor that no other has all of.
  std::vector<Shape> tensors_;
  std::vector<SizeWish> wishes_;
  Index turn_;
};

}  // namespace

std::vector<SizeWish> formula_wishes(const Geometry& geometry, SizeDepth depth, Index round, Draw& draw) {
  FormulaWishes wishes(geometry, round, draw);
  if (depth == SizeDepth::sample) {
    wishes.add_layouts(13, 1);
    wishes.add_ladder(14, 18, 2);
    return wishes.take();
  }
  wishes.add_ladder(least_power, round == 0 ? default_power : highest_power);
  wishes.add_whole_tiles();
  wishes.add_long_axes();
  wishes.add_pairs();
  wishes.add_model_widths();
  wishes.add_layouts(13, 3);
  wishes.add_layouts(17, 2);
  wishes.add_products();
  wishes.add_every_value();
  return wishes.take();
}

}  // namespace kernlaw::gen
