#include "generators/sizes/covering.hpp"

#include <cmath>
#include <numeric>

#include "core/layout.hpp"

namespace kernlaw::gen {
namespace {

/// The pairs grow with the square of the factors.
constexpr std::size_t most_axis_factors = 8;
constexpr std::size_t most_flag_factors = 4;
/// No model has thousands of heads, or heads so wide. Such pairs are the first to go when the budget is
/// short.
constexpr Index longest_short_axis = 264;
constexpr Index weight_of_an_unusual_axis = 32;
/// A width's dearer pairs are left to the class of widths that it is in.
constexpr Index share_for_a_width = 1024;
/// Other layouts need more memory, and are slower to fill and to compare.
constexpr Index most_strided_cells = Index{1} << 21;
constexpr Index sampled_triples = 240;
constexpr Index sampled_aligned_shapes = 60;

struct LayoutClass {
  std::string_view name;
  Traits traits = 0;
  Operands operands = Operands::all;
};

constexpr std::array<LayoutClass, 12> layout_classes{{
    {"contiguous"},
    {"offset", trait::offset},
    {"transposed", trait::permuted},
    {"the first transposed", trait::permuted, Operands::first},
    {"all but the first transposed", trait::permuted, Operands::all_but_first},
    {"padded", trait::padded},
    {"stepped", trait::stepped},
    {"reversed", trait::reversed},
    {"each its own", 0, Operands::mixed},
    {"stride 0", trait::broadcast, Operands::some},
    {"a strided result", trait::strided_result},
    {"a result in an input", trait::reused_input},
}};

/// One case, as it is being chosen.
struct Row {
  Levels levels;
  Choice choice;
  Index cost = 0;
};

/// Class a of factor i with class b of factor j, and the cheapest case of them.
struct Pair {
  std::uint8_t i, a, j, b;
  Index cost;
  Index weighted_cost;
};

/// The factors are some of the free axes, then the flags, and last the layout.
class Coverer {
 public:
  Coverer(const ShapeSpace& space, Traits layouts, const CoveringBudget& budget, double share, Draw& draw)
      : space_(space), budget_(budget), share_(share), draw_(draw) {
    std::vector<Factor> factors;
    add_axis_factors(factors);
    add_flag_factors(factors);
    add_layout_factor(layouts, factors);
    covering_.pairs = PairMap(std::move(factors));
    covered_ = covering_.pairs.met;
  }

  Covering run() && {
    const std::vector<Pair> pairs = affordable_pairs();
    for (const Pair& pair : pairs) covering_.pairs.due.add(pair.i, pair.a, pair.j, pair.b);
    // The dearest go first, so that the cheap ones can ride along.
    for (auto pair = pairs.rbegin(); pair != pairs.rend(); ++pair) {
      if (!covered_.has(pair->i, pair->a, pair->j, pair->b) && is_kept(share_, pair->cost, draw_))
        add_case_of(*pair);
    }
    std::vector<SizeTarget>& targets = covering_.targets;
    if (const auto most = static_cast<double>(budget_.cases) * share_;
        static_cast<double>(targets.size()) > most) {
      draw_.shuffle(targets);
      targets.resize(static_cast<std::size_t>(most));
      if (share_ == 1) covering_.pairs.due = covering_.pairs.met;
    }
    const Index fewer = budget_.cases < 4 * sampled_triples ? 4 : 1;
    for (Index i = 0; i < (sampled_triples + sampled_aligned_shapes) / fewer && axes_.size() >= 2; ++i)
      add_sample(i >= sampled_triples / fewer);
    return std::move(covering_);
  }

 private:
  void add_axis_factors(std::vector<Factor>& factors) {
    const std::vector<FreeAxis>& all = space_.axes();
    axes_.resize(all.size());
    std::iota(axes_.begin(), axes_.end(), 0);
    std::ranges::stable_partition(
        axes_, [&](std::size_t i) { return all[i].is_inner && all[i].classes.size() > 1; });
    axes_.resize(std::min(axes_.size(), most_axis_factors));
    std::ranges::sort(axes_);
    for (const std::size_t i : axes_) {
      Factor& factor = factors.emplace_back(Factor{all[i].name});
      for (const AxisClass& one : all[i].classes) factor.classes.push_back(one.name);
    }
  }

