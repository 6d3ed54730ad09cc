#include "generators/formulas/fitting.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "core/advice.hpp"
#include "core/limits.hpp"
#include "formulas/reference.hpp"
#include "generators/draw/ranges.hpp"

namespace kernlaw::gen {
namespace {

using formulas::AxisRule;
using formulas::Node;
using formulas::Op;
using formulas::Program;
using formulas::Sizes;

/// For a drawn case of each Size.
constexpr std::array<double, 4> drawn_work{0x1p14, 0x1p18, 0x1p22, 0x1p28};

/// A reference's steps are counted more finely than a formula's, and each call of it costs more anyway.
constexpr double more_work_for_a_reference = 8;
/// For a case that keeps some of the examples' extents.
constexpr double work_near_the_examples = 0x1p21;

/// Each part of a conjunction counts, so that the search can tell when it gets nearer.
int unmet_in(const Node& condition, const Sizes& sizes) {
  const bool is_conjunction =
      condition.op == Op::where && condition.operands[2].op == Op::truth && condition.operands[2].number == 0;
  if (is_conjunction) return unmet_in(condition.operands[0], sizes) + unmet_in(condition.operands[1], sizes);
  return formulas::value_of(condition, sizes) == 1 ? 0 : 1;
}

/// A search by small random moves. The rules that people write are few and simple, so it ends soon.
class Fitter {
 public:
  Fitter(Draw& draw, const Program& program, const Signature* signature)
      : draw_(draw), program_(program), ranges_(program.axes.size()) {
    for (std::size_t axis = 0; axis < ranges_.size(); ++axis) {
      if (signature != nullptr && axis < program.parameter_axes)
        ranges_[axis] = named_range(draw.scope.limits, *signature, program.axes[axis]);
      if (const Index fixed = program.fixed_extents[axis]; fixed != 0) ranges_[axis] = {fixed, fixed};
      const bool is_indexed = std::ranges::count(program.indexed_axis, axis) > 0;
      ranges_[axis] = ranges_[axis].narrowed(1, is_indexed ? max_integer_cell : max_index, 1);
    }
    const auto note = [&](const Node& node) {
      if (node.op == Op::whole && node.number >= 2 && node.number <= max_index)
        literals_.push_back(static_cast<Index>(node.number));
      if (node.op == Op::integer) sizing_integers_.push_back(node.which);
    };
    for (const AxisRule& rule : program.rules) formulas::for_each_node(rule.extent, note);
    for (const formulas::Requirement& requirement : program.requirements)
      formulas::for_each_node(requirement.condition, note);
  }

  Sizes with_integers(std::vector<Index> extents) {
    Sizes sizes{std::move(extents), std::vector<Index>(program_.parameters.size())};
    for (std::size_t i = 0; i < sizes.integers.size(); ++i) sizes.integers[i] = drawn_integer(i);
    return sizes;
  }

  /// Halves the longest axis that is not kept, and then if it may the longest of all.
  void cut_to_fit(Sizes& sizes, double most_work, const Target* target) const {
    for (const bool spares_kept : {true, target != nullptr && !target->may_be_cut}) {
      while (is_too_large(sizes, most_work)) {
        std::optional<std::size_t> longest;
        for (std::size_t axis = 0; axis < program_.parameter_axes; ++axis) {
          const bool is_spared = spares_kept && target != nullptr && target->kept.contains(axis);
          const bool can_go =
              !is_spared && ranges_[axis].rounded(sizes.extents[axis] / 2) < sizes.extents[axis];
          if (can_go && (!longest || sizes.extents[axis] > sizes.extents[*longest])) longest = axis;
        }
        if (!longest) break;
        sizes.extents[*longest] = ranges_[*longest].rounded(sizes.extents[*longest] / 2);
      }
    }
  }

