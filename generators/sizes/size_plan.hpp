// The large cases of one law: each wish of size_classes.hpp, fitted to the subject's limits.
#pragma once

#include "generators/draw/family.hpp"
#include "generators/sizes/size_classes.hpp"

namespace kernlaw::gen {

struct PlannedCase {
  SizeWish wish;
  std::uint64_t seed = 0;
  /// As the limits left them.
  Shape extents;
  /// False if the limits cut it short. It is still worth running: it is as large as the subject goes.
  bool is_of_its_class = true;
};

/// All that it refers to must outlive it.
class SizePlanner {
 public:
  SizePlanner(const Family& family, const Scope& scope)
      : family_(family), scope_(scope), geometry_(*family.operation) {}

  const Geometry& geometry() const { return geometry_; }

  /// Nothing if no call comes near the wish.
  std::optional<PlannedCase> plan(SizeWish wish, std::uint64_t seed) const;
  /// The case's call with no cells, which costs next to nothing.
  Call outline(const PlannedCase& planned) const;
  Call build(const PlannedCase& planned) const;

 private:
  Call outline(const PlannedCase& planned, Draw& draw) const;
  Shape limited(const PlannedCase& planned) const;
  void fit_to_power(PlannedCase& planned) const;

  const Family& family_;
  const Scope& scope_;
  const Geometry geometry_;
};

}  // namespace kernlaw::gen