  void add_flag_factors(std::vector<Factor>& factors) {
    const std::vector<Operand>& parameters = signature_of(space_.operation()).parameters;
    for (std::size_t i = 0; i < parameters.size() && space_.geometry().is_formula(); ++i) {
      if (parameters[i].kind != Kind::flag || flags_.size() == most_flag_factors ||
          fixed_argument(space_.scope().limits, parameters[i].name) != nullptr)
        continue;
      flags_.push_back(i);
      factors.push_back({parameters[i].shown_name(), {"false", "true"}});
    }
  }

  void add_layout_factor(Traits possible, std::vector<Factor>& factors) {
    if (is_only_padded(space_.scope().limits.layouts)) possible &= ~trait::stepped;
    const auto tensors =
        std::ranges::count_if(signature_of(space_.operation()).parameters, &Operand::is_tensor);
    Factor& factor = factors.emplace_back(Factor{.name = "layout", .is_layout = true});
    for (const LayoutClass& layout : layout_classes) {
      const bool needs_two = layout.operands > Operands::all;
      if (layout.operands == Operands::mixed &&
          (possible & (trait::offset | trait::permuted | trait::padded)) == 0)
        continue;
      if ((layout.traits & ~possible) != 0 || (needs_two && tensors < 2)) continue;
      layouts_.push_back(layout);
      factor.classes.emplace_back(layout.name);
    }
  }

  std::uint8_t layout_factor() const { return static_cast<std::uint8_t>(axes_.size() + flags_.size()); }
  std::uint8_t class_count(std::size_t factor) const {
    return static_cast<std::uint8_t>(covering_.pairs.factors[factor].classes.size());
  }
  const FreeAxis& axis_of(std::size_t factor) const { return space_.axes()[axes_[factor]]; }
  bool is_contiguous(const Row& row) const { return row.levels.back() == 0; }

  void set_level(Row& row, std::size_t factor, std::size_t level) const {
    row.levels[factor] = static_cast<std::uint8_t>(level);
    if (factor < axes_.size()) row.choice[axes_[factor]] = axis_of(factor).classes[level].extents.front();
  }

  Index cost_of(const Row& row, const std::optional<Extents>& extents) const {
    if (!extents) return UINT64_MAX;
    return space_.cost(*extents, is_contiguous(row) ? most_covered_cells : most_strided_cells);
  }
  Index cost_of(const Row& row) const { return cost_of(row, space_.extents_of(row.choice)); }

  Row base_row() const {
    Row row{Levels(layout_factor() + 1, no_level), space_.base()};
    row.levels.back() = 0;
    return row;
  }

  Row cheapest_row(std::size_t i, std::size_t a, std::size_t j, std::size_t b) const {
    Row row = base_row();
    set_level(row, i, a);
    set_level(row, j, b);
    AxisList kept;
    for (const std::size_t factor : {i, j}) {
      if (factor < axes_.size()) kept.push_back(axes_[factor]);
    }
    row.cost = cost_of(row, space_.mended(row.choice, kept));
    return row;
  }

  bool is_width(std::size_t factor, std::size_t level) const {
    return factor < axes_.size() && axis_of(factor).classes[level].sort == AxisClass::Sort::width;
  }

  Index weight_of(std::size_t factor, std::size_t level) const {
    if (factor >= axes_.size()) return 1;
    const FreeAxis& axis = axis_of(factor);
    const bool is_short_in_models = !axis.is_inner || (axis.is_last && space_.has_heads());
    return is_short_in_models && axis.classes[level].extents.front() > longest_short_axis
               ? weight_of_an_unusual_axis
               : 1;
  }