  std::optional<Sizes> search_from(Sizes sizes, int most_moves) {
    if (std::ranges::any_of(ranges_, &ExtentRange::empty)) return std::nullopt;
    for (std::size_t axis = 0; axis < ranges_.size(); ++axis)
      sizes.extents[axis] = ranges_[axis].rounded(sizes.extents[axis]);
    for (const AxisRule& rule : program_.rules) aim_at_extent(rule, sizes);
    int unmet = unmet_by(sizes);
    for (int move = 0; unmet > 0 && move < most_moves; ++move) {
      Sizes moved = sizes;
      for (Index left = draw_.between(1, 2); left > 0; --left) make_move(moved);
      const int now = unmet_by(moved);
      // A move that gains nothing is seldom kept, or the sizes would wander far.
      if (now > unmet || (now == unmet && !draw_.one_in(16))) continue;
      sizes = std::move(moved);
      unmet = now;
    }
    return unmet == 0 ? std::optional(sizes) : std::nullopt;
  }

  bool is_too_large(Sizes sizes, double most_work) const {
    formulas::solve_hidden(program_, sizes);
    const Sizes wanted = sizes;
    formulas::derive(program_, sizes);
    for (std::size_t axis = 0; axis < program_.parameter_axes; ++axis)
      sizes.extents[axis] = std::max(sizes.extents[axis], wanted.extents[axis]);
    return formulas::work_of(program_, sizes) > most_work ||
           formulas::most_cells_in(program_, sizes) > most_cells();
  }

 private:
  Index most_cells() const {
    const bool is_named = draw_.target != nullptr && !draw_.target->may_be_cut;
    return is_named && draw_.scope.max_cells == max_cells ? cell_limit : draw_.scope.max_cells;
  }

  Index drawn_integer(std::size_t place) {
    const Operand& parameter = program_.parameters[place];
    if (const std::optional<Index> fixed = fixed_value<Index>(draw_.scope.limits, parameter.name))
      return *fixed;
    if (draw_.target != nullptr && draw_.target->flags.contains(place)) return draw_.target->flags.at(place);
    if (parameter.kind != Kind::count) return parameter.kind == Kind::flag ? draw_.below(2) : 0;
    const Index least = parameter.range().least;
    const Index most = std::clamp(draw_.scope.limits.max_index, least, parameter.range().most);
    // An integer that sizes a tensor would make a large case far larger.
    const bool stays_small =
        std::ranges::count(sizing_integers_, place) > 0 && (draw_.size >= Size::large || !draw_.one_in(4));
    if (stays_small || draw_.one_in(3)) return std::min(most, least + draw_.below(3));
    if (draw_.one_in(4)) return draw_.inside(least, most);
    return std::min(most, least + draw_.below(Index{2} << draw_.below(std::bit_width(most - least))));
  }

  Index divisor_of(Index number) {
    Index divisor = draw_.between(1, std::min<Index>(number, 8));
    while (number % divisor != 0) --divisor;
    return number <= 64 && draw_.one_in(2) ? number / divisor : divisor;
  }

  /// Moves the axes of the rule so that it gives about the extent that its own axis has now.
  void aim_at_extent(const AxisRule& rule, Sizes& sizes) {
    if (rule.axis >= program_.parameter_axes) return;
    std::vector<std::size_t> movable;
    formulas::for_each_node(rule.extent, [&](const Node& node) {
      if (node.op == Op::extent && node.which != rule.hidden && !program_.is_derived(node.which))
        movable.push_back(node.which);
    });
    const Index wanted = sizes.extents[rule.axis];
    if (rule.hidden && draw_.one_in(3)) {
      sizes.extents[*rule.hidden] = draw_.pick<Index>({1, 2, 2, 3, 4});
      return;
    }
    const bool moves_one = !movable.empty() && draw_.one_in(2);
    const std::size_t axis = moves_one ? movable[draw_.below(movable.size())] : 0;
    if (rule.hidden) {
      if (moves_one) sizes.extents[axis] = ranges_[axis].rounded(divisor_of(wanted));
      solve_for(*rule.hidden, rule, wanted, sizes);
    } else if (moves_one) {
      solve_for(axis, rule, wanted, sizes);
    }
  }

