// Which definitions of a recording the fast tier keeps whole. A recording has many steps of one op each, and
// its gradients read them again much later. Keeping all would take gigabytes, and keeping none would repeat
// each matrix product for every one that follows it.
#pragma once

#include "formulas/sizes.hpp"

namespace kernlaw::oracle::intervals {

struct KeepingPlan {
  /// Keeps the definitions that are costliest to compute again, so that about `most_cells` are held at once.
  KeepingPlan(const formulas::Program& program, const formulas::Sizes& sizes, double most_cells = 0x1p25);

  struct Step {
    double cells = 0;
    bool is_kept = false;
    /// The kept definitions that it reads, itself or through others that are not kept.
    std::vector<std::size_t> sources;
    /// How often it is among the sources of a kept definition or an output, or is an output itself.
    std::size_t readers = 0;
  };
  /// One for each definition.
  std::vector<Step> steps;
  /// The cells of all the kept definitions, and the most that are needed at one time.
  double kept_cells = 0;
  double peak_cells = 0;
  /// The steps on single cells that one pass over every output takes, with what it computes again.
  double work = 0;

  /// Whether two tiers that follow it would together hold too much.
  bool is_large() const { return peak_cells > 0x1.8p24; }
  /// The kept definitions to compute before that one, in order. `is_new` is asked about each source that is
  /// met, and must be true only the first time, and only of one that is not at hand.
  std::vector<std::size_t> missing_for(std::size_t definition,
                                       const std::function<bool(std::size_t)>& is_new) const;

 private:
  struct Costs;
  void choose(const formulas::Program& program, const std::vector<Costs>& costs, double price);
  void find_peak(const formulas::Program& program);
};

}  // namespace kernlaw::oracle::intervals