  /// By rising cost. One limit on a case's cost decides which they are.
  std::vector<Pair> affordable_pairs() const {
    const Index dearest = budget_.cost / 16;
    std::vector<Pair> pairs;
    for (std::uint8_t j = 0; j <= layout_factor(); ++j) {
      for (std::uint8_t i = 0; i < j; ++i) {
        for (std::uint8_t a = 0; a < class_count(i); ++a) {
          for (std::uint8_t b = 0; b < class_count(j); ++b) {
            const Index cost = cheapest_row(i, a, j, b).cost;
            if (cost == UINT64_MAX) continue;
            const Index weighted = cost * weight_of(i, a) * weight_of(j, b);
            if (weighted > dearest && j < axes_.size()) break;
            const bool has_a_width = is_width(i, a) || is_width(j, b);
            if (weighted <= dearest && (!has_a_width || cost <= budget_.cost / share_for_a_width))
              pairs.push_back({i, a, j, b, cost, weighted});
          }
        }
      }
    }
    std::ranges::stable_sort(pairs, {}, &Pair::weighted_cost);
    Index total = 0;
    std::erase_if(pairs, [&](const Pair& pair) { return (total += pair.cost) > budget_.cost; });
    std::ranges::stable_sort(pairs, {}, &Pair::cost);
    return pairs;
  }

  /// The pairs that are due, and that this class would add to the row's.
  int gain_of(const Row& row, std::size_t factor, std::size_t level) const {
    int gain = 0;
    for (std::size_t other = is_contiguous(row) ? 0 : layout_factor(); other < row.levels.size(); ++other) {
      const std::size_t its = row.levels[other];
      if (other != factor && its != no_level && covering_.pairs.due.has(other, its, factor, level) &&
          !covered_.has(other, its, factor, level))
        ++gain;
    }
    return gain;
  }

  /// Gives a factor the class that adds the most pairs, among those that keep the row cheap enough.
  void fill(Row& row, std::size_t factor, Index most_cost) {
    constexpr int tries = 4;
    std::vector<std::size_t> levels(class_count(factor));
    std::iota(levels.begin(), levels.end(), 0);
    if (factor < axes_.size()) {
      // A guess, which spares working out most costs: they are about in proportion to an extent.
      const Index longest = row.choice[axes_[factor]] * (2 * most_cost / std::max<Index>(row.cost, 1));
      // An extent of 1 would hide a layout, and much else.
      const Index shortest = is_contiguous(row) ? 1 : 2;
      std::erase_if(levels, [&](std::size_t level) {
        const Index extent = axis_of(factor).classes[level].extents.front();
        return extent > longest || extent < shortest;
      });
    }
    draw_.shuffle(levels);
    std::vector<int> gains(class_count(factor));
    for (const std::size_t level : levels) gains[level] = gain_of(row, factor, level);
    std::ranges::stable_sort(levels, std::greater(), [&](std::size_t level) { return gains[level]; });
    int tried = 0;
    Index too_long = UINT64_MAX;
    for (const std::size_t level : levels) {
      Row filled = row;
      set_level(filled, factor, level);
      if (factor < axes_.size()) {
        const Index extent = filled.choice[axes_[factor]];
        if (extent >= too_long || (gains[level] == 0 && extent < row.choice[axes_[factor]])) continue;
        if (tried++ == tries) return;
        filled.cost = cost_of(filled);
        if (filled.cost != UINT64_MAX) too_long = extent;
      }
      if (filled.cost > most_cost) continue;
      row = std::move(filled);
      return;
    }
  }

  /// So far each axis has the least extent of its class.
  void vary_extents(Row& row, Index most_cost) {
    for (const std::size_t factor : shuffled_factors()) {
      if (factor >= axes_.size() || row.levels[factor] == no_level) continue;
      const std::vector<Index>& extents = axis_of(factor).classes[row.levels[factor]].extents;
      Row varied = row;
      varied.choice[axes_[factor]] = extents[draw_.below(extents.size())];
      if (varied.choice != row.choice && (varied.cost = cost_of(varied)) <= most_cost)
        row = std::move(varied);
    }
  }