  /// The least extent at which the rule gives enough, if it rises with that axis.
  void solve_for(std::size_t axis, const AxisRule& rule, Index wanted, Sizes& sizes) const {
    Index low = 1;
    for (Index high = 64 * wanted; low < high;) {
      sizes.extents[axis] = (low + high) / 2;
      if (formulas::value_of(rule.extent, sizes) >= static_cast<std::int64_t>(wanted)) {
        high = sizes.extents[axis];
      } else {
        low = sizes.extents[axis] + 1;
      }
    }
    sizes.extents[axis] = ranges_[axis].rounded(low);
  }

  /// A number that the rules speak of, or some extent.
  Index landmark(const Sizes& sizes) {
    if (!literals_.empty() && !draw_.one_in(3)) return literals_[draw_.below(literals_.size())];
    if (!sizing_integers_.empty() && draw_.one_in(2))
      return std::max<Index>(1, sizes.integers[sizing_integers_[draw_.below(sizing_integers_.size())]]);
    return sizes.extents[draw_.below(sizes.extents.size())];
  }

  void make_move(Sizes& sizes) {
    if (sizes.extents.empty() || (!sizing_integers_.empty() && draw_.one_in(5))) {
      const std::size_t place = draw_.below(sizes.integers.size());
      sizes.integers[place] = drawn_integer(place);
      return;
    }
    const std::size_t axis = draw_.below(sizes.extents.size());
    const std::size_t other = draw_.below(sizes.extents.size());
    Index& extent = sizes.extents[axis];
    const Index mark = landmark(sizes);
    switch (draw_.below(6)) {
      case 0:
        std::swap(extent, sizes.extents[other]);
        break;
      case 1:
        extent = draw_.between(1, 3);
        break;
      case 2:
        extent = mark + draw_.pick<Index>({0, 1, 1, 2, 3}) - 1;
        break;
      case 3:
        extent = divisor_of(mark);
        break;
      default:
        extent = (extent + mark - 1) / mark * mark;
    }
    for (const std::size_t moved : {axis, other})
      sizes.extents[moved] = ranges_[moved].rounded(sizes.extents[moved]);
    const auto rule = std::ranges::find(program_.rules, axis, &AxisRule::axis);
    if (rule != program_.rules.end()) aim_at_extent(*rule, sizes);
  }

  /// Derives the axes that follow from others.
  int unmet_by(Sizes& sizes) const {
    int unmet = 0;
    formulas::derive(program_, sizes);
    for (const AxisRule& rule : program_.rules) {
      const std::int64_t extent = formulas::value_of(rule.extent, sizes).value_or(0);
      unmet += extent >= 1 && ranges_[rule.axis].holds(extent) ? 0 : 1;
    }
    for (const formulas::Requirement& requirement : program_.requirements)
      unmet += unmet_in(requirement.condition, sizes);
    return unmet;
  }

