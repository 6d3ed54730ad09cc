// The cases of real sizes that follow a law's drawn ones, in rising order.
#pragma once

#include "generators/sizes/size_plan.hpp"
#include "laws/engine/property.hpp"
#include "laws/engine/sizes/size_coverage.hpp"

namespace kernlaw {

using UsersShapes = std::vector<std::map<std::string, Index>>;

/// How much of the plan a run gets.
struct SizeOptions {
  /// With none, there are only the user's shapes.
  Index rounds = 1;
  /// The run's cases, as a share of a full run's.
  double share = 1;
  bool takes_far_strides = true;
};

class SizedCases {
 public:
  /// The property must outlive this object.
  SizedCases(const Property& property, std::uint64_t seed, const SizeOptions& options,
             const UsersShapes& shapes = {});

  const gen::SizePlanner& planner() const { return planner_; }
  const std::vector<gen::PlannedCase>& plan() const { return plan_; }
  /// For a subject that compiles for each shape, whose pool has chosen the large cases.
  void replace_plan(std::vector<gen::PlannedCase> plan) { plan_ = std::move(plan); }
  /// The state of every class before a case is run, and the pairs of classes that are due.
  const SizeTally& before_any_case() const { return untried_; }

  /// Null if the case does not meet the law's premise.
  gen::Case at(Index number) const;
  Index cost_of(Index number) const { return plan_[number].cost; }

 private:
  void add_round(Index round, const SizeOptions& options, gen::Draw& draw);
  void add_classes(const std::vector<gen::SizeTarget>& targets, gen::Draw& draw, Index most_cost);
  void add_covering(gen::Covering covering, gen::Draw& draw);
  /// False if no call is just what the target asks for.
  bool add_exactly(const gen::SizeTarget& target, gen::Draw& draw);

  const Property& property_;
  const gen::SizePlanner planner_;
  std::vector<gen::PlannedCase> plan_;
  SizeTally untried_;
};

}  // namespace kernlaw
