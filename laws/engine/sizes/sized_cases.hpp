// The cases of real sizes that follow a law's drawn ones, in rising order.
#pragma once

#include <mutex>

#include "generators/sizes/size_plan.hpp"
#include "laws/engine/property.hpp"
#include "laws/engine/sizes/size_coverage.hpp"

namespace kernlaw {

using UsersShapes = std::vector<std::map<std::string, Index>>;

class SizedCases {
 public:
  /// The property must outlive this object. With no rounds, there are only the user's shapes.
  SizedCases(const Property& property, std::uint64_t seed, Index rounds, const UsersShapes& shapes);

  const gen::SizePlanner& planner() const { return planner_; }
  const std::vector<gen::PlannedCase>& plan() const { return plan_; }
  /// For --max-shapes, whose pool has chosen the large cases.
  void replace_plan(std::vector<gen::PlannedCase> plan) { plan_ = std::move(plan); }
  /// The state of every class before a case is run: outside the limits, or not tried.
  const SizeTally& before_any_case() const { return untried_; }

  /// Null if the case does not meet the law's premise.
  gen::Case at(Index number) const;
  Index cost_of(Index number) const { return planner_.geometry().cost(plan_[number].extents); }

  /// How long a case should take, going by the cases that have been timed.
  double expected_seconds(Index number) const;
  void note_seconds(Index number, double seconds);

 private:
  void add(const std::vector<gen::SizeTarget>& targets, gen::Draw& draw, Index most_cost);

  const Property& property_;
  const gen::SizePlanner planner_;
  std::vector<gen::PlannedCase> plan_;
  SizeTally untried_;
  mutable std::mutex mutex_;
  std::vector<std::pair<Index, double>> timed_;
};

}  // namespace kernlaw
