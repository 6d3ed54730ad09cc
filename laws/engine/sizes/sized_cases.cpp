#include "laws/engine/sizes/sized_cases.hpp"

#include <set>

namespace kernlaw {
namespace {

/// Limits that force large extents can make every case costly. A round may cost this many times as much as
/// its targets would have.
constexpr Index most_overrun = 2;

}  // namespace

SizedCases::SizedCases(const Property& property, std::uint64_t seed, Index rounds, const UsersShapes& shapes)
    : property_(property), planner_(property.law().cases, property.scope()) {
  gen::Draw draw(property.seed_for_sizes(seed), gen::Size::large, 0, property.scope());
  for (const auto& extents : shapes)
    add(gen::shape_targets(planner_.geometry(), extents, draw), draw, UINT64_MAX);
  for (Index round = 0; round < rounds; ++round) {
    const std::vector<gen::SizeTarget> targets =
        gen::size_targets(planner_.geometry(), property.law().sizes, round, draw);
    Index cost = 0;
    for (const gen::SizeTarget& target : targets) cost += planner_.geometry().cost(target.extents);
    add(targets, draw, std::min(most_overrun * cost, property.law().most_sized_cost));
  }
}

void SizedCases::add(const std::vector<gen::SizeTarget>& targets, gen::Draw& draw, Index most_cost) {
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
  const auto cost = [&](const gen::PlannedCase& planned) {
    return planner_.geometry().cost(planned.extents);
  };
  std::ranges::stable_sort(round, {}, cost);
  Index total = 0;
  for (const gen::PlannedCase& planned : round) total += cost(planned);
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

double SizedCases::expected_seconds(Index number) const {
  const auto times_as_large = [&](const gen::Extents& extents, const gen::Extents& other) {
    const auto ratio = [](Index a, Index b) { return static_cast<double>(a) / static_cast<double>(b); };
    const gen::Geometry& geometry = planner_.geometry();
    return std::max({1.0, ratio(geometry.cells(extents), geometry.cells(other)),
                     ratio(geometry.steps(extents), geometry.steps(other))});
  };
  // Each timed case gives an estimate. Compiling and a busy machine only add time, so the least is the best.
  const std::lock_guard lock(mutex_);
  std::optional<double> least;
  for (const auto& [earlier, seconds] : timed_) {
    const double bound = seconds * times_as_large(plan_[number].extents, plan_[earlier].extents);
    least = std::min(least.value_or(bound), bound);
  }
  return least.value_or(0);
}

void SizedCases::note_seconds(Index number, double seconds) {
  // A subject's time may grow faster than the size of its cases, so only the latest timings are kept.
  constexpr std::size_t most_timed = 24;
  const std::lock_guard lock(mutex_);
  if (timed_.size() == most_timed) timed_.erase(timed_.begin());
  timed_.emplace_back(number, seconds);
}

}  // namespace kernlaw
