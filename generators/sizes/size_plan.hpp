// The large cases of one law: each size target, fitted to the subject's limits.
#pragma once

#include "generators/draw/family.hpp"
#include "generators/sizes/size_classes.hpp"

namespace kernlaw::gen {

struct PlannedCase {
  SizeTarget target;
  std::uint64_t seed = 0;
  /// The extents after fitting to the limits.
  Extents extents;
  /// False if the limits cut the case short. Such a case is still run, as the largest that the subject takes.
  bool is_of_its_class = true;
  /// As Geometry counts it.
  Index cost = 0;
};

/// The family and the scope must outlive the planner.
class SizePlanner {
 public:
  SizePlanner(const Family& family, const Scope& scope)
      : family_(family), scope_(scope), geometry_(*family.operation) {}

  const Geometry& geometry() const { return geometry_; }
  Index cost_of(const SizeTarget& target, const Extents& extents) const {
    return target.has_repeats ? geometry_.cost_with_repeats(extents) : geometry_.cost(extents);
  }

  /// Nothing if no call comes near the target.
  std::optional<PlannedCase> plan(SizeTarget target, std::uint64_t seed) const;
  /// The case's call with no cells, which costs next to nothing.
  Call outline(const PlannedCase& planned) const;
  Call build(const PlannedCase& planned) const;

 private:
  Call outline(const PlannedCase& planned, Draw& draw) const;
  std::optional<PlannedCase> with_layouts(PlannedCase planned) const;
  /// The extents that the family draws for the target, within the limits.
  Extents fitted_extents(const PlannedCase& planned) const;
  void fit_to_power(PlannedCase& planned) const;

  const Family& family_;
  const Scope& scope_;
  const Geometry geometry_;
};

}  // namespace kernlaw::gen
