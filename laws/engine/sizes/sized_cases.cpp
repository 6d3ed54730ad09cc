#include "laws/engine/sizes/sized_cases.hpp"

#include <set>

#include "generators/sizes/far_strides.hpp"
#include "generators/sizes/model_shapes.hpp"

namespace kernlaw {
namespace {

/// Limits that force large extents can make every case costly. A round may cost this many times as much as
/// its targets would have.
constexpr Index most_overrun = 2;
/// Far strides and every 16-bit value take few and cheap cases, so a run of this share of a full one has
/// them.
constexpr double share_for_cheap_classes = 0.03;

}  // namespace

SizedCases::SizedCases(const Property& property, std::uint64_t seed, const SizeOptions& options,
                       const UsersShapes& shapes)
    : property_(property), planner_(property.law().cases, property.scope()) {
  gen::Draw draw(property.seed_for_sizes(seed), gen::Size::large, 0, property.scope());
  const auto add_in_rising_order = [&](const auto& add) {
    const std::ptrdiff_t first = std::ssize(plan_);
    add();
    std::ranges::stable_sort(plan_.begin() + first, plan_.end(), {}, &gen::PlannedCase::cost);
  };
  for (const auto& extents : shapes)
    add_in_rising_order(
        [&] { add_classes(gen::shape_targets(planner_.geometry(), extents, draw), draw, UINT64_MAX); });
  for (Index round = 0; round < options.rounds; ++round)
    add_in_rising_order([&] { add_round(round, options, draw); });
}

void SizedCases::add_round(Index round, const SizeOptions& options, gen::Draw& draw) {
  const Law& law = property_.law();
  const gen::Geometry& geometry = planner_.geometry();
  // A run of half the cases should take under half the time, so the costly cases thin out faster.
  const double share = options.share * options.share;
  const auto thinned = [&](std::vector<gen::SizeTarget> targets) {
    std::erase_if(targets, [&](const gen::SizeTarget& target) {
      if (target.values >= gen::Values::every_value)
        return !gen::is_kept(options.share / share_for_cheap_classes, 0, draw);
      return share < 1 && (static_cast<double>(planner_.cost_of(target, target.extents)) >
                               share * options.share * 0x1p26 ||
                           !gen::is_kept(options.share, 0, draw));
    });
    return targets;
  };
  const std::vector<gen::SizeTarget> targets = thinned(gen::size_targets(geometry, law.sizes, round, draw));
  Index cost = 0;
  for (const gen::SizeTarget& target : targets) cost += geometry.cost(target.extents);
  add_classes(targets, draw, std::min(most_overrun * cost, law.most_sized_cost));
  if (law.covering.cost == 0 || law.sizes != gen::SizeDepth::all) return;

  // The accuracy of a result is a mean over its cells, which must not be copies of each other.
  const gen::ShapeSpace space(*law.cases.operation, geometry, property_.scope(), is_cells_law(law));
  add_covering(gen::cover(space, property_.possible_layouts(), law.covering, share, draw), draw);
  for (const gen::SizeTarget& target : thinned(gen::model_shapes(space, law.covering.cost / 64, draw)))
    add_exactly(target, draw);
  if (!is_cells_law(law)) return;
  for (const gen::SizeTarget& target : gen::far_stride_targets(space, draw)) {
    if (!gen::is_kept(options.share / share_for_cheap_classes, 0, draw) || !add_exactly(target, draw) ||
        options.takes_far_strides)
      continue;
    plan_.pop_back();
    untried_.classes[target.size_class] = SizeState::unmapped;
  }
}

bool SizedCases::add_exactly(const gen::SizeTarget& target, gen::Draw& draw) {
  std::optional<gen::PlannedCase> planned = planner_.plan(target, draw.bits());
  if (!planned || !planned->is_of_its_class) return false;
  untried_.note(target.size_class, SizeState::not_tried);
  plan_.push_back(std::move(*planned));
  return true;
}

void SizedCases::add_covering(gen::Covering covering, gen::Draw& draw) {
  gen::PairSet possible(covering.pairs.factors);
  gen::PairSet impossible(covering.pairs.factors);
  for (const gen::SizeTarget& target : covering.targets)
    (add_exactly(target, draw) ? possible : impossible).add(target.levels);
  covering.pairs.due.remove(impossible);
  covering.pairs.due += possible;
  untried_.pairs += covering.pairs;
}

void SizedCases::add_classes(const std::vector<gen::SizeTarget>& targets, gen::Draw& draw, Index most_cost) {
  std::vector<gen::PlannedCase> round;
  std::set<std::pair<std::vector<Index>, gen::Traits>> cut_short;
  for (const gen::SizeTarget& target : targets) {
    // A layout that cannot occur is no class: the subject does not take it, or it needs a second input.
    if ((target.layouts & ~property_.possible_layouts()) != 0) continue;
    // Ordinary inputs are not every value of a type.
    if (is_accuracy_law(property_.law()) && target.values >= gen::Values::every_value) continue;
    std::optional<gen::PlannedCase> planned = planner_.plan(target, draw.bits());
    untried_.note(target.size_class,
                  planned && planned->is_of_its_class ? SizeState::not_tried : SizeState::outside_limits);
    if (!planned) continue;
    const gen::Extents& extents = planned->extents;
    if (planned->is_of_its_class ||
        cut_short.insert({{extents.begin(), extents.end()}, target.layouts}).second)
      round.push_back(std::move(*planned));
  }
  std::ranges::stable_sort(round, {}, &gen::PlannedCase::cost);
  Index total = 0;
  for (const gen::PlannedCase& planned : round) total += planned.cost;
  // A round that costs too much is thinned, counting from the end so that the largest case stays.
  const Index stride = total / std::max<Index>(most_cost, 1) + 1;
  for (std::size_t i = 0; i < round.size(); ++i) {
    if ((round.size() - 1 - i) % stride == 0) plan_.push_back(std::move(round[i]));
  }
}

gen::Case SizedCases::at(Index number) const {
  auto call = std::make_shared<const Call>(planner_.build(plan_[number]));
  return property_.admits(*call) ? call : nullptr;
}

}  // namespace kernlaw