  Draw& draw_;
  const Program& program_;
  std::vector<ExtentRange> ranges_;
  std::vector<Index> literals_;
  std::vector<std::size_t> sizing_integers_;
};

/// Axes that share a budget seldom pass a tile's width, so they take turns at being the only long one.
void stretch_one_axis(Draw& draw, std::span<Index> extents) {
  if (extents.empty()) return;
  for (Index& extent : extents) extent = draw.between(1, 3);
  const Index tile = Index{1} << draw.between(5, 11);
  extents[draw.turn / 3 % extents.size()] = tile + draw.pick<Index>({1, draw.between(1, tile), tile});
}

/// Among many axes most are 1, and a maximum over one cell makes all that follows from it a constant.
void lengthen_reduced_axes(Draw& draw, const Program& program, std::span<Index> extents) {
  program.for_each_live_node([&](const formulas::Definition& definition, const Node& node) {
    if (node.op != Op::max && node.op != Op::min) return;
    formulas::for_each_index(node.reduced, [&](std::size_t index) {
      const std::size_t axis = definition.index_axes[index];
      if (axis < extents.size() && extents[axis] == 1 && !draw.one_in(draw.size == Size::small ? 3 : 16))
        extents[axis] = draw.between(2, 3);
    });
  });
}

/// Roundings average out only where no axis is short. A small fault in a deep operation shows only there.
void widen_every_axis(Draw& draw, const Program& program, std::span<Index> extents) {
  std::size_t rank = 1;
  for (const std::vector<std::size_t>& axes : program.axes_of) rank = std::max(rank, axes.size());
  const double bits = draw.size == Size::medium ? 14 : 18;
  const auto side = static_cast<Index>(std::exp2(bits / static_cast<double>(rank)));
  for (Index& extent : extents) extent = draw.between((side + 1) / 2, side);
}

std::vector<Index> wanted_extents(Draw& draw, const Program& program, const Signature& signature,
                                  bool is_wide, std::span<const Index> given) {
  std::vector<Index> extents(program.axes.size(), 1);
  const std::span of_parameters = std::span(extents).first(program.parameter_axes);
  if (draw.target != nullptr) {
    std::ranges::copy(draw.target->extents, extents.begin());
  } else if (!given.empty()) {
    std::ranges::copy(given, extents.begin());
  } else if (is_wide) {
    widen_every_axis(draw, program, of_parameters);
  } else {
    const std::size_t count = std::min(program.parameter_axes, max_rank);
    // With many axes, the usual budget would leave most of them 1.
    std::ranges::copy(draw.extents(count, draw.cell_budget() << (count >= 4 ? count - 2 : 0)),
                      extents.begin());
    for (Index& extent : of_parameters.subspan(count)) extent = draw.between(1, 3);
    draw.shuffle(of_parameters);
    if (draw.size == Size::medium && draw.turn % 3 == 0) stretch_one_axis(draw, of_parameters);
    if (count >= 4) lengthen_reduced_axes(draw, program, of_parameters);
  }
  std::vector<ExtentRange> ranges;
  for (const std::string& axis : signature.axes)
    ranges.push_back(named_range(draw.scope.limits, signature, axis));
  fit_extents(draw, of_parameters, ranges);
  return extents;
}

/// A kernel may take only the examples' extents on some axes, mostly the inner ones. So this gives the
/// examples' extents to all but a few axes, the innermost first, as far as the work allows.
void move_near_examples(Draw& draw, const Program& program, const Fitter& fitter, double most_work,
                        Sizes& sizes) {
  const std::vector<Index>& examples = program.reference->example_extents;
  std::vector<std::size_t> axes;
  for (std::size_t from_last = 1; from_last <= max_rank; ++from_last) {
    for (const std::vector<std::size_t>& own : program.axes_of) {
      if (from_last > own.size()) continue;
      const std::size_t axis = own[own.size() - from_last];
      if (examples[axis] != 0 && std::ranges::count(axes, axis) == 0) axes.push_back(axis);
    }
  }
  const std::vector<Index> drawn = sizes.extents;
  const auto try_extent = [&](std::size_t axis, Index extent) {
    const Index before = std::exchange(sizes.extents[axis], extent);
    if (fitter.is_too_large(sizes, most_work)) sizes.extents[axis] = before;
  };
  for (const std::size_t axis : axes) sizes.extents[axis] = std::min(drawn[axis], draw.between(1, 3));
  std::vector<std::size_t> changed;
  for (const std::size_t axis : axes) {
    if (draw.one_in(std::max<Index>(axes.size(), 3))) {
      changed.push_back(axis);
    } else {
      try_extent(axis, examples[axis]);
    }
  }
  for (const std::size_t axis : changed) try_extent(axis, drawn[axis]);
}

/// The work that is left when every axis is as short as can be, as that of a module's parameters.
double least_work(const Program& program, const Signature& signature, const Limits& limits, Sizes sizes) {
  for (std::size_t axis = 0; axis < sizes.extents.size(); ++axis)
    sizes.extents[axis] = named_range(limits, signature, program.axes[axis]).least_with_cells();
  formulas::solve_hidden(program, sizes);
  formulas::derive(program, sizes);
  return formulas::work_of(program, sizes);
}

/// How far the sizes are from the target, above all on the axes that it keeps.
double distance_from(const Target& target, const Sizes& sizes) {
  double distance = 0;
  for (std::size_t axis = 0; axis < target.extents.size(); ++axis) {
    const double ratio = static_cast<double>(sizes.extents[axis]) / static_cast<double>(target.extents[axis]);
    const bool is_kept = target.kept.contains(axis);
    distance += std::abs(std::log2(ratio)) * (is_kept ? 100 : 1) +
                (is_kept && ratio != 1 ? (ratio < 1 ? 20 : 10) : 0);
  }
  return distance;
}

}  // namespace

std::optional<Sizes> draw_sizes(Draw& draw, const Program& program, const Signature& signature, Inputs inputs,
                                std::span<const Index> wanted_by_caller) {
  constexpr int most_moves = 200;
  const bool is_wide = inputs == Inputs::ordinary && draw.size != Size::small && draw.turn % 3 == 1;
  Fitter fitter(draw, program, &signature);
  Sizes wanted = fitter.with_integers(wanted_extents(draw, program, signature, is_wide, wanted_by_caller));
  const Target* target = draw.target;
  if (target != nullptr && target->is_fitted) {
    // The integers that were drawn may break a rule that the least ones meet.
    Sizes planned = wanted;
    formulas::solve_hidden(program, planned);
    if (formulas::derive(program, planned) &&
        std::equal(target->extents.begin(), target->extents.end(), planned.extents.begin()))
      return planned;
  }
  // A long formula gets more work, as a wide case does, or its tensors would have a cell each.
  const double length = std::max(is_wide ? 8.0 : 1.0, static_cast<double>(program.definitions.size()) / 256);
  const double share = program.reference ? std::max(more_work_for_a_reference, 2 * length) : length;
  const double fixed_work =
      program.reference ? 2 * least_work(program, signature, draw.scope.limits, wanted) : 0;
  double most_work =
      fixed_work + (target != nullptr ? target->most_work
                                      : std::min(share * drawn_work[static_cast<std::size_t>(draw.size)],
                                                 drawn_work.back()));
  fitter.cut_to_fit(wanted, most_work, target);
  if (program.reference && target == nullptr && !is_wide && wanted_by_caller.empty() && draw.one_in(2)) {
    most_work = std::max(most_work, fixed_work + work_near_the_examples);
    move_near_examples(draw, program, fitter, most_work, wanted);
  }
  const bool is_free = program.rules.empty() && program.requirements.empty();
  // The formula's rules may force more work than the budget, but the search must not add to it.
  const bool may_be_large = fitter.is_too_large(wanted, 2 * most_work);
  std::optional<Sizes> best;
  for (int start = 0; start < (is_free ? 1 : 12) && !(best && target == nullptr); ++start) {
    std::optional<Sizes> found = fitter.search_from(wanted, most_moves);
    if (!found || fitter.is_too_large(*found, may_be_large ? formulas::most_work_in_a_call
                                                           : std::max(4 * most_work, drawn_work[1] * start)))
      continue;
    if (!best || distance_from(*target, *found) < distance_from(*target, *best)) best = std::move(found);
  }
  return best;
}

Sizes smallest_sizes(const Program& program) {
  const Scope scope;
  Draw draw(1, Size::large, 0, scope);
  Fitter fitter(draw, program, nullptr);
  std::optional<Sizes> least;
  for (int start = 0; start < 16; ++start) {
    std::optional<Sizes> found =
        fitter.search_from(fitter.with_integers(std::vector<Index>(program.axes.size(), 1)), 1000);
    if (found && (!least || formulas::work_of(program, *found) < formulas::work_of(program, *least)))
      least = std::move(found);
  }
  const std::size_t at = program.written.name.at;
  if (!least) program.source->fail(at, "found no extents that meet its 'axis' and 'require' statements");
  // A run has a thousand cases.
  if (!program.reference && fitter.is_too_large(*least, drawn_work[3] / 16)) {
    program.source->fail(
        at, fmt::format("its smallest case is too much work: {:.3g} steps, and the limit is 2^24. Leave "
                        "large extents to {}",
                        formulas::work_of(program, *least), advise("shape")));
  }
  return *least;
}

}  // namespace kernlaw::gen