  std::vector<std::size_t> shuffled_factors() {
    std::vector<std::size_t> factors(layout_factor());
    std::iota(factors.begin(), factors.end(), 0);
    draw_.shuffle(factors);
    return factors;
  }

  void add_case_of(const Pair& pair) {
    Row row = cheapest_row(pair.i, pair.a, pair.j, pair.b);
    const Index most_cost = row.cost + row.cost / 4 + budget_.cost_of_a_call;
    for (const std::size_t factor : shuffled_factors()) {
      if (row.levels[factor] == no_level) fill(row, factor, most_cost);
    }
    vary_extents(row, most_cost + std::min(4 * most_cost, budget_.cost / 4096));
    covered_.add(row.levels);
    add_target("pairs of classes", row);
  }

  /// Any classes at all, or those that a matrix unit takes on its fastest path.
  void add_sample(bool is_aligned) {
    const Index most_cost = std::max(budget_.cost / 1024, 4 * budget_.cost_of_a_call);
    Row row = base_row();
    if (!is_aligned && draw_.one_in(3)) set_level(row, layout_factor(), draw_.below(layouts_.size()));
    for (const std::size_t factor : shuffled_factors()) {
      for (int attempt = 0; attempt < 32; ++attempt) {
        Row drawn = row;
        set_level(drawn, factor, draw_.below(class_count(factor)));
        if (factor < axes_.size() && !suits_a_sample(drawn, factor, is_aligned)) continue;
        if ((drawn.cost = cost_of(drawn)) > most_cost) continue;
        row = std::move(drawn);
        break;
      }
    }
    if (row.cost == 0) return;
    vary_extents(row, 2 * most_cost);
    if (is_kept(share_, row.cost, draw_))
      add_target(is_aligned ? "aligned and ragged sides" : "triples of classes", row);
  }

  bool suits_a_sample(const Row& row, std::size_t factor, bool is_aligned) const {
    using enum AxisClass::Sort;
    const AxisClass& chosen = axis_of(factor).classes[row.levels[factor]];
    if (!axis_of(factor).is_inner) return chosen.extents.front() <= (is_aligned ? 3 : 16);
    return is_aligned ? chosen.sort == usual || chosen.sort == aligned : chosen.extents.front() <= 4097;
  }

  void add_target(std::string size_class, const Row& row) {
    SizeTarget& size = covering_.targets.emplace_back(
        space_.target(std::move(size_class), *space_.extents_of(row.choice), draw_));
    size.levels = row.levels;
    size.layouts = layouts_[row.levels.back()].traits;
    size.operands = layouts_[row.levels.back()].operands;
    size.has_repeats = size.has_repeats && size.layouts != trait::reused_input;
    for (std::size_t i = 0; i < flags_.size(); ++i) {
      if (const std::uint8_t level = row.levels[axes_.size() + i]; level != no_level)
        size.flags[flags_[i]] = level;
    }
  }

  const ShapeSpace& space_;
  const CoveringBudget budget_;
  const double share_;
  Draw& draw_;
  /// Of each factor: its place among the free axes or the parameters, or its classes.
  AxisList axes_;
  std::vector<std::size_t> flags_;
  std::vector<LayoutClass> layouts_;
  Covering covering_;
  PairSet covered_;
};

}  // namespace

bool is_kept(double share, Index cost, Draw& draw) {
  if (share >= 1) return true;
  return static_cast<double>(cost) <= share * std::sqrt(share) * 0x1p26 &&
         static_cast<double>(draw.below(1 << 20)) < share * 0x1p20;
}

Covering cover(const ShapeSpace& space, Traits layouts, const CoveringBudget& budget, double share,
               Draw& draw) {
  const auto has_no_class = [](const FreeAxis& axis) { return axis.classes.empty(); };
  if (budget.cost == 0 || space.axes().empty() || std::ranges::any_of(space.axes(), has_no_class)) return {};
  return Coverer(space, layouts, budget, share, draw).run();
}

}  // namespace kernlaw::gen
